/** The connection to the workbench, and the answers that are on their way to it. */

import { blank, button, counted, fill, note, toast, waiting } from "./dom.js";

export const live = { state: {}, classes: [], classesKey: "", trouble: undefined };
export const events = new EventTarget();

const POLL = 400;
const PATIENCE = 10_000;
const TAB = crypto.randomUUID();
const outbox = [];
let isSending = false;
let releaseTab;
let acknowledged = 0;
const touched = new Map(); // For each picture that this tab has answered: when the server took that in.

const announce = (name) => events.dispatchEvent(new Event(name));
const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
const storagePrefix = () => `acclimate-workbench ${live.state.workspace} `;

export async function request(path, body, signal) {
  const sending = body && { method: "POST", body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
  const response = await fetch(path, { ...sending, signal }).catch(() => {
    throw Object.assign(new Error("The workbench cannot be reached."), { status: 0 });
  });
  if (response.ok) return response.json();
  const { error = `The workbench answered with the error ${response.status}.` } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(error[0].toUpperCase() + error.slice(1)), { status: response.status });
}

export async function loadClasses() {
  const { key, classes } = await request("classes");
  const isNew = key !== live.classesKey;
  Object.assign(live, { classes, classesKey: key });
  if (isNew) announce("classes");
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

export async function changeClass(action, name, to = "") {
  await sent();
  const changed = await request("classes", { action, name, to });
  await loadClasses();
  return changed.name;
}

export const isSaved = ({ result }) => result === "taken" || result === "same";
export const unsent = () => outbox.reduce((count, { revisions }) => count + revisions.length, 0);
export const sent = () => Promise.all(outbox.map(({ promise }) => promise));

/** A test for the pictures that a reply to a request made now may not know to be answered. */
export function answeredSinceNow() {
  const now = acknowledged;
  return ({ sha256 }) => touched.get(sha256) > now;
}

/** Resolves, once they are on disk, to an outcome for each. Until then the browser keeps them. */
export function submit(revisions) {
  const entry = { revisions: revisions.map((one) => ({ offered: live.classesKey, ...one })) };
  entry.promise = new Promise((resolve) => (entry.resolve = resolve));
  for (const { sha256 } of revisions) touched.set(sha256, Infinity);
  outbox.push(entry);
  keep();
  send();
  return entry.promise;
}

function keep() {
  try {
    if (outbox.length) localStorage.setItem(storagePrefix() + TAB, JSON.stringify(outbox.map((one) => one.revisions)));
    else localStorage.removeItem(storagePrefix() + TAB);
  } catch {
    // Storage is off or full. The page still asks before it is left with unsent answers.
  }
  announce("change");
}

async function send() {
  if (isSending) return;
  isSending = true;
  while (outbox.length && live.trouble?.kind !== "restarted") {
    const batch = outbox.slice(0, 20);
    try {
      const revisions = batch.flatMap((entry) => entry.revisions);
      const outcomes = await request("answers", { revisions });
      acknowledged += 1;
      outbox.splice(0, batch.length);
      for (const { sha256 } of revisions) touched.set(sha256, acknowledged);
      for (const { sha256 } of outbox.flatMap((entry) => entry.revisions)) touched.set(sha256, Infinity);
      reportRefusals(revisions, outcomes);
      for (const entry of batch) entry.resolve(outcomes.splice(0, entry.revisions.length));
      if (live.trouble?.kind === "refused") live.trouble = undefined;
      keep();
    } catch (error) {
      noteTrouble(error);
      await sleep(1000);
    }
  }
  isSending = false;
}

function reportRefusals(revisions, outcomes) {
  const refused = revisions.map((one, at) => ({ one, outcome: outcomes[at], ...outcomes[at] })).filter((one) => !isSaved(one));
  const conflicts = refused.filter(({ result }) => result === "conflict");
  if (conflicts.length) {
    const [{ label, one }] = conflicts;
    const text = conflicts.length > 1
      ? `${conflicts.length} pictures were answered elsewhere meanwhile, and keep those answers.`
      : `That picture was changed to “${label || "no answer"}” elsewhere meanwhile. Yours was “${one.label || "no answer"}”.`;
    const run = async () => {
      const second = await submit(conflicts.map(({ one, label }) => ({ ...one, was: label })));
      conflicts.forEach(({ outcome }, at) => Object.assign(outcome, second[at]));
      announce("change");
    };
    toast(text, { title: "Use mine", run });
  } else if (refused.length) {
    toast(`${counted(refused.length, "answer")} could not be saved, since there is ${refused[0].result} any more.`);
  }
}

function noteTrouble({ status, message }) {
  live.trouble = { kind: { 0: "lost", 403: "restarted" }[status] ?? "refused", message };
  if (status === 403) releaseTab?.(); // The tab with the new address takes its answers over.
  announce("change");
}

/** A tab holds a lock for as long as it can send its own answers. */
function adoptOrphans() {
  for (const name of Object.keys(localStorage).filter((name) => name.startsWith(storagePrefix()))) {
    navigator.locks.request(name.slice(storagePrefix().length), { ifAvailable: true }, (lock) => {
      const entries = lock ? JSON.parse(localStorage.getItem(name)) : null;
      if (!entries) return;
      const saving = Promise.all(entries.map(submit));
      localStorage.removeItem(name);
      saving.then(() => announce("adopted"));
    });
  }
}

export async function watch() {
  navigator.locks.request(TAB, () => new Promise((resolve) => (releaseTab = resolve)));
  addEventListener("beforeunload", (event) => outbox.length && live.trouble?.kind === "refused" && event.preventDefault());
  while (live.trouble?.kind !== "restarted") {
    try {
      const state = await request("state", undefined, AbortSignal.timeout(PATIENCE));
      const isNewModel = state.model !== live.state.model;
      if (isNewModel || (state.model && state.classesKey !== live.classesKey)) await loadClasses();
      live.state = state;
      if (live.trouble?.kind === "lost" || !outbox.length) live.trouble = undefined;
      announce("change");
      if (isNewModel) announce("model");
    } catch (error) {
      noteTrouble(error);
    }
    if (live.state.model && !live.trouble) Promise.resolve().then(adoptOrphans).catch(() => {});
    await sleep(POLL);
  }
}

/** What a screen has answered, so that it can be taken back. */
export class Trail {
  #steps = [];

  get isEmpty() {
    return !this.#steps.length;
  }

  submit(revisions, context) {
    const outcomes = submit(revisions);
    this.#steps.push({ revisions, outcomes, context });
    return outcomes;
  }

  /** Resolves to the last step's context and the revisions that undid it, once those are on disk. */
  async undo() {
    const step = this.#steps.pop();
    if (!step) return;
    const inverse = (await step.outcomes).flatMap(({ result, label, before }, at) => {
      const one = step.revisions[at];
      return result === "taken" ? [{ ...one, ...before, label, was: one.label }] : [];
    });
    const outcomes = await submit(inverse);
    return { context: step.context, undone: inverse.filter((_, at) => outcomes[at].result === "taken") };
  }
}
