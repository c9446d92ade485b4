// @ts-check
// A keyed store. Each method is written once, as a generator that yields its requests, and is then run
// with or without promises.
"use strict";

/** @typedef {Generator<[string, ...unknown[]], any, any>} Steps */
/** @typedef {{ttlMs?: number}} Expiry */

/** @param {unknown} value */
function stored(value) {
  if (value === undefined) throw new TypeError("a store cannot hold undefined");
  return value;
}

/** Retries until no other writer came between. @param {string} key @param {(current: any) => object | undefined} decide @returns {Steps} */
function* modify(key, decide) {
  for (let current = yield ["lookup", key]; ; ) {
    const expected = { value: structuredClone(current) };
    const change = decide(current);
    if (!change) return false;
    const outcome = yield ["put", key, { ...change, if: expected }];
    if (outcome.applied) return true;
    if (JSON.stringify(outcome.value) === JSON.stringify(expected.value)) throw new Error(`the value of ${key} was not written by JavaScript`);
    current = outcome.value;
  }
}

/** @type {Record<string, (...args: any[]) => Steps>} */
const methods = {
  *register(key, value, /** @type {Expiry} */ { ttlMs } = {}) {
    yield ["put", key, { value: stored(value), ttlMs }];
  },
  *registerIfAbsent(key, value, /** @type {Expiry} */ { ttlMs } = {}) {
    return (yield ["put", key, { value: stored(value), ttlMs, if: {} }]).applied;
  },
  update: (key, next, /** @type {Expiry} */ { ttlMs } = {}) =>
    modify(key, (current) => {
      const value = next(current);
      return value === undefined ? undefined : { value, ttlMs };
    }),
  deleteIf: (key, wanted) => modify(key, (current) => (current !== undefined && wanted(current) ? {} : undefined)),
  *lookup(key) {
    return yield ["lookup", key];
  },
  *consume(key) {
    return (yield ["put", key, {}]).value;
  },
  *delete(key) {
    return "value" in (yield ["put", key, {}]);
  },
  *entries() {
    return yield ["entries"];
  },
  *count() {
    return yield ["count"];
  },
  *clear() {
    yield ["clear"];
  },
};

/** @param {{options: object, style: string}} store @param {InstanceType<typeof import("../peer.js").Peer>} peer */
module.exports = ({ options, style }, peer) => {
  /** @param {[string, ...unknown[]]} request */
  const ask = ([name, ...args]) => peer.remote("api", { name: `store.${name}` }, style)(options, ...args);
  /** @param {Steps} steps @param {unknown} [answer] @returns {unknown} */
  function run(steps, answer) {
    const { done, value } = steps.next(answer);
    if (done) return value;
    return style === "blocking" ? run(steps, ask(value)) : ask(value).then((/** @type {unknown} */ next) => run(steps, next));
  }
  /** @type {(steps: Steps) => unknown} */
  const start = style === "blocking" ? run : async (steps) => run(steps);
  return Object.fromEntries(Object.entries(methods).map(([name, method]) => [name, (/** @type {unknown[]} */ ...args) => start(method(...args))]));
};
