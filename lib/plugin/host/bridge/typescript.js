// @ts-check
// TypeScript as plugins write it. Node removes the types, but asks more of the source than OpenClaw's loader does.
"use strict";
const { readFileSync } = require("node:fs");
const { stripTypeScriptTypes } = require("node:module");

const NAMED_IMPORTS = /^(\s*import\s+(?:[\w$]+\s*,\s*)?)\{([^}]*)\}(\s*from\s*["'][^"']+["'])/gm;
const COMMENTS = /\/\*[\s\S]*?\*\/|\/\/.*$/gm;
/** Those that start a line, and so are hardly inside a string. */
const COMMENT_LINES = /^\s*\/\*[\s\S]*?\*\/|^\s*\/\/.*$/gm;
/** What OpenClaw's loader gives a module although it is not CommonJS. */
const COMMONJS_NAMES = {
  __dirname: "import.meta.dirname",
  __filename: "import.meta.filename",
  require: 'process.getBuiltinModule("module").createRequire(import.meta.url)',
};

/** @param {string} path */
const isTypeScript = (path) => /\.[cm]?ts$/.test(path);

/** The names between the braces of an import, as exported and as known here. @param {string} list */
function importedNames(list) {
  const items = list.replace(COMMENTS, "").split(",").map((item) => item.trim().split(/\s+/));
  return items.filter((words) => words[0] && (words[0] !== "type" || words.length % 2 === 1)).map((words) => ({ exported: words[0], local: words[words.length - 1] }));
}

/** Drops the imports that only types used, since there is nothing to link them to. Lines keep their numbers. @param {string} code */
function withoutTypeImports(code) {
  const body = code.replace(NAMED_IMPORTS, "").replace(COMMENT_LINES, (text) => (text.includes("${") ? text : ""));
  const used = new Set(body.match(/[\p{ID_Continue}$]+/gu));
  return code.replace(NAMED_IMPORTS, (whole, head, list, tail) => {
    const kept = importedNames(list).filter(({ local }) => used.has(local));
    if (kept.length === 0 && head.trim() === "import") return whole.replace(/[^\n]/g, "");
    return `${head}{${kept.map(({ exported, local }) => `${exported} as ${local}`)}${list.replace(/[^\n]/g, "")}}${tail}`;
  });
}

/** @param {string} path */
function strip(path) {
  const source = readFileSync(path, "utf8").replace(/^\uFEFF/, "");
  try {
    return stripTypeScriptTypes(source);
  } catch (error) {
    const { code, message } = /** @type {NodeJS.ErrnoException} */ (error);
    if (code !== "ERR_UNSUPPORTED_TYPESCRIPT_SYNTAX") throw new SyntaxError(`${path}: ${message}`);
    return stripTypeScriptTypes(source, { mode: "transform" }); // for enums and the like; it moves the lines
  }
}

/** @param {string} path */
function compile(path) {
  const code = strip(path);
  if (!/^\s*(import|export)[\s{*"']/m.test(code)) return { format: "commonjs", source: code };
  const lacks = (/** @type {string} */ name) => code.includes(name) && !new RegExp(`(const|let|var|function)\\s+${name}\\b`).test(code);
  const prelude = Object.entries(COMMONJS_NAMES).filter(([name]) => lacks(name)).map(([name, value]) => `const ${name} = ${value};`);
  return { format: "module", source: prelude.join("") + withoutTypeImports(code).replace(/^#!.*/, "") };
}

module.exports = { compile, importedNames, isTypeScript };
