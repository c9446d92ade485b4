// @ts-check
// node:path, for POSIX.
"use strict";
const { HOME } = require("./globals.js");

/** @param {string} path */
const isAbsolute = (path) => String(path).startsWith("/");

/** @param {string} path */
function normalize(path) {
  path = String(path);
  /** @type {string[]} */
  const kept = [];
  for (const name of path.split("/")) {
    if (name === ".." && kept.length > 0 && kept.at(-1) !== "..") kept.pop();
    else if (name !== "" && name !== "." && !(name === ".." && isAbsolute(path))) kept.push(name);
  }
  return (isAbsolute(path) ? "/" : "") + kept.join("/") + (kept.length > 0 && path.endsWith("/") ? "/" : "") || ".";
}

/** @param {string} path */
const trimEnd = (path) => String(path).replace(/(?<=.)\/+$/, "");

/** @param {string[]} paths */
const join = (...paths) => normalize(paths.filter((path) => path !== "").join("/"));

/** @param {string[]} paths */
const resolve = (...paths) => trimEnd(paths.reduce((base, path) => (isAbsolute(path) ? normalize(path) : join(base, path)), HOME));

/** @param {string} path */
const dirname = (path) => trimEnd(trimEnd(path).replace(/[^/]*$/, "")) || ".";

/** @param {string} path */
function basename(path, suffix = "") {
  const name = trimEnd(path).replace(/.*\//s, "");
  return suffix && name !== suffix && name.endsWith(suffix) ? name.slice(0, -suffix.length) : name;
}

/** @param {string} path */
const extname = (path) => /(?<=[^.].*|..)\.[^.]*$/.exec(basename(path))?.[0] ?? "";

/** @param {string} from @param {string} to */
function relative(from, to) {
  const [up, down] = [from, to].map((path) => resolve(path).split("/").filter(Boolean));
  while (up.length > 0 && up[0] === down[0]) up.shift(), down.shift();
  return [...up.map(() => ".."), ...down].join("/");
}

/** @param {string} path */
const parse = (path) => ({
  root: isAbsolute(path) ? "/" : "", dir: String(path).includes("/") ? dirname(path) : "",
  base: basename(path), ext: extname(path), name: basename(path, extname(path)),
});

module.exports = { sep: "/", delimiter: ":", isAbsolute, normalize, join, resolve, dirname, basename, extname, relative, parse };
