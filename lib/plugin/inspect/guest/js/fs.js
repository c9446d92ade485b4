// @ts-check
// Synchronous reads of the plugin's own package. No other file exists, and a write is inert.
"use strict";
const host = require("./host.js");
const { inert, touch } = require("./inert.js");
const { toPath } = require("./modules.js");

/** @param {"read" | "stat" | "list"} question @param {string} location */
function ask(question, location) {
  const answer = host[question](require("./path.js").resolve(toPath(location)));
  if (answer.error && answer.error !== "missing") touch("a file outside the package");
  return answer;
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
