/** The classes with their counts. They can be added, renamed and merged. */

import { matching, pickClass, realClasses } from "./choices.js";
import { blank, button, counted, dialog, fill, h, named, note, number, thumbnail, toast } from "./dom.js";
import { changeClass, live, loadClasses } from "./server.js";

const filter = h("input", { type: "search", placeholder: "Find a class", "aria-label": "Find a class", oninput: draw });
const onlyUntaught = h("input", { type: "checkbox", onchange: draw });
const summary = h("div");
const body = h("div.scroll");
const toolbar = h("div.title", {}, summary, h("label.note", {}, onlyUntaught, " No label yet"), filter, button(".primary", "Add a class", add));

export function show(root) {
  fill(root, h("section", {}, toolbar, body));
  draw();
  loadClasses().then(draw, () => {});
}

export const onClasses = draw;
export const onModel = draw;

function draw() {
  const classes = realClasses();
  const untaught = classes.filter(({ isTaught }) => !isTaught);
  const shown = matching(onlyUntaught.checked ? untaught : classes, filter.value.trim()).matches;
  const state = untaught.length ? `${number(untaught.length)} with no label yet.` : "Each has a label.";
  fill(summary, h("h2", {}, counted(classes.length, "class", "classes")), note(state));
  const titles = ["Examples", "Class", "Source", "Answers", "Predicted", "Actions"].map((text) => h("th", { scope: "col" }, text));
  fill(body, shown.length ? h("table", {}, h("thead", {}, h("tr", {}, titles)), h("tbody", {}, shown.map(row))) : blank("No class matches"));
}

function row({ name, examples, source, answers, predicted, isTaught }) {
  const link = (screen, text) => h("a", { href: `#${screen}/${encodeURIComponent(name)}` }, text);
  const action = (text, run) => button(".quiet", text, () => run(name), { "aria-label": `${text} ${name}` });
  return h("tr", {},
    h("td", {}, h("span.examples", {}, examples.map((sha256) => thumbnail(sha256)))),
    h("th", { scope: "row" }, named(name), !isTaught && h("span.tag", {}, "no label yet")),
    h("td", {}, number(source)),
    h("td", {}, answers ? link("review", number(answers)) : "0"),
    h("td", {}, number(predicted)),
    h("td", {}, isTaught && link("discover", "Find more"), action("Rename", rename), action("Merge", merge)));
}

/** The dialog stays open until `save` has worked, and shows why it has not. */
function form(title, text, verb, save, value) {
  return dialog(title, (close) => {
    const input = value !== undefined && h("input", { value, "aria-label": "Name", required: true, maxLength: 200, onfocus: () => input.select() });
    const [error, submit] = [h("p.error", { role: "alert" }), h("button.primary", {}, verb)];
    const onsubmit = (event) => {
      event.preventDefault();
      submit.disabled = true;
      save(input.value).then(close, ({ message }) => (fill(error, message), (submit.disabled = false)));
    };
    return h("form", { onsubmit }, note(text), input, error, h("div.actions", {}, button("", "Cancel", () => close()), submit));
  });
}

async function add() {
  const text = "It needs no source pictures. Earlier answers of unknown that look like it are asked again.";
  const name = await form("Add a class", text, "Add", (typed) => changeClass("add", typed), "");
  if (name) toast(`Added “${name}”. Find its pictures under Discover.`);
}

function rename(name) {
  form(`Rename “${name}”`, "Its answers follow. The source's folders stay as they are, so no other class can take the old name.", "Rename", (typed) => changeClass("rename", name, typed), name);
}

async function merge(name) {
  const classes = live.classes.filter((other) => other.name !== name && other.name !== "skip");
  const into = await pickClass(`Merge “${name}” into which class?`, { classes, mayAdd: false });
  const { answers } = live.classes.find((other) => other.name === name);
  const text = `Its source pictures and ${counted(answers, "answer")} will count as “${into}”. The answers cannot be told apart afterwards.`;
  if (into) form(`Merge “${name}” into “${into}”?`, text, "Merge", () => changeClass("merge", name, into));
}
