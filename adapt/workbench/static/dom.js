export const byId = (id) => document.getElementById(id);

/** Children that are strings become text, so no name is ever read as markup. */
export function h(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(properties)) {
    if (name === "role" || name.includes("-")) element.setAttribute(name, value);
    else element[name] = value;
  }
  fill(element, ...children);
  return element;
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(2).filter((child) => child || child === 0));
}

/** The second click of a double click would act on whatever the first one brought up. */
export function button(selector, content, action, properties = {}) {
  const onclick = (event) => event.detail > 1 || action(event);
  return h(`button${selector}`, { type: "button", onclick, ...properties }, content);
}

export const key = (text) => h("kbd", { "aria-hidden": "true" }, text);
export const note = (...text) => h("p.note", {}, text);
export const number = (value) => value.toLocaleString("en");
export const counted = (count, noun, plural = `${noun}s`) => `${number(count)} ${count === 1 ? noun : plural}`;
export const percent = (share) => (share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`);

/** A long name may wrap after an underscore too, so that it is shown whole. */
export function named(name) {
  return h("bdi", {}, name.split(/(?<=_)/).map((part, at) => [at > 0 && h("wbr"), part]));
}

export function thumbnail(sha256, loading = "lazy") {
  return h("img", { loading, src: `pictures/small/${sha256}`, alt: "", draggable: false });
}

/** A screen's empty, loading or error state. */
export function blank(title, ...rest) {
  return h("div.blank", {}, h("h2", {}, title), rest);
}

export const waiting = (title) => blank(title, h("progress", { "aria-label": title }));

/** It floats above the page, so nothing moves. One with an `action` lasts until it is closed, unless `brief`. */
export function toast(text, action, brief = !action) {
  const close = () => box.remove();
  const act = action && button("", action.title, () => (close(), action.run()));
  const box = h("div", {}, h("span", {}, text), act, button("", "Close", close));
  byId("toast").append(box);
  if (brief) setTimeout(close, 8000);
}

/** A modal dialog. `build(close)` gives its contents, and the promise what `close` was called with. */
export function dialog(title, build) {
  return new Promise((resolve) => {
    const box = h("dialog", { "aria-label": title, onclose: () => (box.remove(), resolve()) });
    const close = (result) => (resolve(result), box.close());
    fill(box, h("h2", {}, title), build(close));
    document.body.append(box);
    box.showModal();
  });
}
