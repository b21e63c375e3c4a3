/** The rejected pictures in groups, and searches among all pictures that have no class. */

import { OTHERS } from "./choices.js";
import { blank, button, counted, fill, h, named, note } from "./dom.js";
import { Selection } from "./grid.js";
import { live, loadInto, request } from "./server.js";

const OF_A_GROUP = 48;

const selection = new Selection(() => "", [button("", "More like these", () => like(selection.chosen))]);
const body = h("div.scroll");
const words = h("input", { type: "search", "aria-label": "Search by words", maxLength: 200, onkeydown: searchWords });
const growButton = button(".grow", "", () => grow(lastClass));
const title = h("h2");
const toolbar = h("div.title", {}, title, growButton, button("", "Show the groups", showGroups), words);
let lastClass;

selection.onAnswered = (name) => {
  if (!name || OTHERS.includes(name)) return;
  lastClass = name;
  fill(growButton, h("span.clip", {}, "Find more ", named(name)));
  growButton.classList.add("offered");
};

export function show(root, name) {
  words.disabled = !live.state.readsText;
  words.placeholder = words.disabled ? "This backbone reads no words" : "Search by words";
  fill(root, h("section", {}, toolbar, body, selection.bar));
  if (name) grow(name);
  else showGroups();
}

function load(heading, doing, path, query, build) {
  fill(title, heading);
  selection.reset();
  loadInto(body, doing, () => request(path, query), build);
}

function showGroups() {
  words.value = "";
  load("Pictures that fit no class", "Grouping the rejected pictures", "groups", undefined, ({ groups }) => {
    if (!groups.length) return blank("The model rejects nothing", note("Answer unknown for a picture under Label, and others like it will gather here."));
    return groups.map(({ pictures, nearest }) =>
      block(pictures, OF_A_GROUP, h("b", {}, counted(pictures.length, "picture")), h("span.note", {}, "nearest to ", named(nearest))));
  });
}

/** Only what is on the page can be selected, so nothing gets an answer unseen. */
function block(pictures, count, ...heading) {
  const grid = selection.grid(pictures, count);
  return h("article", {}, h("h3", {}, heading, button(".quiet", "Select these", () => selection.choose(grid.shown, true))), grid);
}

function search(heading, query) {
  load(heading, "Searching", "search", query, ({ pictures }) =>
    pictures.length ? block(pictures, pictures.length, h("span.note", {}, "The best matches among the pictures that have no class")) : blank("Every picture has a class"));
}

function like(pictures) {
  search(`Like ${counted(pictures.length, "selected picture")}`, { pictures: pictures.map(({ sha256 }) => sha256) });
}

function grow(name) {
  search(["More like ", named(name)], { label: name });
}

function searchWords({ key, isComposing }) {
  const text = words.value.trim();
  if (key !== "Enter" || isComposing || !text) return;
  words.blur();
  search(["Like “", h("bdi", {}, text), "”"], { words: text });
}

export const undo = () => selection.undo();
export const onKey = (event) => selection.onKey(event, body);
