// @ts-check
// The members of api that are not registrations.
"use strict";
const { homedir } = require("node:os");
const { resolve } = require("node:path");
const { format } = require("node:util");
const { channelMembers } = require("./channel.js");
const { opaque } = require("./handles.js");

/** @typedef {InstanceType<typeof import("./peer.js").Peer>} Peer */

/** @param {string} level */
const printer = (level) => (/** @type {unknown[]} */ ...args) => void process.stderr.write(`${level}${format(...args)}\n`);
const logger = { debug: process.env.OCKIT_PLUGIN_DEBUG ? printer("debug: ") : () => {}, info: printer(""), warn: printer("warning: "), error: printer("error: ") };

const ending = new AbortController();
/** @type {Set<() => unknown>} */
const disposers = new Set();

/** Runs what the plugin wants done before its process ends. */
async function dispose() {
  ending.abort();
  await Promise.allSettled([...disposers].map(async (disposer) => disposer()));
}

/** What JavaScript itself looks for on any object. */
const PROBES = new Set(["then", "toJSON", "constructor", "inspect"]);

/**
 * Returns members, with a stand-in for any that it lacks. That throws its own name when it is called.
 * @param {string} path @param {any} members @returns {any}
 */
function complete(path, members = () => {}) {
  const proxy = new Proxy(members, {
    get: (target, key) => (typeof key === "symbol" || key in target || PROBES.has(key) ? target[key] : complete(`${path}.${key}`)),
    apply() {
      throw new Error(`${path} is not available in oc-gateway`);
    },
  });
  opaque.add(proxy);
  return proxy;
}

/** @param {Peer} peer */
function createRuntime(peer) {
  const { config, stateDir, hostVersion, served } = peer.setup;
  /** @type {Record<string, unknown>} */
  const members = {
    version: hostVersion,
    "config.current": () => config,
    "config.loadConfig": () => config,
    "state.resolveStateDir": () => stateDir,
    "logging.shouldLogVerbose": () => Boolean(process.env.OCKIT_PLUGIN_DEBUG),
    "logging.getChildLogger": () => logger,
  };
  for (const name of Object.keys(served)) {
    if (name.startsWith("runtime.")) members[name.slice("runtime.".length)] = peer.served(name);
  }
  Object.assign(members, channelMembers(peer).runtime);
  const runtime = complete("api.runtime", {});
  for (const [name, member] of Object.entries(members)) {
    const keys = name.split(".");
    let parent = runtime;
    for (const [i, key] of keys.slice(0, -1).entries()) {
      if (!Object.hasOwn(parent, key)) parent[key] = complete(["api.runtime", ...keys.slice(0, i + 1)].join("."), {});
      parent = parent[key];
    }
    parent[keys[keys.length - 1]] = member;
  }
  return runtime;
}

/** @param {Peer} peer */
function createFields(peer) {
  const { id, name, version, description, source, rootDir, registrationMode, config, pluginConfig } = peer.setup;
  return {
    id, name, version, description, source, rootDir, registrationMode, config, pluginConfig, logger,
    runtimeSource: source,
    runtime: createRuntime(peer),
    resolvePath: (/** @type {string} */ path) => resolve(rootDir, path.trim().replace(/^~(?=\/|$)/, homedir())),
    lifecycle: {
      signal: ending.signal,
      onDispose(/** @type {() => unknown} */ disposer) {
        disposers.add(disposer);
        return () => void disposers.delete(disposer);
      },
    },
  };
}

module.exports = { complete, createFields, createRuntime, dispose, logger };
