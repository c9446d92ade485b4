// @ts-check
// Synchronous reads of the plugin's own package. No other file exists, but for those that it writes: they stay in memory.
"use strict";
const host = require("./host.js");
const { inert, isInert, touch } = require("./inert.js");
const { dirname, toPath } = require("./modules.js");

/** @type {Map<string, import("./host.js").Answer>} */
const written = new Map();

/** @param {string} location @returns {string} */
const absolute = (location) => require("./path.js").resolve(toPath(location));

/** @param {"read" | "stat" | "list"} question @param {string} location */
function ask(question, location) {
  const path = absolute(location);
  const answer = written.get(path) ?? host[question](path);
  if (answer.error && answer.error !== "missing") touch("a file outside the package");
  return answer;
}

/** Keeps a file, or a folder if there is no data, and the folders above it. @param {string} path @param {string} [data] base64 */
function keep(path, data) {
  if (data === undefined && (written.has(path) || !host.stat(path).error)) return;
  if (!written.has(path) && path !== "/") {
    keep(dirname(path));
    written.get(dirname(path))?.names?.push(path.slice(path.lastIndexOf("/") + 1));
  }
  written.set(path, data === undefined ? { path, isDir: true, names: [] } : { path, data });
}

/** @param {"read" | "stat" | "list"} question @param {string} location */
function need(question, location) {
  const answer = ask(question, location);
  if (answer.error) throw Object.assign(new Error(`ENOENT: no such file or directory, '${location}'`), { code: "ENOENT" });
  return answer;
}

/** @param {string} path @param {{throwIfNoEntry?: boolean}} [options] */
function statSync(path, options) {
  const { error, isDir = false } = (options?.throwIfNoEntry === false ? ask : need)("stat", path);
  return error ? undefined : inert("fs.Stats", { isDirectory: () => isDir, isFile: () => !isDir, isSymbolicLink: () => false });
}

/** @param {string} path */
const realpathSync = (path) => need("stat", path).path;

module.exports = {
  statSync,
  lstatSync: statSync,
  realpathSync: Object.assign(realpathSync, { native: realpathSync }),
  existsSync: (/** @type {string} */ path) => !ask("stat", path).error,
  accessSync: (/** @type {string} */ path) => void need("stat", path),
  /** @param {string} path */
  mkdirSync(path) {
    keep(absolute(path));
    return inert("fs.mkdirSync")();
  },
  /** @param {string} path @param {string | Uint8Array} data */
  writeFileSync(path, data) {
    if (!isInert(data)) keep(absolute(path), require("./buffer.js").Buffer.from(data).toString("base64"));
    inert("fs.writeFileSync")();
  },
  /** @param {string} path @param {any} [options] */
  readFileSync(path, options) {
    const data = require("./buffer.js").Buffer.from(need("read", path).data ?? "", "base64");
    const encoding = typeof options === "string" ? options : options?.encoding;
    return encoding ? data.toString(encoding) : data;
  },
  /** @param {string} path @param {{withFileTypes?: boolean}} [options] */
  readdirSync(path, options) {
    const names = need("list", path).names ?? [];
    return options?.withFileTypes ? names.map((name) => Object.assign(statSync(`${toPath(path)}/${name}`), { name })) : names;
  },
};
