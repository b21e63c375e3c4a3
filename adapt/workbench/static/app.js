/** The frame: which screen is shown, and what the bars above and below it say. */

import * as classes from "./classes.js";
import * as confirm from "./confirm.js";
import * as discover from "./discover.js";
import { blank, byId, counted, fill, h, note, number, toast } from "./dom.js";
import * as label from "./label.js";
import * as progress from "./progress.js";
import * as review from "./review.js";
import { events, live, request, unsent, watch } from "./server.js";

const SCREENS = new Map(Object.entries({ label, confirm, discover, review, classes, progress }));
const TROUBLES = {
  lost: ["The workbench cannot be reached", "Run acclimate label in the workspace again. All that was shown as saved is in labels.csv."],
  restarted: ["The workbench has a new address", "It was started again. Close this tab, and use the address that it printed."],
  refused: ["Answers cannot be saved", ""],
};
const startBar = h("progress", { "aria-label": "Progress" });
const startText = note();
const starting = blank("Getting ready", startText, startBar, note("The first start embeds some of your pictures. Later ones are quick."));
let screen;

function route() {
  const [name, ...rest] = location.hash.slice(1).split("/");
  const shown = SCREENS.has(name) ? name : "label";
  for (const link of document.querySelectorAll("header nav a")) link.setAttribute("aria-current", link.hash === `#${shown}`);
  if (!live.state.model) return;
  screen = SCREENS.get(shown);
  document.activeElement?.blur();
  byId("screen").className = shown;
  screen.show(byId("screen"), decodeURIComponent(rest.join("/")));
}

function setBar(bar, { done, total }) {
  if (total) Object.assign(bar, { max: total, value: done });
  else bar.removeAttribute("value");
}

function setText(element, text) {
  if (element.textContent !== text) element.textContent = text; // A screen reader would say it again.
}

function showBars() {
  const { name = "", activity = {}, error, model, answers, isFitted, pool, vanished } = live.state;
  const doing = activity.total ? `${activity.text}: ${number(activity.done)} of ${number(activity.total)}` : activity.text;
  const isPart = pool && pool.shown < pool.whole && !pool.isComplete;
  const sample = pool && pool.shown < pool.whole ? `Showing ${number(pool.shown)} of ${number(pool.whole)} pictures${isPart ? " so far" : ""}` : "";
  setText(byId("workspace"), name);
  document.title = name ? `${name} · Acclimate` : "Acclimate";
  setText(byId("saved"), !model ? "" : unsent() ? "Saving…" : `${counted(answers, "answer")} saved`);
  setText(byId("activity"), !model ? "" : error || [sample, doing].filter(Boolean).join(" · "));
  byId("activity").title = byId("activity").textContent;
  byId("activity").classList.toggle("error", Boolean(error));
  byId("vanished").hidden = !vanished;
  setText(byId("vanished").firstChild, `${counted(vanished ?? 0, "answer")} vanished from labels.csv, or changed back.`);
  byId("working").hidden = !model || !activity.text || Boolean(error);
  setBar(byId("working"), activity);
  setText(byId("model"), !model ? "" : isFitted && !unsent() ? "The model is up to date" : "Learning…");
  if (model) return;
  setBar(startBar, activity);
  setText(startText, doing ?? "");
  if (error) fill(byId("screen"), blank("The workspace cannot be opened", h("p.error", {}, error), note("It tries again when you save params.yaml or labels.csv.")));
  else if (!starting.isConnected) fill(byId("screen"), starting);
}

function showTrouble() {
  const box = byId("lost");
  if (!live.trouble) return box.close();
  const [title, text] = TROUBLES[live.trouble.kind];
  setText(byId("lost-title"), title);
  setText(byId("lost-text"), text || live.trouble.message);
  const fate = live.trouble.kind === "restarted" ? "The new tab saves what was waiting here." : `Not saved yet: ${counted(unsent(), "answer")}. This browser keeps trying.`;
  setText(byId("lost-answers"), unsent() ? fate : "");
  if (!box.open) box.showModal();
}

events.addEventListener("change", () => (showBars(), showTrouble(), screen?.onState?.()));
events.addEventListener("model", () => (screen ? screen.onModel?.() : route()));
events.addEventListener("classes", () => screen?.onClasses?.());
events.addEventListener("adopted", route);
byId("lost").oncancel = (event) => event.preventDefault();
addEventListener("hashchange", route);
// A clicked button would keep the focus, and Enter would then press it again.
addEventListener("mousedown", (event) => {
  if (!event.target.closest("main button")) return;
  event.preventDefault();
  if (document.activeElement.matches("input:not(#search)")) document.activeElement.blur();
});
byId("vanished").querySelectorAll("button").forEach((control, at) => {
  control.onclick = () => request("vanished", { restore: !at }).catch((error) => toast(error.message));
});
addEventListener("keydown", (event) => {
  if (!screen || event.isComposing || document.querySelector("dialog[open]")) return;
  const isCommand = event.ctrlKey || event.metaKey;
  if (isCommand && event.key.toLowerCase() === "z" && !event.target.value) {
    event.preventDefault();
    if (!event.repeat) screen.undo?.();
  } else if (event.key === "Enter" && event.repeat) {
    event.preventDefault();
  } else if (!isCommand && !event.altKey) {
    screen.onKey?.(event);
  }
});
route();
watch();
