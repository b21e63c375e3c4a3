/** The answers of one workspace, kept in the browser under each picture's round and hash. */
class Answers {
  #prefix;
  #rows = new Map();
  areKept = true;

  constructor(workspace) {
    // All local files may share one storage, and a copied workspace holds the very same page.
    this.#prefix = JSON.stringify(["acclimate", 1, workspace, location.pathname]);
    this.load();
  }

  load() {
    this.#withStorage(() => {
      const own = Object.entries(localStorage).filter(([key]) => key.startsWith(this.#prefix));
      this.#rows = new Map(own.map(([key, row]) => [key, JSON.parse(row)]));
    });
  }

  /** The row {id, label, round, kind, sha256, saved} that answers `question`, if there is one. */
  get(question) {
    return this.#rows.get(this.#key(question));
  }

  all() {
    return [...this.#rows.values()];
  }

  set({ id, round, kind, sha256 }, label, saved = false) {
    const row = { id, label, round, kind, sha256, saved };
    this.#rows.set(this.#key(row), row);
    this.#withStorage(() => localStorage.setItem(this.#key(row), JSON.stringify(row)));
  }

  clear(question) {
    this.#rows.delete(this.#key(question));
    this.#withStorage(() => localStorage.removeItem(this.#key(question)));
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

// What adapt/data/tables.py takes for a formula. The class spells out Python's \s.
const FORMULA = /^['\p{White_Space}\x1c-\x1f]*[=+\-@]/u;

function cell(value) {
  const text = String(value);
  return `"${FORMULA.test(text) ? "'" : ""}${text.replaceAll('"', '""')}"`;
}

function download(name, columns, rows) {
  const lines = [columns, ...rows.map((row) => columns.map((column) => cell(row[column])))];
  // The byte-order mark tells a spreadsheet that this is UTF-8.
  const file = new Blob(["\ufeff", ...lines.map((cells) => `${cells.join(",")}\n`)], { type: "text/csv" });
  Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: name }).click();
}
