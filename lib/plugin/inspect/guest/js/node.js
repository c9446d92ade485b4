// @ts-check
// Node's built-in modules, as far as plugins use them while they register. The rest of each is inert.
"use strict";
const { inert, inertModule } = require("./inert.js");
const { HOME } = require("./globals.js");
const { createRequire, fileURL, toPath } = require("./modules.js");

const quiet = () => {};

/** A function, not a class, because old code calls it on its own object. No event is ever emitted. */
function EventEmitter() {}
Object.setPrototypeOf(EventEmitter.prototype, inert("an EventEmitter", {
  constructor: EventEmitter, then: undefined, toString: Object.prototype.toString, hasOwnProperty: Object.prototype.hasOwnProperty,
}));
Object.assign(EventEmitter, { EventEmitter, once: inert("events.once"), on: inert("events.on"), setMaxListeners: quiet });

class AsyncLocalStorage {
  /** @type {unknown} */
  #store;
  getStore() {
    return this.#store;
  }
  /** @param {unknown} store */
  enterWith(store) {
    this.#store = store;
  }
  /** @param {unknown} store @param {Function} fn @param {unknown[]} args */
  run(store, fn, ...args) {
    const outer = this.#store;
    this.#store = store;
    try {
      return fn(...args);
    } finally {
      this.#store = outer;
    }
  }
  /** @param {Function} fn @param {unknown[]} args */
  exit(fn, ...args) {
    return this.run(undefined, fn, ...args);
  }
  static snapshot = () => (/** @type {Function} */ fn, /** @type {unknown[]} */ ...args) => fn(...args);
}

/** @type {Record<string, () => Record<string, unknown>>} */
const builtins = {
  async_hooks: () => ({ AsyncLocalStorage }),
  buffer: () => ({ Buffer: require("./buffer.js").Buffer }),
  fs: () => require("./fs.js"),
  module: () => ({ createRequire }),
  os: () => ({ EOL: "\n", homedir: () => HOME, tmpdir: () => "/tmp", platform: () => "linux", arch: () => "x64", hostname: () => "localhost" }),
  path: () => ({ ...require("./path.js"), posix: require("./path.js") }),
  "path/posix": () => require("./path.js"),
  process: () => ({
    env: { HOME, PATH: "/usr/bin:/bin" }, argv: ["/usr/bin/node", "/usr/bin/openclaw"], execArgv: [], execPath: "/usr/bin/node",
    platform: "linux", arch: "x64", pid: 1, version: "v24.16.0", versions: { node: "24.16.0" }, type: undefined, browser: undefined,
    cwd: () => HOME, on: quiet, once: quiet, emitWarning: quiet,
    nextTick: (/** @type {Function} */ fn, /** @type {unknown[]} */ ...args) => void Promise.resolve().then(() => fn(...args)),
    getBuiltinModule: (/** @type {string} */ name) => builtin(name.replace("node:", "")),
    exit() {
      throw new Error("process.exit() would end the Gateway");
    },
  }),
  url: () => ({ URL: globalThis.URL, fileURLToPath: toPath, pathToFileURL: (/** @type {string} */ path) => new URL(fileURL(path)) }),
  util: () => ({
    TextEncoder, TextDecoder,
    promisify: Object.assign(() => inert("a promisified function"), { custom: Symbol.for("nodejs.util.promisify.custom") }),
    deprecate: (/** @type {unknown} */ fn) => fn,
    inherits: (/** @type {Function} */ child, /** @type {Function} */ parent) => Object.setPrototypeOf(child.prototype, parent.prototype),
  }),
  worker_threads: () => ({ isMainThread: true, parentPort: null, workerData: null }),
};

/** @type {Map<string, unknown>} */
const made = new Map([["events", EventEmitter]]);

/** @param {string} name */
function builtin(name) {
  if (!made.has(name)) made.set(name, inertModule(name, builtins[name]?.() ?? {}));
  return made.get(name);
}

module.exports = { builtin };
