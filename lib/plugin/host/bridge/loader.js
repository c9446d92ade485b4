// @ts-check
// Makes Node load a plugin as OpenClaw does: with TypeScript, loose specifiers, and the SDK at hand.
"use strict";
const { readFileSync, statSync } = require("node:fs");
const { registerHooks } = require("node:module");
const { fileURLToPath } = require("node:url");
const { overlay } = require("./exports.js");
const { SDK } = require("./sdk.js");
const { compile, isTypeScript } = require("./typescript.js");

const ENDINGS = [".ts", ".js", ".mts", ".mjs", ".cts", ".cjs", "/index.ts", "/index.js"];

/** Finds what a relative specifier means to a TypeScript compiler. @param {string} specifier @param {string} parentURL */
function guess(specifier, parentURL) {
  const candidates = [specifier.replace(/\.([cm]?)js$/, ".$1ts"), ...ENDINGS.map((ending) => specifier + ending)];
  return candidates.map((name) => new URL(name, parentURL)).find((url) => statSync(url, { throwIfNoEntry: false })?.isFile());
}

/** @param {InstanceType<typeof import("./peer.js").Peer>} peer @returns {Set<string>} gathers the plugin's own files as they load */
function installLoader(peer) {
  const sdk = new SDK(peer);
  const root = `${peer.setup.rootDir}/`;
  /** @type {Set<string>} */
  const files = new Set();
  registerHooks({
    resolve(specifier, context, next) {
      if (specifier === "openclaw" || specifier.startsWith("openclaw/")) return sdk.resolve(specifier, context, next);
      try {
        return next(specifier, context);
      } catch (error) {
        const url = specifier.startsWith(".") && context.parentURL?.startsWith("file:") && guess(specifier, context.parentURL);
        if (!url) throw error;
        return { url: url.href, shortCircuit: true };
      }
    },
    load(url, context, next) {
      const own = sdk.source(url);
      if (own) return { format: "module", source: own, shortCircuit: true };
      const path = url.startsWith("file:") ? fileURLToPath(url) : "";
      const below = path.startsWith(root) ? path.slice(root.length) : path;
      if (path && !below.includes("node_modules/") && !path.startsWith(__dirname)) files.add(path);
      if (isTypeScript(path)) return { ...compile(path), shortCircuit: true };
      if (path.endsWith(".json") && context.conditions?.includes?.("import") && !context.importAttributes?.type) {
        return { format: "module", source: `export default JSON.parse(${JSON.stringify(readFileSync(path, "utf8").trim())});`, shortCircuit: true };
      }
      return overlay(path, next(url, context), sdk.own);
    },
  });
  return files;
}

module.exports = { installLoader };
