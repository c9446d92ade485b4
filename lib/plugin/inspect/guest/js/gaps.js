// @ts-check
// Finds the signs that a plugin registers more than it did here, where part of its code is inert.
"use strict";
const { isInert, watch } = require("./inert.js");

/**
 * @typedef {{cause: string, site: unknown}} Gap
 * @typedef {{method: string, site: unknown, late: boolean}} Call
 */

/**
 * Returns a test for the arguments through which inert code could register: api, one of its methods,
 * a function that calls one, or a plain object that has any of these.
 * @param {Record<string, unknown>} api @param {string[]} methods
 */
function leadsTo(api, methods) {
  /** @param {Function} fn */
  const registers = (fn) =>
    methods.some((method) => api[method] === fn) ||
    (Function.prototype.toString.call(fn).match(/\.register\w+(?=\()|api\.on(?=\()/g) ?? []).some((call) => methods.includes(call.split(".")[1]));
  /** @param {unknown} value */
  const opens = (value) => value === api || (typeof value === "function" && !isInert(value) && registers(value));
  /** @param {any} arg */
  return (arg) =>
    opens(arg) || (!isInert(arg) && arg?.constructor === Object && Object.values(Object.getOwnPropertyDescriptors(arg)).some(({ value }) => opens(value)));
}

/**
 * An inert list is empty, so a loop over it registers nothing. This runs register again with an item in
 * each such list, and reports the call that only then is made.
 * @param {string} label of the last such list @param {Call[]} calls those of the true run @param {() => Call[]} again @returns {Gap[]}
 */
function hiddenByLists(label, calls, again) {
  watch.fillLists = true;
  const [before, after] = [calls.filter((call) => !call.late), again()];
  /** @param {Call | undefined} call */
  const place = (call) => JSON.stringify([call?.method, call?.site]);
  const extra = after.length > before.length && after.find((call, i) => place(call) !== place(before[i]));
  return extra ? [{ cause: `a registration is made for each item of ${label}`, site: extra.site }] : [];
}

module.exports = { hiddenByLists, leadsTo };
