/** Pictures to select and to give a class. An answered one stays where it is, and shows its answer. */

import { pickClass } from "./choices.js";
import { button, counted, dialog, h, named, thumbnail, toast } from "./dom.js";
import { Trail, isSaved, live } from "./server.js";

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

/** The pictures from `first` to `last`, in either direction. Just `last` if `first` is not shown. */
export function runOf(shown, first, last) {
  const [from, to] = [shown.indexOf(first), shown.indexOf(last)];
  return from < 0 ? [last] : shown.slice(Math.min(from, to), Math.max(from, to) + 1);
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
      this.#items.get(picture.sha256)?.element.firstChild.setAttribute("aria-pressed", isChosen);
    }
    this.#update();
  }

  /** The selection may change while a new class is being added. */
  async ask() {
    const pictures = this.chosen;
    const name = pictures.length && (await pickClass(`Which class for ${counted(pictures.length, "picture")}?`));
    if (name) await this.give(() => name, pictures);
  }

  /** `labelOf(picture)` gives each picture's answer, or an empty one to take it back. */
  async give(labelOf, pictures = this.chosen) {
    this.choose(pictures, false);
    await this.#send(pictures.map((one) => ({ sha256: one.sha256, label: labelOf(one), was: one.label, kind: "bulk" })));
  }

  /** The pictures may be out of sight by now, so it says what it did. */
  async undo() {
    const { undone = [] } = (await this.#trail.undo()) ?? {};
    for (const { sha256, label } of undone) this.#relabel(sha256, label);
    this.#update();
    if (!undone.length) return;
    const run = () => this.#send(undone.map((one) => ({ ...one, label: one.was, was: one.label, offered: live.classesKey })));
    toast(`Undid the change to ${counted(undone.length, "picture")}${undone[0].was && `, such as “${undone[0].was}”`}.`, { title: "Redo", run }, true);
  }

  async #send(revisions) {
    for (const { sha256 } of revisions) this.#items.get(sha256)?.element.classList.add("saving");
    const outcomes = await this.#trail.submit(revisions);
    outcomes.forEach((outcome, at) => this.#relabel(revisions[at].sha256, isSaved(outcome) ? revisions[at].label : outcome.label));
    this.#update();
    this.onAnswered(revisions[0].label);
  }

  onKey(event, container) {
    if (event.key === "Escape") this.choose(this.chosen, false);
    else if (event.key !== "Enter" || !event.target.matches("body, .press")) moveFocus(event, container);
    else (event.preventDefault(), this.ask());
  }

  #tile(picture, shown) {
    const element = tile(picture, ({ shiftKey }) => {
      this.choose(runOf(shown, shiftKey ? this.#last : undefined, picture), !this.#chosen.has(picture));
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
    this.#count.textContent = size ? `${counted(size, "picture")} selected` : "Click to select, and Shift-click for a run.";
    this.#count.classList.toggle("note", !size);
    this.#undo.disabled = this.#trail.isEmpty;
    for (const control of this.#needChoice) control.disabled = !size;
  }
}
