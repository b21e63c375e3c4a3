/** One picture at a time. The next ones are loaded ahead, so an answer never waits for the server. */

import { Choices, OTHERS, classOf, matching, newClass, realClasses } from "./choices.js";
import { blank, button, fill, h, key, named, note, percent, thumbnail, toast, waiting } from "./dom.js";
import { Trail, answeredSinceNow, isSaved, live, request } from "./server.js";

const AHEAD = 3;
const RECENT = 24;
const SIGNS = { "?": "unknown", ".": "skip" };
// For so many milliseconds after an answer, Enter belongs to that answer and not to the next picture.
const BOUNCE = { key: 300, enter: 120 };

const trail = new Trail();
const list = new Choices((entry) => answer(entry));
const stage = h("div.stage");
const caption = h("figcaption.note.clip");
const heading = h("p.heading");
const search = h("input", { id: "search", "aria-label": "Find a class", autocomplete: "off", spellcheck: false, oninput: showChoices });
const others = Object.entries(SIGNS).map(([sign, name]) =>
  button(".other", [name === "unknown" ? "Unknown" : "Skip", key(sign)], () => answer({ name }), {
    title: name === "unknown" ? "It belongs to none of the classes" : "You cannot tell",
  }),
);
const undoButton = button(".other", ["Undo", key("Ctrl Z")], undo, { disabled: true });
const recent = h("ol.recent", { "aria-label": "Your last answers" });
const page = [
  h("figure", {}, stage, caption),
  h("aside", {}, heading, search, list.element, h("div.others", {}, others, undoButton)),
  recent,
];

const images = new Map();
let root, current, queue, loading;
let isShown = false; // A picture cannot be answered before it is on the screen.
let enterFrom = 0;

export function show(element) {
  [root, current, queue, isShown] = [element, undefined, undefined, false];
  fill(root, waiting("Choosing the first picture"));
  onModel();
}

const isActive = () => root.className === "label";

function imageOf({ sha256 }) {
  if (!images.has(sha256)) {
    const image = h("img", { src: `pictures/large/${sha256}`, alt: "The picture to label", draggable: false });
    const missing = () => note("This file is gone or has changed. Skip it.");
    images.set(sha256, image.decode().then(() => image, missing));
    if (images.size > 40) images.delete(images.keys().next().value);
  }
  return images.get(sha256);
}

function prefetch(questions) {
  const examples = new Map(live.classes.map(({ name, examples }) => [name, examples]));
  for (const [name] of questions[0]?.likeliest ?? []) examples.get(name)?.forEach((sha256) => thumbnail(sha256, "eager"));
  return questions.slice(0, AHEAD).map(imageOf);
}

/** The new questions take the place of those that wait. The picture on the screen stays. */
export async function onModel() {
  const [isAnswered, ticket] = [answeredSinceNow(), (loading = {})];
  const open = (questions) => questions.filter((one) => !isAnswered(one) && one.sha256 !== current?.sha256);
  try {
    const { questions } = await request("questions");
    await prefetch(open(questions))[0];
    if (ticket !== loading || !isActive()) return;
    queue = open(questions);
    if (!current) next();
  } catch (error) {
    if (!current && isActive()) fill(root, blank("The questions could not be loaded", note(error.message), button("", "Try again", onModel)));
  }
}

export const onClasses = () => current && showChoices();

export function onState() {
  for (const item of recent.querySelectorAll(".refused")) item.update(); // "Use mine" may have saved it since.
  if (!current && queue) showEnd();
}

function showEnd() {
  const isOver = live.state.isFitted && live.state.pool.isComplete;
  if (root.firstChild?.dataset.isOver === String(isOver)) return;
  const end = isOver
    ? blank("Every picture has an answer", h("p", {}, h("a", { href: "#review" }, "Review them"), ", or ", h("a", { href: "#progress" }, "build the model"), "."))
    : waiting("Choosing the next pictures");
  end.dataset.isOver = isOver;
  fill(root, end);
}

async function next() {
  const question = (current = queue.shift());
  isShown = false;
  search.value = "";
  if (!question) return showEnd();
  if (!stage.isConnected) fill(root, page);
  const slow = setTimeout(() => fill(stage, h("progress", { "aria-label": "Loading the picture" })), 80);
  const image = await imageOf(question);
  clearTimeout(slow);
  if (question !== current) return;
  fill(stage, image);
  fill(caption, question.kind !== "audit" && h("bdi", { title: question.id }, question.id)); // A name may hint at a class.
  stage.dataset.id = question.id;
  stage.dataset.sha256 = question.sha256;
  isShown = true;
  showHeading();
  showChoices();
  search.focus({ preventScroll: true });
  prefetch(queue);
}

function showHeading() {
  const { kind, guess, certainty, label } = current;
  if (kind === "audit") fill(heading, h("b", {}, "Audit"), note("This one measures the model, so no guess is shown."));
  else if (!guess) fill(heading, h("b", {}, "Set aside"), note("You marked the model's guess as wrong."));
  else fill(heading, h("b", {}, named(guess), "?"), note(label ? "You said unknown before a class was added." : `The model is ${percent(certainty)} sure.`));
}

/** A few classes keep their places and their keys. Of many, the likeliest come first. */
function offered() {
  const [classes, chances] = [realClasses(), new Map(current.likeliest)];
  const all = classes.map((one) => ({ ...one, probability: chances.get(one.name) }));
  if (classes[0].key) return all;
  const hasKeys = !classes.some(({ name }) => /^\d/.test(name)); // Else digits belong to the search.
  const likeliest = [...chances.keys()].flatMap((name) => all.filter((one) => one.name === name));
  const first = likeliest.map((one, at) => ({ ...one, key: hasKeys ? String(at + 1) : "" }));
  return [...first, ...all.filter(({ name }) => !chances.has(name))];
}

function showChoices() {
  const typed = search.value.trim();
  search.placeholder = `Find one of ${realClasses().length} classes, or name a new one`;
  others[0].classList.toggle("outlined", !typed && current.guess === "unknown");
  if (!typed) return list.show(offered(), current.guess);
  const answers = [...offered(), ...OTHERS.map((name) => ({ name, examples: [] }))];
  const { matches, best } = matching(answers.map((one) => ({ ...one, key: "" })), typed);
  // A typing error must not make a class, so Enter takes a new one only after an arrow key.
  list.show([...matches, ...newClass(typed)], best?.name);
}

async function answer(entry, pause = BOUNCE.key) {
  if (!isShown) return;
  const question = current;
  isShown = false;
  const name = entry.isNew ? await classOf(entry) : entry.name;
  if (!name) return void (isShown = question === current);
  const item = h("li.saving", { title: `${question.id}: ${name}` }, thumbnail(question.sha256), h("bdi.clip", {}, "Saving…"));
  recent.prepend(item);
  recent.children[RECENT]?.remove();
  const revision = { sha256: question.sha256, label: name, was: question.label, kind: question.kind };
  const saving = trail.submit([revision], { question, item });
  undoButton.disabled = false;
  enterFrom = performance.now() + pause;
  if (question === current) next();
  const [outcome] = await saving;
  item.update = () => {
    item.className = isSaved(outcome) ? "" : "refused";
    item.lastChild.textContent = isSaved(outcome) ? name : "Not saved";
  };
  item.update();
}

export async function undo() {
  if (trail.isEmpty || (current && !isShown)) return;
  isShown = false;
  const { context, undone } = await trail.undo();
  undoButton.disabled = trail.isEmpty;
  context.item.remove();
  if (!isActive()) return;
  if (!undone.length) return void ((isShown = Boolean(current)), toast("That picture was also answered elsewhere, so its answer stays."));
  queue = [context.question, current, ...(queue ?? [])].filter((one, at) => one && (!at || one.sha256 !== context.question.sha256));
  next();
}

export function onKey(event) {
  if (!current || (event.target !== search && event.target.closest("a, button") && ["Enter", " "].includes(event.key))) return;
  const typed = search.value.trim();
  const keyed = typed ? undefined : SIGNS[event.key] ? { name: SIGNS[event.key] } : list.entries.find((one) => one.key === event.key);
  if (keyed) {
    if (!event.repeat) answer(keyed);
  } else if (event.key === "Enter") {
    const entry = list.outlined ?? (!typed && current.guess === "unknown" && { name: "unknown" });
    if (entry && (typed || performance.now() >= enterFrom)) answer(entry, BOUNCE.enter);
  } else if (event.key === "ArrowDown" || event.key === "ArrowUp") {
    list.move(event.key === "ArrowDown" ? 1 : -1);
    others[0].classList.toggle("outlined", !list.outlined && !typed && current.guess === "unknown");
    enterFrom = 0;
  } else if (event.key === "Escape") {
    search.value = "";
    showChoices();
  } else {
    if (/^\S$/u.test(event.key)) search.focus();
    return;
  }
  event.preventDefault();
}
