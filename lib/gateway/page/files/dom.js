// @ts-check
// The pieces that views are made of. A string is always text: nothing here parses markup.

/** @typedef {Node | string | false | undefined} Child */

/**
 * Makes an element. A name such as "p.note.small" gives it classes; a key with a dash is an attribute.
 * @param {string} name @param {Record<string, unknown>} [properties] @param {Child[]} children
 */
export function el(name, properties = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(properties)) {
    if (value === undefined) continue;
    if (key.includes("-")) element.setAttribute(key, String(value));
    else Reflect.set(element, key, value);
  }
  for (const child of children) if (child) element.append(child);
  return element;
}

/** @type {WeakMap<Element, string>} */
const shown = new WeakMap();

/**
 * Shows a child for each item. One whose item is unchanged stays in place, with its focus and selection.
 * @template T @param {Element} parent @param {T[]} items @param {(item: T) => Element} render
 */
export function fill(parent, items, render) {
  const old = new Map([...parent.children].map((child) => [shown.get(child), child]));
  const wanted = items.map((item) => {
    const key = JSON.stringify(item);
    const child = old.get(key) ?? render(item);
    old.delete(key);
    shown.set(child, key);
    return child;
  });
  for (const child of [...parent.children]) if (!wanted.includes(child)) child.remove();
  wanted.forEach((child, i) => parent.children[i] === child || parent.insertBefore(child, parent.children[i] ?? null));
}

/** A titled list, which says what to do while it is empty and why it could not be loaded. */
export class Card {
  #count = el("span.count");
  #rows = el("ul.rows");
  #note = el("p.empty", {}, "Loading…");
  #empty;

  /** @param {string} title @param {Child[]} empty */
  constructor(title, ...empty) {
    this.#empty = el("span", {}, ...empty);
    this.element = el("section.card", { "aria-label": title }, el("h2", {}, title, this.#count), this.#rows, this.#note);
  }

  /** @template T @param {T[]} items @param {(item: T) => Element} render */
  show(items, render) {
    fill(this.#rows, items, render);
    this.#count.textContent = items.length > 0 ? String(items.length) : "";
    this.#note.hidden = items.length > 0;
    if (!this.#empty.isConnected) this.#note.replaceChildren(this.#empty);
  }

  /** @param {Error} error */
  fail = (error) => {
    this.show([], () => this.#empty);
    this.#note.textContent = error.message;
  };
}

/** @param {{title: Child, notes?: Child[], end?: Child[], body?: Child[]}} parts */
export function row({ title, notes = [], end = [], body = [] }) {
  const lines = notes.map((note) => note && el("p.note", {}, note));
  return el("li", {}, el("div.text", {}, el("h3", {}, title), ...lines), el("div.end", {}, ...end), ...body);
}

/** @param {string} text @param {"good" | "warn" | "bad" | "plain"} tone */
export const badge = (text, tone) => el(`span.badge.${tone}`, {}, text);

/** @param {string} text */
export const code = (text) => el("code", {}, text);

/** @param {string[]} names */
export const chips = (names) => names.length > 0 && el("p.chips", {}, ...names.map(code));

/** Joins the parts that there are. @param {Child[]} parts */
export const facts = (...parts) => el("span.facts", {}, ...parts.map((part) => part && el("span", {}, part)));

/** @param {string} title @param {Child[]} text */
export const heading = (title, ...text) => el("header", {}, el("h1", {}, title), text.some(Boolean) && el("p.note", {}, ...text));

/**
 * A button that reports a failure. It takes no click while its work runs, nor the second of a double click,
 * which could land on the request that has just taken the place of the first.
 * @param {string} label @param {() => unknown} work @param {"primary" | "plain" | "quiet"} [look]
 */
export function button(label, work, look = "plain") {
  const element = el(`button.${look}`, { type: "button" }, label);
  element.onclick = async (event) => {
    if (element.ariaBusy === "true" || event.detail > 1) return;
    element.ariaBusy = "true";
    try {
      await work();
    } catch (error) {
      announce(/** @type {Error} */ (error).message);
    }
    element.ariaBusy = "false";
  };
  return element;
}

export const notices = el("div.notices", { role: "status" });

/** Shows a message for a few seconds. @param {string} text */
export function announce(text) {
  const notice = el("p", {}, text);
  notices.replaceChildren(notice);
  setTimeout(() => notice.remove(), 6000);
}

/** Opens a modal dialog, which the caller or Escape closes. @param {string} title @param {Child[]} content */
export function dialog(title, ...content) {
  const element = /** @type {HTMLDialogElement} */ (el("dialog", { "aria-label": title }, el("h2", {}, title), ...content));
  element.onclose = () => element.remove();
  document.body.append(element);
  element.showModal();
  return element;
}
