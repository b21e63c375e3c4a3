/** A list of classes beside a screen, with a filter. */

import { matching } from "./choices.js";
import { button, fill, h, named, number } from "./dom.js";

export class Sidebar {
  #list = h("div.list");
  #filter = h("input", { placeholder: "Find a class", "aria-label": "Find a class", oninput: () => this.#draw() });
  #entries = [];
  #current;
  #open;

  constructor(open, ...above) {
    this.#open = open;
    this.element = h("aside.sidebar", {}, above, this.#filter, this.#list);
  }

  /** An entry has a name and a count. One with a `title` shows that instead. */
  show(entries, current) {
    [this.#entries, this.#current] = [entries, current];
    this.#draw();
  }

  #draw() {
    const row = ({ name, title, count }) =>
      button(".entry", [title ?? named(name), h("span.note", {}, number(count))], () => this.#open(name), { "aria-current": name === this.#current });
    fill(this.#list, matching(this.#entries, this.#filter.value.trim()).matches.map(row));
  }
}
