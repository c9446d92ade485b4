// @ts-check
// require, for the plugin's files. Go finds and compiles them; all else is inert, but for a part of Node and the SDK.
"use strict";
const host = require("./host.js");
const { exportOf, inert, inertModule, isInert } = require("./inert.js");

/** @type {Map<string, {exports: any}>} */
const cache = new Map();
const options = { lazy: false };

/** @param {string} path */
const dirname = (path) => path.slice(0, path.lastIndexOf("/")) || "/";

/** @param {string} path */
const fileURL = (path) => "file://" + encodeURI(path).replace(/[?#]/g, encodeURIComponent);

/** @param {string | {href: string}} location a path, or a file URL */
function toPath(location) {
  const text = String(location);
  return text.startsWith("file://") ? decodeURIComponent(text.slice(7).replace(/[?#].*/, "")) : text;
}

/**
 * Completes "export * from" a module whose names are not known, since esbuild copies only known ones.
 * @param {object} exports @param {any[]} sources
 */
function forward(exports, sources) {
  const open = sources.filter((source) => Object.getPrototypeOf(source) !== Object.prototype);
  const get = (/** @type {unknown} */ _target, /** @type {string | symbol} */ key) => open.find((source) => source[key] !== undefined)?.[key];
  if (open.length > 0) Object.setPrototypeOf(exports, new Proxy({}, { get }));
}

/**
 * Returns what the import statements of an ES module become. To Node, the default export of CommonJS is all of
 * module.exports, even if that is marked as an ES module.
 * @param {string} from
 */
const createImport = (from) => (/** @type {string} */ specifier) => {
  const found = host.resolve(specifier, from);
  const exports = instantiate(found);
  return found.format === "commonjs" && !isInert(exports) && exports?.__esModule ? { ...exports, __esModule: true, default: exports } : exports;
};

/** @param {string} path @param {import("./host.js").Resolution} found */
function run(path, { stars = [], format }) {
  if (cache.has(path)) return cache.get(path)?.exports;
  const load = createRequire(path);
  const module = { exports: {}, id: path, filename: path, path: dirname(path), paths: [], children: [], require: load };
  cache.set(path, module);
  /** @param {string} specifier */
  const resolve = (specifier) => {
    const file = host.resolve(specifier, path).path;
    return file ? fileURL(file) : inert("import.meta.resolve")();
  };
  const meta = { url: fileURL(path), filename: path, dirname: module.path, main: false, resolve };
  const body = (/** @type {number} */ index) => host.body(path, index);
  try {
    const imports = format === "module" ? createImport(path) : load;
    host.compile(path)(module, imports, meta, exportOf, body, module.exports, path, module.path).call(module.exports);
    forward(module.exports, stars.map(load));
  } catch (error) {
    cache.delete(path);
    throw error;
  }
  return module.exports;
}

/** @param {import("./host.js").Resolution} found */
function instantiate(found) {
  const { path, name, exports, error } = found;
  if (error) throw Object.assign(new Error(error), { code: "MODULE_NOT_FOUND" });
  if (path) return run(path, found);
  if (!cache.has(name)) cache.set(name, { exports: standIn(name, exports) });
  return cache.get(name)?.exports;
}

/** @param {string} name @param {string[] | undefined} exports */
function standIn(name, exports) {
  if (name.startsWith("node:")) return require("./node.js").builtin(name.slice(5));
  return name.startsWith("openclaw/plugin-sdk") ? inertModule(name, require("./sdk.js"), exports?.length ? exports : undefined) : inertModule(name, {});
}

/**
 * Puts off reading a file until an export is used. A bundled plugin imports most of OpenClaw, and registers
 * with very little of it. The entry helpers are ours, because OpenClaw's would start its own loader.
 * @param {string} specifier @param {string} from
 */
function deferred(specifier, from) {
  /** @type {import("./host.js").Resolution | undefined} */
  let found;
  /** @type {any} */
  let loaded;
  const resolve = () => (found ??= host.resolve(specifier, from));
  const load = () => (loaded ??= instantiate(resolve()));
  return new Proxy({}, {
    get(_target, key) {
      const helper = resolve().aliases?.[String(key)];
      const ours = /** @type {Record<string, unknown>} */ (/** @type {unknown} */ (require("./sdk.js")));
      return helper && Object.hasOwn(ours, helper) ? ours[helper] : load()[key];
    },
    ownKeys: () => Object.keys(load()),
    getOwnPropertyDescriptor: (_target, key) => (key in load() ? { enumerable: true, configurable: true } : undefined),
  });
}

/** @param {string | {href: string}} location */
function createRequire(location) {
  const from = toPath(location);
  /** @param {string} specifier */
  const load = (specifier) =>
    options.lazy && /^\..*js$/.test(specifier) ? deferred(specifier, from) : instantiate(host.resolve(specifier, from));
  /** @param {string} specifier */
  const resolve = (specifier) => host.resolve(specifier, from).path ?? inert("require.resolve")();
  return Object.assign(load, { resolve, cache: {} });
}

module.exports = { createRequire, dirname, fileURL, options, toPath };
