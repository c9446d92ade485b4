// @ts-check
// Imports of openclaw/plugin-sdk. The entry helpers and what the host serves are ours. The installed package,
// which takes seconds to load, is brought in only for a file that names something else.
"use strict";
const { readFileSync } = require("node:fs");
const { join } = require("node:path");
const { pathToFileURL } = require("node:url");
const { definePluginEntry, defineToolPlugin, defineChannelPluginEntry, defineSetupPluginEntry } = require("../../js/entries.js");
const { declareAgentWorkspaceAccess, registerSessionDiscussionProvider, wrap } = require("./exports.js");
const { channelMembers } = require("./channel.js");
const { importedNames } = require("./typescript.js");
const { WorkerProviderError } = require("./workers.js");

const PREFIX = "openclaw/plugin-sdk/";
/** Where the modules that we make find their exports. */
const GLOBAL = Symbol.for("ockit.sdk");

const emptyPluginConfigSchema = () => ({
  jsonSchema: { type: "object", additionalProperties: false, properties: {} },
  safeParse(/** @type {unknown} */ data) {
    if (data === undefined || JSON.stringify(data) === "{}") return { success: true, data };
    return { success: false, error: { issues: [{ path: [], message: "config must be empty" }] } };
  },
});

/** The names that a file imports from specifier, unless it may use any. @param {string} specifier @param {string} [fileURL] */
function wantedNames(specifier, fileURL) {
  if (!fileURL?.startsWith("file:")) return undefined;
  const names = [];
  const parts = readFileSync(new URL(fileURL), "utf8").split(new RegExp(`["']${specifier}["']`));
  for (const before of parts.slice(0, -1)) {
    const [, typeOnly, list] = /^(?:import|export)\s*(type\s*)?\{([^}]*)\}\s*from\s*$/.exec(statementAtEnd(before)) ?? [];
    if (list === undefined) return undefined;
    if (!typeOnly) names.push(...importedNames(list).map(({ exported }) => exported));
  }
  return parts.length > 1 ? names : undefined;
}

/** @param {string} text */
const statementAtEnd = (text) => text.slice(Math.max(text.lastIndexOf("import"), text.lastIndexOf("export")));

class SDK {
  /** @type {Record<string, Record<string, unknown>>} our exports, by subpath */
  own = {
    "plugin-entry": { definePluginEntry, WorkerProviderError, emptyPluginConfigSchema },
    "agent-workspace-runtime": { declareAgentWorkspaceAccess },
    "session-discussion": { registerSessionDiscussionProvider },
    "tool-plugin": { defineToolPlugin },
    "channel-core": { defineChannelPluginEntry, defineSetupPluginEntry },
    core: { definePluginEntry, emptyPluginConfigSchema, defineChannelPluginEntry, defineSetupPluginEntry },
  };
  /** @type {Map<string, string>} by URL */
  #sources = new Map();

  /** @param {InstanceType<typeof import("./peer.js").Peer>} peer */
  constructor(peer) {
    this.installed = peer.setup.openclaw;
    for (const name of Object.keys(peer.setup.served)) {
      const [space, subpath, exported] = name.split(".");
      if (space === "sdk") (this.own[subpath] ??= {})[exported] = wrap(exported, peer.served(name));
    }
    for (const [subpath, members] of Object.entries(channelMembers(peer).sdk)) Object.assign((this.own[subpath] ??= {}), members);
    Object.assign(globalThis, { [GLOBAL]: this.own });
  }

  /** @type {import("node:module").ResolveHookSync} */
  resolve = (specifier, context, next) => {
    const subpath = specifier.slice(PREFIX.length);
    const own = specifier.startsWith(PREFIX) && Object.hasOwn(this.own, subpath) ? this.own[subpath] : undefined;
    const wanted = own && wantedNames(specifier, context.parentURL);
    const lacking = wanted?.filter((name) => !Object.hasOwn(own ?? {}, name));
    if (lacking?.length === 0) return this.#make(subpath);
    const real = this.#findReal(specifier, context, next);
    if (own && (real || !lacking)) return this.#make(subpath, real?.url);
    if (real) return real;
    throw new Error(`${lacking ? `${lacking.join(", ")} of ` : ""}${specifier} needs the openclaw package: install it beside the plugin, or put openclaw on PATH`);
  };

  /** @param {string} specifier @param {import("node:module").ResolveHookContext} context @param {Parameters<import("node:module").ResolveHookSync>[2]} next */
  #findReal(specifier, context, next) {
    try {
      return next(specifier, context);
    } catch (error) {
      if (!String(/** @type {NodeJS.ErrnoException} */ (error).code).endsWith("MODULE_NOT_FOUND")) throw error;
    }
    if (!this.installed) return undefined;
    const { exports } = require(join(this.installed, "package.json"));
    const target = exports[specifier.replace("openclaw", ".")];
    if (!target) throw new Error(`the openclaw package does not export ${specifier}`);
    return { url: pathToFileURL(join(this.installed, target.default ?? target)).href, shortCircuit: true };
  }

  /** Makes a module of our exports, laid over those at realURL. @param {string} subpath @param {string} [realURL] */
  #make(subpath, realURL) {
    const url = pathToFileURL(join(__dirname, realURL ? "sdk-whole" : "sdk-own", `${subpath}.mjs`)).href;
    const ours = `export const { ${Object.keys(this.own[subpath])} } = globalThis[Symbol.for("${GLOBAL.description}")]["${subpath}"];`;
    this.#sources.set(url, realURL ? `export * from ${JSON.stringify(realURL)}; ${ours}` : ours);
    return { url, format: "module", shortCircuit: true };
  }

  /** @param {string} url */
  source(url) {
    return this.#sources.get(url);
  }
}

module.exports = { SDK };
