// @ts-check
// Node's globals. Each is made when it is first read, since a plugin uses few. No timer ever fires.
"use strict";
const { inert, isInert, touch } = require("./inert.js");

/** The plugin sees a machine with an empty home folder and no settings. */
const HOME = "/home/openclaw";

const quiet = () => {};
const startTimer = () => ({ ref: startTimer, unref: startTimer, refresh: startTimer, hasRef: () => false });

/** @param {any} value @returns {any} */
function structuredClone(value) {
  if (typeof value !== "object" || value === null || isInert(value)) return value;
  if (Array.isArray(value)) return value.map(structuredClone);
  if (value instanceof Map) return new Map(structuredClone([...value]));
  if (value instanceof Set) return new Set(structuredClone([...value]));
  if (Object.getPrototypeOf(value) !== Object.prototype) return value;
  const copy = { ...value };
  for (const key of Object.keys(copy)) copy[key] = structuredClone(copy[key]);
  return copy;
}

/** @type {Record<string, () => unknown>} */
const makers = {
  global: () => globalThis,
  console: () => new Proxy({}, { get: () => quiet }),
  process: () => require("./node.js").builtin("process"),
  Buffer: () => require("./buffer.js").Buffer,
  TextEncoder: () => require("./buffer.js").TextEncoder,
  TextDecoder: () => require("./buffer.js").TextDecoder,
  atob: () => (/** @type {string} */ text) => require("./buffer.js").Buffer.from(text, "base64").toString("latin1"),
  btoa: () => (/** @type {string} */ text) => require("./buffer.js").Buffer.from(text, "latin1").toString("base64"),
  URL: () => require("./url.js").URL,
  structuredClone: () => structuredClone,
  queueMicrotask: () => (/** @type {() => void} */ task) => void Promise.resolve().then(task),
  performance: () => inert("performance", { now: Date.now }),
  AbortController: () => class { signal = inert("an AbortSignal", { aborted: false }); abort = quiet; },
};
for (const kind of ["Timeout", "Interval", "Immediate"]) {
  makers[`set${kind}`] = () => startTimer;
  makers[`clear${kind}`] = () => quiet;
}
const INERT = `AbortSignal Blob BroadcastChannel ByteLengthQueuingStrategy CloseEvent CompressionStream CountQueuingStrategy
  Crypto CryptoKey CustomEvent DOMException DecompressionStream AsyncDisposableStack DisposableStack Event EventTarget File
  FormData Headers Intl MessageChannel MessageEvent MessagePort PerformanceObserver ReadableStream Request Response
  SubtleCrypto SuppressedError TextDecoderStream TextEncoderStream TransformStream URLPattern URLSearchParams WebAssembly
  WebSocket WritableStream crypto fetch navigator`;
for (const name of INERT.split(/\s+/)) makers[name] = () => inert(name);

for (const [name, make] of Object.entries(makers)) {
  const set = (/** @type {unknown} */ value) => (Object.defineProperty(globalThis, name, { value, writable: true }), value);
  Object.defineProperty(globalThis, name, { get: () => set(make()), set, configurable: true });
}

// What V8 has and this engine lacks. Atomics.wait would outlast the deadline.
Object.assign(Symbol, { dispose: Symbol("Symbol.dispose"), asyncDispose: Symbol("Symbol.asyncDispose") });
/** @type {unknown} */
let prepareStackTrace;
Object.defineProperty(Error, "prepareStackTrace", {
  get: () => prepareStackTrace,
  set(value) {
    touch("V8's call sites");
    prepareStackTrace = value;
  },
});
Object.assign(Error, {
  /** @param {{stack?: unknown}} target */
  captureStackTrace(target) {
    if (prepareStackTrace) target.stack = inert("V8's call sites");
    else target.stack ??= new Error().stack;
  },
});
Object.assign(Array, { fromAsync: inert("Array.fromAsync") });
Object.assign(globalThis, { Atomics: inert("Atomics") });

module.exports = { HOME };
