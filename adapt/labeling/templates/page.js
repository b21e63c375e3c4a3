const byId = (id) => document.getElementById(id);
const { workspace, columns, classes, others, questions } = JSON.parse(byId("data").textContent);
const choices = [...classes, ...others];
const names = new Set(choices.map(({ name }) => name));
const answers = new Answers(workspace);
const frames = [...byId("strip").children];
const search = byId("search");

let at = 0;
let matches = choices;
let offered; // The choice that Enter takes.

/** An answer whose class has since been removed counts as none. */
function answerTo(question) {
  const row = answers.get(question);
  return names.has(row?.label) ? row : undefined;
}

function answered() {
  return questions.filter(answerTo);
}

/** Unsaved answers to pictures that this page does not ask about. */
function strays() {
  const asked = new Set(questions.map((question) => answers.get(question)));
  return answers.all().filter((row) => !row.saved && !asked.has(row));
}

function firstOpen(from) {
  const open = questions.flatMap((question, index) => (answerTo(question) ? [] : [index]));
  return open.find((index) => index >= from) ?? open[0] ?? at;
}

function go(index) {
  at = Math.max(0, Math.min(index, questions.length - 1));
  search.value = "";
  showQuestion();
  showProgress();
  showMatches();
}

function answer({ name }) {
  if (answerTo(questions[at])?.label !== name) {
    answers.set(questions[at], name);
    byId("saved").hidden = true;
  }
  go(firstOpen(at));
}

function clear() {
  answers.clear(questions[at]);
  byId("saved").hidden = true;
  go(at);
}

function save(rows) {
  if (!rows.length) return;
  // A browser would rename a second file of the same name, and the command would import the first.
  const time = new Date().toLocaleString("sv").replace(/\D/g, "");
  const name = `answers-${time.slice(0, 8)}-${time.slice(8)}.csv`;
  download(name, columns, rows);
  for (const row of rows) answers.set(row, row.label, true);
  byId("saved").querySelector("span").textContent = name;
  byId("saved").hidden = false;
  showProgress();
}

function saveBatch() {
  save(answered().map((question) => ({ ...question, label: answerTo(question).label })));
}

function fold(text) {
  return text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().replace(/[\s_]+/g, " ").trim();
}

/** The name as typed first; then those that start with it, have a word that does, or hold all its words. */
function find(typed) {
  const text = fold(typed);
  const tests = [
    ({ name }) => name === typed,
    ({ folded }) => folded === text,
    ({ folded }) => folded.startsWith(text),
    ({ folded }) => folded.includes(` ${text}`),
    ({ folded }) => text.split(" ").every((word) => folded.includes(word)),
  ];
  return [...new Set(tests.flatMap((test) => choices.filter(test)))];
}

function showQuestion() {
  const { id, guess, confidence } = questions[at];
  const thumbnail = frames[at].querySelector("img");
  byId("picture").hidden = !thumbnail;
  byId("no-picture").hidden = Boolean(thumbnail);
  if (thumbnail) Object.assign(byId("picture"), { src: thumbnail.src, className: thumbnail.className });
  byId("position").textContent = `${at + 1} / ${questions.length}`;
  Object.assign(byId("name"), { textContent: id, title: id });
  byId("back").disabled = at === 0;
  byId("forward").disabled = at === questions.length - 1;
  byId("guess-title").textContent = guess ? "The model's guess" : "This one tests the model, so no guess is shown";
  byId("guess").textContent = guess ?? "Audit";
  byId("confidence").textContent = guess && guess !== "unknown" ? `${Math.round(100 * confidence)}%` : "";
  frames.forEach((frame, index) => frame.setAttribute("aria-current", index === at));
  byId("strip").scrollLeft = frames[at].offsetLeft - byId("strip").clientWidth / 2;
}

function showProgress() {
  const done = answered();
  const unsaved = done.filter((question) => !answerTo(question).saved).length;
  questions.forEach((question, index) => {
    frames[index].lastElementChild.textContent = answerTo(question)?.label ?? "";
  });
  byId("progress").value = done.length;
  byId("count").textContent = `${done.length} of ${questions.length} answered${unsaved ? `, ${unsaved} unsaved` : ""}`;
  byId("save").disabled = !done.length;
  byId("finished").hidden = done.length < questions.length || !unsaved;
  byId("forgetful").hidden = answers.areKept;
  byId("strays").hidden = !strays().length;
  byId("strays").querySelector("span").textContent = strays().length;
}

function showMatches() {
  const typed = search.value.trim();
  const given = answerTo(questions[at])?.label;
  matches = typed ? find(typed) : choices;
  for (const { name, button } of choices) button.setAttribute("aria-pressed", name === given);
  byId("classes").replaceChildren(...matches.filter((choice) => !others.includes(choice)).map(({ button }) => button));
  byId("no-match").hidden = matches.length > 0;
  offer(typed ? matches[0] : choices.find(({ name }) => name === (given ?? questions[at].guess)));
  if (!search.hidden) search.focus({ preventScroll: true });
}

function offer(choice) {
  offered?.button.classList.remove("offered");
  offered = choice;
  offered?.button.classList.add("offered");
  const list = byId("classes");
  const isListed = list.contains(offered?.button ?? null);
  list.scrollTop = isListed ? offered.button.offsetTop - list.offsetTop - list.clientHeight / 2 : 0;
}

/** What a key does now, if anything. */
function actionOf({ key, ctrlKey, metaKey, altKey, repeat, isComposing, target }) {
  const isTyping = search.value !== "";
  const step = (by) => offer(matches[matches.indexOf(offered) + by] ?? offered);
  if ((ctrlKey || metaKey) && key.toLowerCase() === "s") return saveBatch;
  if (ctrlKey || metaKey || altKey || isComposing) return;
  if (key === "ArrowDown") return () => step(1);
  if (key === "ArrowUp") return () => step(-1);
  if (key === "Escape") return () => go(at);
  // A key that is held down must not answer picture after picture.
  const once = (choice) => () => repeat || !choice || answer(choice);
  if (key === "Enter") return target.closest("button") ? undefined : once(offered);
  if (isTyping) return;
  if (key === "ArrowLeft") return () => go(at - 1);
  if (key === "ArrowRight") return () => go(at + 1);
  if (key === "Delete") return clear;
  const choice = choices.find((choice) => choice.key === key.toLowerCase());
  return choice && once(choice);
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

for (const choice of choices) {
  const name = element("bdi", { className: "clip" }, choice.name);
  const key = choice.key && element("kbd", { ariaHidden: "true" }, choice.key);
  const properties = { className: "choice", title: choice.name, onclick: () => answer(choice) };
  choice.button = element("button", properties, name, key);
  choice.folded = fold(choice.name);
}
byId("others").append(...others.map(({ button }) => button));
others[0].button.title = "It belongs to none of the classes";
others[1].button.title = "You cannot tell";

frames.forEach((frame, index) => (frame.onclick = () => go(index)));
byId("back").onclick = () => go(at - 1);
byId("forward").onclick = () => go(at + 1);
byId("save").onclick = saveBatch;
byId("strays").querySelector("button").onclick = () => save(strays());
search.oninput = showMatches;

// A clicked button would keep the focus, and Enter would then press it again.
addEventListener("mousedown", (event) => event.target.closest("button") && event.preventDefault());
addEventListener("keydown", (event) => {
  const action = actionOf(event);
  if (action) {
    event.preventDefault();
    action();
  } else if (!search.hidden && /^\S$/u.test(event.key) && !event.ctrlKey && !event.metaKey) {
    search.focus();
  }
});
addEventListener("storage", () => {
  answers.load(); // Another tab has answered.
  showProgress();
});

// The storage is small, and what past rounds saved is of no more use.
for (const row of answers.all()) if (row.saved && row.round < questions[0].round) answers.clear(row);
go(firstOpen(0));
