/** A searchable list of classes, for the Label screen and for a dialog. */

import { button, dialog, fill, h, key, named, note, percent, thumbnail, toast } from "./dom.js";
import { find, wordsOf } from "./search.js";
import { changeClass, live } from "./server.js";

const SHORTEST_ROW = 50;

export const OTHERS = ["unknown", "skip"];
export const realClasses = () => live.classes.filter(({ name }) => !OTHERS.includes(name));

export function matching(classes, typed) {
  if (!typed) return { matches: classes };
  return find(classes.map((one) => ({ ...one, words: wordsOf(one.name) })), typed);
}

/** An entry that makes a class of what was typed, unless there is one. */
export function newClass(typed) {
  const exists = live.classes.some(({ name }) => name.toLowerCase() === typed.toLowerCase());
  return typed && !exists ? [{ name: typed, isNew: true, examples: [] }] : [];
}

/** The entry's class, which is first added if it is new. Nothing if that fails. */
export async function classOf({ name, isNew }) {
  return isNew ? changeClass("add", name).catch((error) => toast(error.message)) : name;
}

export class Choices {
  element = h("div.choices", { onscroll: () => this.element.scrollTop && this.#extend() });
  entries = [];
  outlined; // The one that Enter takes.
  #rows = [];
  #choose;

  constructor(choose) {
    this.#choose = choose;
  }

  /** An entry has a name and examples, and may have a key and a probability. */
  show(entries, outlined) {
    this.entries = entries;
    this.#rows = entries.slice(0, Math.max(10, Math.ceil(innerHeight / SHORTEST_ROW))).map((entry) => this.#row(entry));
    fill(this.element, this.#rows);
    this.element.scrollTop = 0;
    this.#outline(entries.find(({ name }) => name === outlined), false);
  }

  move(by) {
    this.#extend();
    this.#outline(this.entries[this.entries.indexOf(this.outlined) + by] ?? this.outlined, true);
  }

  /** Drawing hundreds of rows for every picture would delay it, so the rest wait until they are looked for. */
  #extend() {
    const added = this.entries.slice(this.#rows.length).map((entry) => this.#row(entry));
    this.#rows.push(...added);
    this.element.append(...added);
  }

  #outline(entry, scroll) {
    this.outlined = entry;
    this.#rows.forEach((row, at) => row.classList.toggle("outlined", this.entries[at] === entry));
    if (scroll) this.#rows[this.entries.indexOf(entry)]?.scrollIntoView({ block: "nearest" });
  }

  #row(entry) {
    const title = entry.isNew ? ["New class “", named(entry.name), "”"] : named(entry.name);
    const chance = entry.probability !== undefined && h("span.note", {}, percent(entry.probability));
    const contents = [
      entry.key ? key(entry.key) : h("i"),
      h("span.name", {}, h("span", {}, title), chance),
      h("span.examples", {}, entry.examples.map((sha256) => thumbnail(sha256))),
    ];
    return button(".choice", contents, () => this.#choose(entry), { tabIndex: -1 });
  }
}

/** Whether a slip or two of the fingers lie between the names: their edit distance is at most a quarter. */
function isNear(name, typed) {
  const [a, b] = [name, typed].map((text) => wordsOf(text).join(""));
  let row = Array.from({ length: b.length + 1 }, (_, at) => at);
  for (const letter of a) {
    const next = [row[0] + 1];
    for (let at = 0; at < b.length; at++) next.push(Math.min(next[at] + 1, row[at + 1] + 1, row[at] + (letter !== b[at])));
    row = next;
  }
  return row.at(-1) <= Math.min(2, b.length / 4);
}

/** Resolves to a class's name, or to nothing if the person changes their mind. */
export async function pickClass(title, { classes = live.classes, mayAdd = true } = {}) {
  const entry = await dialog(title, (close) => {
    const list = new Choices(close);
    const hint = mayAdd ? "Find a class, or name a new one" : "Find a class";
    const search = h("input", { placeholder: hint, "aria-label": hint, autocomplete: "off", spellcheck: false });
    const update = () => {
      const typed = search.value.trim();
      const { matches, best } = matching(classes.map((one) => ({ ...one, key: "" })), typed);
      const near = matches.length ? [] : classes.filter(({ name }) => isNear(name, typed)).map((one) => ({ ...one, key: "" }));
      // Enter answers for many pictures, so it takes only what cannot mean anything else.
      const isClear = matches.length === 1 || best?.name.toLowerCase() === typed.toLowerCase();
      list.show([...matches, ...near, ...(mayAdd ? newClass(typed) : [])], matches.length ? isClear && best?.name : !near.length && typed);
    };
    search.oninput = update;
    search.onkeydown = (event) => {
      const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (step) list.move(step);
      else if (event.key === "Enter" && list.outlined && !event.repeat && !event.isComposing) close(list.outlined);
      else return;
      event.preventDefault();
    };
    update();
    return [search, list.element, h("div.actions", {}, note("↓ and ↑ move the outline, and Enter takes it."), button("", "Cancel", () => close()))];
  });
  return entry && classOf(entry);
}
