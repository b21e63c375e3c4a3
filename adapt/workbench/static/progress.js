/** How good the model is as the labels grow, and the button that builds it. */

import { chart } from "./chart.js";
import { button, counted, fill, h, note, toast } from "./dom.js";
import { auditButton, promiseCard, showPromise } from "./precision.js";
import { live, loadInto, request, sent } from "./server.js";

const AUDIT_STEP = 20;

const figures = h("div.cards");
const buildButton = button(".primary", "Build the model", build);
const buildState = h("div", { role: "status" });
const notes = h("div");
const page = h("div.scroll", {}, h("div.column", {},
  h("article.card.build", {}, h("div.title", {}, h("div", {}, h("h2", {}, "The model to serve"), note("Building runs dvc repro on every answer and picture.")), buildButton), buildState),
  figures,
  promiseCard,
  notes));
let drawn;

export function show(root) {
  fill(root, h("section", {}, page));
  loadInto(figures, "Fitting the earlier models", () => request("progress"), cards);
  onState();
}

export function onModel() {
  request("progress").then((reply) => fill(figures, cards(reply)), () => {});
}

function card(title, figure, text, picture) {
  return h("article.card", {}, h("h3", {}, title), h("p.figure", {}, figure), note(text), picture);
}

function cards({ points, audit, precisionCurve, operatingPoint, advice, spare, unsettled }) {
  showPromise(operatingPoint);
  const { estimate, unknown } = points.at(-1);
  const owed = audit.owed ? ` The audit has ${counted(audit.owed, "question")} left, which Label mixes in.` : "";
  const more = Math.min(AUDIT_STEP, spare);
  // With a promise, its own card says how the audit is to grow.
  const narrower = !owed && !operatingPoint && more > 0 && h("p", {}, auditButton(audit.answered + more, more));
  const accuracy = estimate
    ? card("Accuracy", `${Math.round(estimate.low)}% to ${Math.round(estimate.high)}%`,
      `That holds with 90% confidence. The model gets ${Math.round(estimate.accuracy)}% of an audit of ${estimate.audited} right.${owed}`,
      [chart("Accuracy against labels", "Labels", points.map(({ labels, estimate }) => ({ x: labels, y: estimate.accuracy, ...estimate }))), narrower])
    : card("Accuracy", "Not known yet", owed || "An audit of random pictures measures it.", narrower);
  const shares = points.map(({ labels, unknown }) => ({ x: labels, y: unknown }));
  return [
    advice && h("article.card.wide", {}, h("h3", {}, "Are more labels worth it?"), h("p", {}, advice.text),
      unsettled > 0 && note(`Label will ask about the ${counted(unsettled, "picture")} that you marked wrong. The model learns from the answer, not from the mark.`)),
    accuracy,
    card("Called unknown", `${Math.round(unknown)}%`, "The share of the pictures that the model gives no class.", chart("Share unknown against labels", "Labels", shares)),
    precisionCurve.length > 0 && card("Precision", operatingPoint?.is_certified ? `${+(100 * operatingPoint.precision).toFixed(2)}% promised` : operatingPoint ? "Not promised yet" : "No promise",
      "How many audit answers the model gets right, if it keeps only its most certain ones.",
      chart("Precision against coverage", "Coverage, in percent", precisionCurve.map(([x, y]) => ({ x, y })))),
  ];
}

async function build() {
  buildButton.disabled = true;
  await sent();
  await request("build", {}).catch((error) => toast(error.message));
  drawn = undefined;
}

export function onState() {
  const { state, stage, done = 0, total = 1, lines = [], result = [], isStale } = live.state.build;
  const now = JSON.stringify([live.state.build, live.state.notes]);
  if (now === drawn) return;
  drawn = now;
  buildButton.disabled = state === "running";
  fill(buildState, {
    running: [h("progress", { max: total, value: done, "aria-label": "Build" }), note(`Step ${done + 1} of ${total}. `, lines.at(-1))],
    failed: [h("p.error", {}, `The build stopped at the step ${stage}. No answer is lost.`), h("pre", {}, lines.join("\n"))],
    built: [
      h("p", {}, h("b", {}, isStale ? "Built, but the answers or settings have changed since. " : "Built. "), result.join(" ").replaceAll("`", "")),
      note("It is ", h("code", {}, "model_store/candidate/model.onnx"), ", and its report ", h("code", {}, "reports/index.html"), ". ",
        h("code", {}, "acclimate serve"), " serves the first model, and ", h("code", {}, "acclimate deploy"), " puts a later one in its place."),
    ],
  }[state] ?? []);
  fill(notes, live.state.notes.length > 0 && h("article.card", {}, h("h3", {}, "Warnings"), live.state.notes.map((text) => note(text))));
}
