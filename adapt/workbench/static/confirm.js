/** A page of pictures that the model gives one class. The whole page is in view, so none is accepted unseen. */

import { pickClass } from "./choices.js";
import { blank, button, counted, fill, h, key, named, note, thumbnail, toast } from "./dom.js";
import { moveFocus, runOf, tile } from "./grid.js";
import { Trail, live, loadInto, request } from "./server.js";
import { Sidebar } from "./sidebar.js";

const LEAST_LOOK = 400; // Milliseconds, so that a second press of Enter cannot accept the next page.

const trail = new Trail();
const body = h("div.sheet");
const title = h("div.title");
const summary = h("p.count");
const undoButton = button("", "Undo", undo);
const nextButton = button("", "Next class", () => load(page.classes[(page.classes.findIndex(({ name }) => name === page.label) + 1) % page.classes.length].name));
const invertButton = button("", "Invert", () => mark(page.pictures));
const otherButton = button("", "Give another class…", acceptAsOther);
const acceptButton = button(".primary.accept", "", () => accept());
const sidebar = new Sidebar((name) => load((chosen = name)));
let page, chosen;

export function show(root) {
  fill(root, sidebar.element, h("section", {}, title, body, h("div.bar", {}, summary, undoButton, nextButton, invertButton, otherButton, acceptButton)));
  load((chosen = undefined));
}

function load(label, restored) {
  page = undefined;
  update();
  const path = label === undefined ? "confirm" : `confirm?${new URLSearchParams({ label })}`;
  return loadInto(body, "Gathering pictures", () => restored ?? request(path), draw);
}

function draw(reply) {
  const shown = (page = { ...reply, wrong: new Set(reply.wrong), tiles: new Map(), unseen: new Set(), isReady: false });
  if (chosen !== page.label) chosen = undefined;
  sidebar.show(page.classes.toSorted((a, b) => a.name.localeCompare(b.name)), page.label);
  if (!page.label) {
    fill(title);
    page = undefined;
    return blank("Nothing is left to confirm", note("Every picture has an answer, or waits under Label."));
  }
  const examples = live.classes.find(({ name }) => name === page.label)?.examples ?? [];
  const question = page.label === "unknown" ? "Do these belong to none of the classes?" : ["Are these ", named(page.label), "?"];
  fill(title, h("div", {}, h("h2", {}, question), note("Click the wrong ones, or Shift-click for a run, and accept the rest. The model is least sure of these.")),
    h("span.examples", { title: "Examples of the class" }, examples.map((sha256) => thumbnail(sha256))));
  let last;
  const decoding = page.pictures.map((picture) => {
    const element = tile(picture, ({ shiftKey }) => {
      const isWrong = !page.wrong.has(picture);
      mark(runOf(page.pictures, shiftKey ? last : undefined, picture).filter((one) => page.wrong.has(one) !== isWrong));
      last = picture;
    }, "eager");
    shown.tiles.set(picture, element);
    return element.querySelector("img").decode().catch(() => shown.unseen.add(picture));
  });
  Promise.all([...decoding, new Promise((resolve) => setTimeout(resolve, LEAST_LOOK))]).then(() => {
    shown.isReady = true;
    update();
  });
  update();
  return h("div.tiles", {}, [...page.tiles.values()]);
}

const right = () => page.pictures.filter((picture) => !page.wrong.has(picture) && !page.unseen.has(picture));

function mark(pictures) {
  for (const picture of pictures) page.wrong.delete(picture) || page.wrong.add(picture);
  update();
}

function update() {
  page?.tiles.forEach((element, picture) => element.firstChild.setAttribute("aria-pressed", page.wrong.has(picture)));
  fill(acceptButton, page ? (right().length ? `Accept ${right().length}` : "Set all aside") : "Accept", key("Enter"));
  const aside = page?.setAside > 0 && h("a", { href: "#label", title: "Label asks about these first" }, `${page.setAside} set aside`);
  fill(summary, page?.wrong.size ? `${page.wrong.size} to ask again` : aside);
  acceptButton.disabled = otherButton.disabled = !page?.isReady;
  invertButton.disabled = !page;
  nextButton.disabled = !(page?.classes.length > 1);
  undoButton.disabled = trail.isEmpty;
}

async function acceptAsOther() {
  const [shown, pictures] = [page, right()];
  const name = pictures.length && (await pickClass(`Which class for the ${counted(pictures.length, "unmarked picture")}?`));
  if (name && page === shown) accept(name, pictures);
}

async function accept(name = page?.label, accepted = page && right()) {
  if (!page?.isReady) return;
  const revision = (kind) => ({ sha256 }) => ({ sha256, label: name, was: "", kind });
  const { label, pictures, classes, setAside, wrong } = page;
  trail.submit([...accepted.map(revision("bulk")), ...[...wrong].filter((one) => !accepted.includes(one)).map(revision("wrong"))], { label, pictures, classes, setAside, wrong });
  await load(chosen);
}

export async function undo() {
  if (trail.isEmpty) return;
  page = undefined;
  update();
  const { context, undone } = await trail.undo();
  toast(`Took back ${counted(undone.filter(({ kind }) => kind === "bulk").length, "answer")}.`);
  load(context.label, context);
}

export function onKey(event) {
  if (event.key !== "Enter" || !event.target.matches("body, .press")) return moveFocus(event, body);
  event.preventDefault();
  accept();
}
