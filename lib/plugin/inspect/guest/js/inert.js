// @ts-check
// Inert values stand in for all that inspection does not run. Whatever is done to one gives another.
"use strict";

/** @typedef {Function & {label: string, self: any, members: Map<string | symbol, unknown>}} Target */

const MARK = "\ufffcinert\ufffc"; // what one becomes inside a string
const OPEN = Symbol("open"); // the one key that spreading one copies
const SCHEMA = "a schema";
const SCHEMA_BUILDERS = ["zod", "zod/v3", "zod/v4", "typebox", "@sinclair/typebox", "openclaw/plugin-sdk/zod"];
const MAX_USES = 50_000; // an inert value is truthy, so it can keep a loop going for ever

/** @type {WeakSet<object>} */
const inerts = new WeakSet();

const watch = {
  /** The label of the value last used. What fails afterwards may be its doing. */
  suspect: "",
  uses: 0,
  /** The label of the value last taken for a list, or for an object with keys. */
  listed: "",
  /** Whether such a value has one item, or none. */
  fillLists: false,
  /** @type {(label: string, args: unknown[]) => void} */
  onCall: () => {},
};

/** @param {string} label */
function touch(label) {
  watch.suspect = label;
  if (++watch.uses > MAX_USES) throw new RangeError("a loop does not end");
}

/** @template T @param {Target} target @param {T} item @returns {T[]} */
function list({ label }, item) {
  touch((watch.listed = label));
  return watch.fillLists ? [item] : [];
}

/** Schema builders only describe data, so until one is asked to judge some it steers nothing. @param {Target} target */
const isBuilder = ({ label }) => label === SCHEMA;

/** @type {ProxyHandler<Target>} */
const handler = {
  get(target, key) {
    if (key === OPEN) return true;
    if (target.members.has(key)) return target.members.get(key);
    if (typeof key === "symbol") {
      if (key === Symbol.toPrimitive) return (/** @type {string} */ hint) => (touch(target.label), hint === "number" ? 0 : MARK);
      return key === Symbol.iterator ? () => list(target, target.self).values() : undefined;
    }
    if (isBuilder(target)) return /parse|valid|check/i.test(key) ? inert(`a schema's ${key}`) : target.self;
    touch(target.label);
    // Since "then" never calls back, an await on an inert value waits for ever.
    const member = inert(target.label.length < 100 ? `${target.label}.${key}` : target.label);
    target.members.set(key, member);
    return member;
  },
  set(target, key, value, receiver) {
    if (receiver !== target.self) return Reflect.defineProperty(receiver, key, { value, writable: true, enumerable: true, configurable: true });
    if (!isBuilder(target)) target.members.set(key, value);
    return true;
  },
  apply: (target, _this, args) => called(target, args),
  construct: (target, args, derived) => (derived === target.self ? called(target, args) : Object.create(derived.prototype)),
  ownKeys: (target) => (isBuilder(target) ? [OPEN] : [OPEN, ...list(target, MARK)]),
  getOwnPropertyDescriptor: (_target, key) => (key === OPEN || key === MARK ? { value: true, enumerable: true, configurable: true } : undefined),
};

/** @param {Target} target @param {unknown[]} args */
function called(target, args) {
  if (isBuilder(target)) return target.self;
  touch(target.label);
  watch.onCall(target.label, args);
  return inert(`${target.label}()`);
}

/** A bound function can be called and constructed, and has no property that a proxy must report. @returns {Function} */
const blankFunction = () => function () {}.bind(null);

/** @param {string} label @param {object} [real] the members that are not inert @returns {any} */
function inert(label, real) {
  const target = /** @type {Target} */ (blankFunction());
  target.label = label;
  target.members = new Map(real && Object.entries(real));
  target.self = new Proxy(target, handler);
  inerts.add(target.self);
  return target.self;
}

// These would fail on a proxy that makes its keys up.
for (const name of /** @type {const} */ (["freeze", "seal", "preventExtensions", "defineProperty", "defineProperties"])) {
  const real = /** @type {Function} */ (Object[name]);
  Object.assign(Object, { [name]: (/** @type {any} */ object, /** @type {unknown} */ a, /** @type {unknown} */ b) => (inerts.has(object) ? object : real(object, a, b)) });
}

/** @param {unknown} value */
const isInert = (value) => (typeof value === "string" ? value.includes(MARK) : inerts.has(/** @type {object} */ (value)));

/** Reports whether an inert value was spread into an object, or is its prototype. @param {any} object */
const isOpen = (object) => object[OPEN] === true;

/** @param {string} module @param {string} name */
const exportOf = (module, name) => inert(SCHEMA_BUILDERS.includes(module) ? SCHEMA : `${module}.${name}`);

/**
 * Makes a module that has every export, or just those in names. The ones that real lacks are inert.
 * @param {string} name @param {Record<string, any>} real @param {string[]} [names] @returns {any}
 */
function inertModule(name, real, names) {
  /** @type {Map<string | symbol, unknown>} */
  const members = new Map([["then", undefined], ["__esModule", undefined]]);
  const get = (/** @type {unknown} */ _target, /** @type {string | symbol} */ key) => {
    if (typeof key === "symbol" || members.has(key)) return members.get(key);
    if (names && !names.includes(key)) return undefined;
    members.set(key, Object.hasOwn(real, key) ? real[key] : exportOf(name, key));
    return members.get(key);
  };
  // esbuild copies the own keys of a module, and keeps its prototype: that is how the copy gets the rest.
  const prototype = new Proxy({}, { get });
  // The engine checks a proxy's answers against its target. If that were inert, an import alone would count as a use.
  const callable = inert(name);
  /** @type {any} */
  const module = new Proxy(blankFunction(), {
    get,
    apply: (_target, _this, args) => callable(...args),
    construct: (_target, args, derived) => Reflect.construct(callable, args, derived === module ? callable : derived),
    set: (_target, key, value) => Boolean(members.set(key, value)),
    ownKeys: () => names ?? [],
    getOwnPropertyDescriptor: (_target, key) => (names?.includes(String(key)) ? { enumerable: true, configurable: true } : undefined),
    getPrototypeOf: () => prototype,
  });
  inerts.add(module);
  return module;
}

module.exports = { SCHEMA, exportOf, inert, inertModule, isInert, isOpen, touch, watch };
