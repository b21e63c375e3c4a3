/** Pictures to select and to give a class. An answered one stays where it is, and shows its answer. */

import { pickClass } from "./choices.js";
import { blank, button, counted, dialog, fill, h, named, note, thumbnail, waiting } from "./dom.js";
import { Trail, sent } from "./server.js";

const AT_ONCE = 120;

export function enlarge({ sha256, id }) {
  return dialog(id, (close) => [
    h("img.enlarged", { src: `pictures/large/${sha256}`, alt: "" }),
    h("div.actions", {}, button("", "Close", () => close())),
  ]);
}

/** A picture that can be pressed, and a corner that enlarges it. */
export function tile(picture, onclick, loading) {
  const press = h("button.press", { type: "button", title: picture.id, "aria-label": picture.id, "aria-pressed": false, onclick }, thumbnail(picture.sha256, loading));
  const zoom = button(".zoom", "⤢", () => enlarge(picture), { "aria-label": `Enlarge ${picture.id}`, title: "Enlarge", tabIndex: -1 });
  return h("div.tile", {}, press, zoom);
}

/** The arrow keys move between the tiles. */
export function moveFocus(event, container) {
  const all = [...container.querySelectorAll(".press")];
  if (!event.key.startsWith("Arrow") || event.target.matches("input") || !all.length) return;
  const at = all.indexOf(event.target);
  const columns = at < 0 ? 0 : getComputedStyle(event.target.closest(".tiles")).gridTemplateColumns.split(" ").length;
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
  all[at < 0 ? 0 : at + step]?.focus();
  event.preventDefault();
}

/** Fills `element` with what `build` makes of a reply, unless a later call has taken its place. */
export async function loadInto(element, title, load, build) {
  const placeholder = waiting(title);
  fill(element, placeholder);
  try {
    await sent();
    const reply = await load();
    if (placeholder.isConnected) fill(element, build(reply));
  } catch (error) {
    const retry = button("", "Try again", () => loadInto(element, title, load, build));
    if (placeholder.isConnected) fill(element, blank("That did not work", note(error.message), retry));
  }
}

export class Selection {
  #items = new Map();
  #chosen = new Set();
  #last;
  #trail = new Trail();
  #count = h("p.count");
  #needChoice;
  #undo = button("", "Undo", () => this.undo());
  #caption;
  onAnswered = () => {};

  /** `caption(picture)` gives the words under a picture. `extras` are further buttons that need a selection. */
  constructor(caption, extras = []) {
    this.#caption = caption;
    const clear = button("", "Select none", () => this.choose([...this.#chosen], false));
    this.#needChoice = [clear, ...extras, button(".primary", "Give a class…", () => this.ask())];
    this.bar = h("div.bar", {}, this.#count, this.#undo, this.#needChoice);
    this.reset();
  }

  get chosen() {
    return [...this.#chosen];
  }

  reset() {
    this.#items.clear();
    this.#chosen.clear();
    this.#update();
  }

  /** The first `count`, and a button for more. `grid.shown` lists those on the page. */
  grid(pictures, count = AT_ONCE) {
    const [tiles, shown] = [h("div.tiles"), []];
    const more = button(".more", "", () => extend(AT_ONCE));
    const extend = (count) => {
      const added = pictures.slice(shown.length, shown.length + count);
      shown.push(...added);
      tiles.append(...added.map((picture) => this.#tile(picture, shown)));
      const left = pictures.length - shown.length;
      Object.assign(more, { hidden: !left, textContent: left > AT_ONCE ? `Show more of the other ${left}` : `Show the other ${left}` });
    };
    extend(count);
    return Object.assign(h("div", {}, tiles, more), { shown });
  }

  choose(pictures, isChosen) {
    for (const picture of pictures) {
      this.#chosen[isChosen ? "add" : "delete"](picture);
      this.#items.get(picture.sha256).element.firstChild.setAttribute("aria-pressed", isChosen);
    }
    this.#update();
  }

  async ask() {
    const name = this.#chosen.size && (await pickClass(`Which class for ${counted(this.#chosen.size, "picture")}?`));
    if (name) await this.give(() => name);
  }

  /** `labelOf(picture)` gives each chosen picture's answer, or an empty one to take it back. */
  async give(labelOf) {
    const pictures = this.chosen;
    const revisions = pictures.map((one) => ({ sha256: one.sha256, label: labelOf(one), was: one.label, kind: "bulk" }));
    this.choose(pictures, false);
    for (const { sha256 } of pictures) this.#items.get(sha256).element.classList.add("saving");
    const outcomes = await this.#trail.submit(revisions);
    outcomes.forEach(({ result, label }, at) => this.#relabel(revisions[at].sha256, result === "taken" ? revisions[at].label : label));
    this.#update();
    this.onAnswered(revisions[0].label);
  }

  async undo() {
    for (const { sha256, label } of (await this.#trail.undo())?.undone ?? []) this.#relabel(sha256, label);
    this.#update();
  }

  onKey(event, container) {
    if (event.key === "Escape") this.choose(this.chosen, false);
    else if (event.key !== "Enter" || !event.target.matches("body, .press")) moveFocus(event, container);
    else (event.preventDefault(), this.ask());
  }

  #tile(picture, shown) {
    const element = tile(picture, ({ shiftKey }) => {
      const [from, to] = [shown.indexOf(this.#last), shown.indexOf(picture)];
      const range = shiftKey && from >= 0 ? shown.slice(Math.min(from, to), Math.max(from, to) + 1) : [picture];
      this.choose(range, !this.#chosen.has(picture));
      this.#last = picture;
    });
    element.append(h("p.caption", {}, this.#caption(picture)));
    this.#items.set(picture.sha256, { picture, element, first: picture.label });
    return element;
  }

  #relabel(sha256, label) {
    const { picture, element, first } = this.#items.get(sha256) ?? {};
    if (!picture) return;
    picture.label = label;
    element.classList.remove("saving");
    element.querySelector(".badge")?.remove();
    if (label !== first) element.append(h("p.badge", {}, "✓ ", label ? named(label) : "no answer"));
  }

  #update() {
    const size = this.#chosen.size;
    this.#count.textContent = size ? `${counted(size, "picture")} selected` : "Click pictures to select them. Shift-click selects a run.";
    this.#count.classList.toggle("note", !size);
    this.#undo.disabled = this.#trail.isEmpty;
    for (const control of this.#needChoice) control.disabled = !size;
  }
}
