/** A searchable list of classes, for the Label screen and for a dialog. */

import { button, dialog, fill, h, key, named, percent, thumbnail, toast } from "./dom.js";
import { find, wordsOf } from "./search.js";
import { changeClass, live } from "./server.js";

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
  element = h("div.choices");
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
    this.#rows = entries.map((entry) => this.#row(entry));
    fill(this.element, this.#rows);
    this.element.scrollTop = 0;
    this.#outline(entries.find(({ name }) => name === outlined), false);
  }

  move(by) {
    this.#outline(this.entries[this.entries.indexOf(this.outlined) + by] ?? this.outlined, true);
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

/** Resolves to a class's name, or to nothing if the person changes their mind. */
export async function pickClass(title, { classes = live.classes, mayAdd = true } = {}) {
  const entry = await dialog(title, (close) => {
    const list = new Choices(close);
    const hint = mayAdd ? "Find a class, or name a new one" : "Find a class";
    const search = h("input", { placeholder: hint, "aria-label": hint, autocomplete: "off", spellcheck: false });
    const update = () => {
      const typed = search.value.trim();
      const { matches, best } = matching(classes.map((one) => ({ ...one, key: "" })), typed);
      list.show([...matches, ...(mayAdd ? newClass(typed) : [])], matches.length ? best?.name : typed);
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
    return [search, list.element, h("div.actions", {}, button("", "Cancel", () => close()))];
  });
  return entry && classOf(entry);
}
