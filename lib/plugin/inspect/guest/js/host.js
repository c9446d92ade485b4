// @ts-check
// The functions that Go provides. This file only gives their types: the engine has the real module.

/**
 * @typedef {{file: string, line?: number}} Site
 * @typedef {{error?: "missing" | "outside" | "too large", path: string, isDir?: boolean, data?: string, names?: string[]}} Answer
 * @typedef {{path?: string, format?: "module" | "commonjs", aliases?: Record<string, string>, stars?: string[], name: string, exports?: string[], error?: string}} Resolution
 *
 * @typedef {object} Natives
 * @property {(specifier: string, from: string) => Resolution} resolve
 * @property {(path: string) => Function} compile
 * @property {(path: string, index: number) => string} body
 * @property {(stack: string) => Site} locate
 * @property {(path: string) => Answer} read the data is base64
 * @property {(path: string) => Answer} stat
 * @property {(path: string) => Answer} list
 */

module.exports = /** @type {Natives} */ ({});
