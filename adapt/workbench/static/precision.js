/** The precision to promise, and the audit that it needs. */

import { button, counted, fill, h, note, toast } from "./dom.js";
import { request } from "./server.js";

const USUAL = [0.8, 0.9, 0.95, 0.99];

const select = h("select", { "aria-label": "Precision to promise", onchange: choose });
const state = h("div", { role: "status" });
export const promiseCard = h("article.card", { hidden: true },
  h("div.title", {}, h("div", {}, h("h2", {}, "How often may it be wrong?"),
    note("With a promise, the served model marks its less certain predictions for a person to review.")), select),
  state);
let chosen;

function choose() {
  chosen = +select.value || null;
  fill(state, note("Checking that against the audit…"));
  request("precision", { precision: chosen }).catch((error) => ((chosen = undefined), toast(error.message)));
}

export function auditButton(size, more) {
  return button("", `Add ${counted(more, "audit question")}`, ({ currentTarget }) => {
    currentTarget.disabled = true;
    request("audit", { size }).then(() => toast("Label will mix them in."), (error) => toast(error.message));
  });
}

export function showPromise(point) {
  const precision = point?.precision ?? null;
  if (chosen !== undefined && chosen !== precision) return; // The model has yet to take the choice in.
  chosen = undefined;
  const values = [...new Set([...USUAL, precision ?? USUAL[0]])].sort();
  if (select.length !== values.length + 1 || +select.value !== +precision) {
    const options = values.map((value) => h("option", { value }, `At least ${+(100 * value).toFixed(2)}% right`));
    fill(select, h("option", { value: "" }, "No promise"), options);
    select.value = precision ?? "";
  }
  fill(state, point && verdict(point));
  promiseCard.hidden = false;
}

function verdict({ is_certified, coverage, audit_size, owed, more_audit, lacks_examples }) {
  if (is_certified) return h("p", {}, h("b", {}, "Promised. "), `It answers ${Math.round(coverage)}% of the pictures itself.`);
  const remedy = more_audit ? "The audit is too small to tell."
    : lacks_examples ? "Too few pictures are left for such an audit: add more, or promise less."
      : owed ? `Label has ${counted(owed, "audit question")} to answer first.`
        : "The model is not sure enough: label more, or promise less.";
  return h("div.title", {}, h("p", {}, h("b", {}, "Not promised yet, so every prediction is marked for review. "), remedy),
    more_audit > 0 && auditButton(audit_size + more_audit, more_audit));
}
