const choices = [...classes, ...others];
const frames = [...byId("strip").children];
const search = byId("search");
// For so many milliseconds after an answer, Enter belongs to that answer and not to the next picture.
const BOUNCE = 300;
const AFTER_SIGN = 1500; // In a search, every other answer ends with Enter.

let at = 0;
let matches = choices;
let outlined; // The choice that Enter takes.
let enterFrom = 0;

/** An answer counts as none if its class has been removed, or if it is `unknown` and the classes have changed. */
function answerTo(question) {
  const row = answers.get(question);
  const isOutdated = row?.label === "unknown" && (row.offered ?? classesKey) !== classesKey;
  return names.has(row?.label) && !isOutdated ? row : undefined;
}

function firstOpen(from) {
  const open = questions.flatMap((question, index) => (answerTo(question) ? [] : [index]));
  return open.find((index) => index >= from) ?? open[0] ?? at;
}

function go(index) {
  at = Math.max(0, Math.min(index, questions.length - 1));
  search.value = "";
  enterFrom = 0;
  showQuestion();
  showProgress();
  showMatches();
}

function answer({ name }, pause = BOUNCE) {
  if (answerTo(questions[at])?.label !== name) answers.set(questions[at], name);
  go(firstOpen(at));
  enterFrom = performance.now() + pause;
}

function clear() {
  if (answerTo(questions[at])) answers.set(questions[at], "");
  go(at);
}

function showQuestion() {
  const { id, guess, certainty } = questions[at];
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
  byId("confidence").textContent = certainty === undefined ? "" : `${Math.round(100 * certainty)}% sure`;
  frames.forEach((frame, index) => frame.setAttribute("aria-current", index === at));
  byId("strip").scrollLeft = frames[at].offsetLeft - byId("strip").clientWidth / 2;
}

function showProgress() {
  const done = questions.filter(answerTo);
  const unsaved = rowsToSave().filter(({ saved }) => !saved).length;
  questions.forEach((question, index) => {
    frames[index].lastElementChild.textContent = answerTo(question)?.label ?? "";
  });
  byId("progress").value = done.length;
  byId("count").textContent = `${done.length} of ${questions.length} answered${unsaved ? `, ${unsaved} unsaved` : ""}`;
  byId("finished").hidden = done.length < questions.length || !unsaved;
  showBanners();
}

function showMatches() {
  const typed = search.value.trim();
  const given = answerTo(questions[at])?.label;
  const guessed = choices.find(({ name }) => name === (given ?? questions[at].guess));
  const found = typed ? find(choices, typed) : { matches: choices, best: guessed };
  matches = found.matches;
  for (const { name, button } of choices) button.setAttribute("aria-pressed", name === given);
  byId("classes").replaceChildren(...matches.filter((choice) => !others.includes(choice)).map(({ button }) => button));
  byId("no-match").hidden = matches.length > 0;
  outline(found.best);
  if (!search.hidden) search.focus({ preventScroll: true });
}

function outline(choice) {
  outlined?.button.classList.remove("outlined");
  outlined = choice;
  outlined?.button.classList.add("outlined");
  const list = byId("classes");
  const isListed = list.contains(outlined?.button ?? null);
  list.scrollTop = isListed ? outlined.button.offsetTop - list.offsetTop - list.clientHeight / 2 : 0;
}

function moveOutline(by) {
  outline(matches[matches.indexOf(outlined) + by] ?? outlined);
  enterFrom = 0;
}

/** What a key does now, if anything. A key that is held down never answers twice. */
function actionOf({ key, ctrlKey, metaKey, altKey, repeat, isComposing, target }) {
  const typed = search.value.trim();
  const nothing = () => {};
  if ((ctrlKey || metaKey) && key.toLowerCase() === "s") return repeat ? nothing : save;
  if (ctrlKey || metaKey || altKey || isComposing) return;
  if (key === "ArrowDown") return () => moveOutline(1);
  if (key === "ArrowUp") return () => moveOutline(-1);
  if (key === "Escape") return () => go(at);
  if (key === "Enter") {
    if (repeat || (!typed && performance.now() < enterFrom)) return nothing;
    return target.closest("button") ? undefined : () => outlined && answer(outlined);
  }
  const choice = choices.find((choice) => choice.key === key.toLowerCase());
  const continuesName = typed && find(choices, typed + key).matches.length;
  if (choice && !continuesName) return repeat ? nothing : () => answer(choice, search.hidden ? BOUNCE : AFTER_SIGN);
  if (typed) return;
  if (key === "ArrowLeft") return () => go(at - 1);
  if (key === "ArrowRight") return () => go(at + 1);
  if (key === "Delete") return clear;
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

for (const choice of choices) {
  const name = element("bdi", { className: "clip" }, choice.name);
  const key = choice.key && element("kbd", { ariaHidden: "true" }, choice.key);
  choice.button = element("button", { className: "choice", title: choice.name }, name, key);
  choice.words = wordsOf(choice.name);
  onSingleClick(choice.button, () => answer(choice));
}
byId("others").append(...others.map(({ button }) => button));
others[0].button.title = "It belongs to none of the classes";
others[1].button.title = "You cannot tell";

frames.forEach((frame, index) => (frame.onclick = () => go(index)));
byId("back").onclick = () => go(at - 1);
byId("forward").onclick = () => go(at + 1);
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

go(firstOpen(0));
