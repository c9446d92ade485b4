// @ts-check
// Exports of the SDK that act on the gateway's own state, which the installed package knows nothing of.
"use strict";
const { resolve } = require("node:path");

/** @type {{method: string, args: unknown[]}[] | undefined} what is registered through an import, until register returns */
let imported = [];

/** @param {unknown} provider */
function registerSessionDiscussionProvider(provider) {
  if (!imported) throw new Error("registerSessionDiscussionProvider must be called before register returns");
  imported.push({ method: "registerSessionDiscussionProvider", args: [provider] });
}

/** @type {Set<string>} */
const declaredWorkspaces = new Set();

/** A service may declare again what register has. @param {string} workspaceDir */
function declareAgentWorkspaceAccess(workspaceDir) {
  const folder = resolve(workspaceDir);
  if (declaredWorkspaces.has(folder)) return;
  if (!imported) throw new Error("declareAgentWorkspaceAccess must be called before register returns");
  declaredWorkspaces.add(folder);
  imported.push({ method: "registerAgentWorkspaceAccess", args: [folder] });
}

function takeImported() {
  const taken = imported ?? [];
  imported = undefined;
  return taken;
}

/** @type {Record<string, (remote: any) => Function>} the exports that are more than a call of the host */
const WRAPPERS = {
  runDetachedWebhookWork: (hold) => (/** @type {() => unknown} */ run) => {
    const work = Promise.resolve().then(run);
    hold(() => Promise.allSettled([work]).then(() => {}));
    return work;
  },
  // The host has the configuration already, and keeps a manager's functions as long as this process.
  listActiveMemoryPublicArtifacts: (list) => () => list(),
  getActiveMemorySearchManager(get) {
    const managers = new Map();
    return async (/** @type {{agentId: string}} */ { agentId }) => {
      if (!managers.has(agentId)) managers.set(agentId, await get({ agentId }));
      return managers.get(agentId);
    };
  },
};

/** @param {string} name @param {Function | undefined} remote */
const wrap = (name, remote) => WRAPPERS[name]?.(remote) ?? remote;

/** @type {Record<string, string>} the subpath that exports the functions of a file in openclaw/dist */
const SUBPATHS = {
  "http-registry": "webhook-ingress",
  lifecycle: "channel-turn",
  "memory-host-search": "memory-host-search",
  "memory-state": "memory-host-core",
  "session-discussion-registry": "session-discussion",
  "webhook-request-guards": "webhook-request-guards",
};

/**
 * Puts our exports in the place of the package's own functions. Bundled plugins import those directly, and so
 * does the rest of the SDK.
 * @param {string} path @param {import("node:module").LoadFnOutput} loaded @param {Record<string, object>} own our exports, by subpath
 */
function overlay(path, loaded, own) {
  const [, file = ""] = /\/dist\/([a-z-]+)-[\w-]{8}\.m?js$/.exec(path) ?? [];
  if (!Object.hasOwn(SUBPATHS, file) || loaded.format !== "module") return loaded;
  const subpath = SUBPATHS[file];
  const source = String(loaded.source);
  const names = Object.keys(own[subpath] ?? {}).filter((name) => new RegExp(`^(async )?function ${name}\\(`, "m").test(source));
  return { ...loaded, source: `${source}\n;({ ${names} } = globalThis[Symbol.for("ockit.sdk")]["${subpath}"] ?? {});` };
}

module.exports = { declareAgentWorkspaceAccess, overlay, registerSessionDiscussionProvider, takeImported, wrap };
