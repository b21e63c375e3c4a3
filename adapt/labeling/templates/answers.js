const byId = (id) => document.getElementById(id);
const { workspace, classes, classesKey, others, questions, imported } = JSON.parse(byId("data").textContent);
const names = new Set([...classes, ...others].map(({ name }) => name));
const asked = new Map(questions.map(({ sha256 }, at) => [sha256, at]));

/**
 * One row for each picture, kept in the browser until a page shows that labels.csv has it.
 *
 * Of the rows with the same `page`, an import takes the one with the latest `time`, so a correction needs no
 * flag. An empty label takes an answer back.
 */
class Answers {
  // All local files may share one storage, and a copied workspace holds the very same page.
  #prefix = JSON.stringify(["acclimate", 1, workspace, location.pathname]);
  #rows = new Map();
  areKept = true;

  load() {
    this.#withStorage(() => {
      const own = Object.entries(localStorage).filter(([key]) => key.startsWith(this.#prefix));
      this.#rows = new Map(own.map(([, text]) => JSON.parse(text)).map((row) => [row.sha256, row]));
    });
  }

  get({ sha256 }) {
    return this.#rows.get(sha256);
  }

  all() {
    return [...this.#rows.values()];
  }

  set({ id, round, kind, sha256 }, label) {
    const old = this.get({ sha256 });
    const wasSaved = Boolean(old?.saved || old?.wasSaved);
    if (!label && !wasSaved) return this.forget({ sha256 });
    const page = old?.page ?? `p${crypto.getRandomValues(new BigUint64Array(1))[0].toString(16)}`;
    const time = new Date(Math.max(Date.now(), Date.parse(old?.time) + 1 || 0)).toISOString();
    this.put({ id, label, round, kind, sha256, offered: classesKey, page, time, wasSaved });
  }

  put(row) {
    this.forget(row);
    this.#rows.set(row.sha256, row);
    this.#withStorage(() => localStorage.setItem(this.#key(row), JSON.stringify(row)));
  }

  forget(question) {
    const row = this.get(question);
    this.#rows.delete(question.sha256);
    if (row) this.#withStorage(() => localStorage.removeItem(this.#key(row)));
  }

  #key({ round, sha256 }) {
    return `${this.#prefix} ${round} ${sha256}`;
  }

  #withStorage(action) {
    try {
      if (this.areKept) action();
    } catch {
      this.areKept = false; // It is turned off, or full.
    }
  }
}

const answers = new Answers();
const COLUMNS = ["id", "label", "round", "kind", "sha256", "offered", "page", "time"];
// What adapt/data/tables.py takes for a formula. The class spells out Python's \s.
const FORMULA = /^['\p{White_Space}\x1c-\x1f]*[=+\-@]/u;
let lastSave = 0;

/** An answer whose class has since been removed would stop the import. */
function rowsToSave() {
  const rows = answers.all().filter(({ label }) => !label || names.has(label));
  return rows.sort((a, b) => a.round - b.round || (asked.get(a.sha256) ?? -1) - (asked.get(b.sha256) ?? -1));
}

function earlierRows() {
  return rowsToSave().filter(({ sha256 }) => !asked.has(sha256));
}

function cell(value) {
  const text = String(value ?? "");
  return `"${FORMULA.test(text) ? "'" : ""}${text.replaceAll('"', '""')}"`;
}

/** Each file holds all that is not known to be imported, so the last one is enough. */
function save() {
  const rows = rowsToSave();
  if (!rows.length) return;
  // A browser would rename a second file of the same name, and the command would import the first.
  lastSave = Math.max(Date.now(), lastSave + 1000);
  const time = new Date(lastSave).toLocaleString("sv").replace(/\D/g, "");
  const name = `answers-${time.slice(0, 8)}-${time.slice(8)}.csv`;
  const lines = [COLUMNS, ...rows.map((row) => COLUMNS.map((column) => cell(row[column])))];
  // The byte-order mark tells a spreadsheet that this is UTF-8.
  const file = new Blob(["\ufeff", ...lines.map((cells) => `${cells.join(",")}\n`)], { type: "text/csv" });
  Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: name }).click();
  for (const row of rows) answers.put({ ...row, saved: name });
  showProgress();
}

function showBanners() {
  const rows = rowsToSave();
  const file = rows[0]?.saved;
  byId("saved").hidden = typeof file !== "string" || rows.some(({ saved }) => saved !== file);
  byId("saved").querySelector("span").textContent = file;
  byId("earlier").hidden = !earlierRows().length;
  byId("earlier").querySelector("span").textContent = earlierRows().length;
  byId("forgetful").hidden = answers.areKept;
  byId("save").disabled = !rows.length;
}

/** The second click of a double click would act on whatever the first one brought up. */
function onSingleClick(button, action) {
  button.onclick = ({ detail }) => detail > 1 || action();
}

onSingleClick(byId("save"), save);
byId("discard").onclick = () => {
  if (confirm("Remove the answers to earlier batches from this browser? Saved files keep theirs.")) {
    for (const row of earlierRows()) answers.forget(row);
    showProgress();
  }
};
addEventListener("storage", () => {
  answers.load(); // Another tab has answered.
  showProgress();
});

answers.load();
for (const row of answers.all()) {
  const isImported = row.saved && (imported[row.sha256.slice(0, 16)] ?? "") === row.label;
  if (isImported && !asked.has(row.sha256)) answers.forget(row);
}
