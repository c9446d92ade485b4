// @ts-check
// Searching the notes, with the tools that an agent has.
import { button, Card, code, el, heading, row } from "./dom.js";
import { call } from "./gateway.js";

/** @typedef {{path: string, startLine: number, endLine: number, score: number, snippet: string, citation?: string}} Passage */

/** How many lines "Show more" adds on each side. */
const margin = 20;

/** @param {string} name @param {object} args */
async function tool(name, args) {
  const { ok, output, error } = await call("tools.invoke", { name, args, confirm: true });
  if (!ok || output.details?.error) throw new Error(error?.message ?? output.details.error);
  return output.details;
}

export function memory() {
  const query = /** @type {HTMLInputElement} */ (el("input", { type: "search", required: true, placeholder: "Some words, or a question", "aria-label": "Query" }));
  const results = el("div", { "aria-live": "polite" });
  results.append(el("p.hint", {}, "This searches ", code("MEMORY.md"), " and the notes under ", code("memory/"), ", as an agent does."));

  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    const words = query.value;
    const card = new Card("Passages", `No note matches “${words}”. Try fewer or other words.`);
    results.replaceChildren(card.element); // a slower, earlier search fills a card that is gone
    try {
      const { results: passages, warning } = await tool("memory_search", { query: words, maxResults: 20 });
      card.show(passages, (/** @type {Passage} */ passage) => passageRow(passage, words));
      if (warning) card.element.append(el("p.empty", {}, warning));
    } catch (error) {
      card.fail(/** @type {Error} */ (error));
    }
  }

  return [heading("Memory"), el("form.search", { role: "search", onsubmit }, query, el("button.primary", {}, "Search")), results];
}

/** @param {Passage} passage @param {string} words */
function passageRow({ path, startLine, endLine, score, snippet, citation }, words) {
  const text = el("pre.passage", {}, marked(citation ? snippet.replace(`\n\nSource: ${citation}`, "") : snippet, words));
  const lines = el("span", {}, startLine === endLine ? `line ${startLine}` : `lines ${startLine}–${endLine}`);
  async function showMore() {
    const from = Math.max(1, startLine - margin);
    const note = await tool("memory_get", { path, from, lines: endLine + margin - from + 1 });
    if (note.status === "not_found") throw new Error(`${path} is no longer there.`);
    [startLine, endLine] = [from, from + note.lines - 1];
    text.replaceChildren(marked(note.text, words));
    lines.textContent = `lines ${startLine}–${endLine}`;
  }
  return row({ title: path, notes: [lines], end: [el("span.figure", {}, `score ${score.toFixed(2)}`), button("Show more", showMore)], body: [text] });
}

/** Marks where the longer words of a query occur in text. @param {string} text @param {string} query */
function marked(text, query) {
  const words = query.match(/[\p{L}\p{N}]{3,}|\p{Script=Han}+/gu);
  const parts = words ? text.split(new RegExp(`(${words.join("|")})`, "iu")) : [text];
  return el("span", {}, ...parts.map((part, i) => (i % 2 ? el("mark", {}, part) : part)));
}
