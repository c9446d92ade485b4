// @ts-check
// Times as people read them, by the gateway's clock.
import { el } from "./dom.js";

/** How far the gateway's clock is ahead of the browser's. */
let skew = 0;

/** @param {number} gatewayNow */
export function setClock(gatewayNow) {
  skew = gatewayNow - Date.now();
}

/** @param {number} ms */
export function duration(ms) {
  if (ms < 10) return `${ms.toFixed(1)} ms`;
  if (ms < 1000) return `${Math.round(ms)} ms`;
  return ms < 60_000 ? `${(ms / 1000).toFixed(1)} s` : span(ms);
}

/** @param {number} ms */
function span(ms) {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  if (seconds < 120) return `${seconds} s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)} min`;
  return seconds < 172_800 ? `${Math.floor(seconds / 3600)} h` : `${Math.floor(seconds / 86_400)} days`;
}

/** @param {HTMLElement} element */
function tick(element) {
  const past = Date.now() + skew - Number(element.dataset.at);
  const text = element.dataset.left ? `${span(-past)} left` : past < 5000 ? "just now" : `${span(past)} ago`;
  if (element.textContent !== text) element.textContent = text;
  return element;
}

/** Counts up from a time. @param {number} at */
export const ago = (at) => tick(el("time", { "data-at": at, title: new Date(at).toLocaleString() }));

/** Counts down to a time. @param {number} at */
export const left = (at) => tick(el("time", { "data-at": at, "data-left": true }));

setInterval(() => document.querySelectorAll("time").forEach(tick), 1000);
