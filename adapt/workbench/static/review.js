/** Every answer, the likeliest mistakes first; and the model's predictions, by class. */

import { blank, button, fill, h, named, note, percent } from "./dom.js";
import { Selection } from "./grid.js";
import { live, loadInto, request } from "./server.js";
import { Sidebar } from "./sidebar.js";

const ALL = "";

const selection = new Selection(caption, [
  button(".for-answers", "Remove", () => selection.give(() => "")),
  button("", "Take the guess", () => selection.give(({ guess, label }) => guess ?? label)),
]);
const body = h("div.scroll");
const title = h("div.title");
const modes = Object.entries({ answers: "Answers", predictions: "Predictions" }).map(([name, text]) =>
  button("", text, () => open(name, shown), { "data-mode": name }));
const sidebar = new Sidebar((name) => open(mode, name), h("div.segments", { role: "group", "aria-label": "What to show" }, modes));
let mode = "answers";
let shown = ALL;

function caption({ label, guess, kind, certainty }) {
  if (!kind) return h("span.note", {}, `${percent(certainty)} sure`);
  const doubt = guess && guess !== label && h("span.doubt", {}, named(guess), "?");
  return [h("span", {}, named(label), kind === "audit" && h("span.note", {}, " · audit")), doubt];
}

export function show(root, name) {
  fill(root, sidebar.element, h("section", {}, title, body, selection.bar));
  open("answers", name);
}

function open(newMode, name) {
  [mode, shown] = [newMode, name];
  for (const control of modes) control.setAttribute("aria-pressed", control.dataset.mode === mode);
  selection.bar.dataset.mode = mode;
  selection.reset();
  if (mode === "answers") openAnswers();
  else openPredictions();
}

function openAnswers() {
  const hint = "The likeliest mistakes come first. In orange is what a model that has not seen the answer would say.";
  fill(title, h("div", {}, h("h2", {}, shown ? ["Answered ", named(shown)] : "All answers"), note(hint)));
  loadInto(body, "Looking for mistakes", () => request("review"), ({ pictures }) => {
    const byLabel = Map.groupBy(pictures, ({ label }) => label);
    const entries = [...byLabel].map(([name, own]) => ({ name, count: own.length })).sort((a, b) => a.name.localeCompare(b.name));
    sidebar.show([{ name: ALL, title: "All answers", count: pictures.length }, ...entries], shown);
    const own = shown ? (byLabel.get(shown) ?? []) : pictures;
    return own.length ? selection.grid(own) : blank("No answers yet", h("p", {}, h("a", { href: "#label" }, "Label some pictures"), ", and they appear here."));
  });
}

function openPredictions() {
  const entries = live.classes.filter(({ predicted }) => predicted).map(({ name, predicted }) => ({ name, count: predicted }));
  if (!entries.some(({ name }) => name === shown)) shown = entries[0]?.name ?? ALL;
  sidebar.show(entries, shown);
  fill(title, h("div", {}, h("h2", {}, "Predicted ", named(shown)), note("Pictures with no answer, the least certain first.")));
  loadInto(body, "Gathering pictures", () => request(`predictions?${new URLSearchParams({ label: shown })}`), ({ pictures }) =>
    pictures.length ? selection.grid(pictures) : blank("No picture is without an answer here"));
}

export const undo = () => selection.undo();
export const onKey = (event) => selection.onKey(event, body);
