// @ts-check
// The api that a plugin registers with. It judges nothing: each call becomes a plain record, for the
// rules in Go. It uses only the language, so that any engine can run it.
"use strict";

/**
 * @typedef {{type?: string, text?: string, number?: number, items?: Value[], fields?: Record<string, Value>, open?: boolean}} Value
 * @typedef {{method: string, args: Value[], site: unknown, flat: boolean, late: boolean}} Call
 *
 * @typedef {object} Host
 * @property {Record<string, any>} fields the members of api that are not methods
 * @property {string[]} methods
 * @property {() => unknown} site where the plugin's code is now
 * @property {(value: unknown) => boolean} isUnknown whether a value only stands in for the real one
 * @property {(object: object) => boolean} isOpen whether an object may lack some of its real fields
 * @property {(name: string) => void} onMissing the plugin has looked for a member that api lacks
 * @property {(what: string) => any} unknown makes a value that stands in for something
 * @property {(value: unknown) => any} [keep] what a record holds of a value, if not a Value
 * @property {(method: string) => Function | undefined} [performer] what a method does beside being recorded
 */

const MAX_DEPTH = 4; // the deepest that a rule looks: a command's agentPromptGuidance[i].surfaces[j]
const DEEP_FIELDS = new Set([
  "plugin", "meta", "config", "capabilities", "chatTypes", "names", "commands", "descriptors", "parentPath", "runtimes",
  "entry", "hook", "agentTool", "agentPromptGuidance", "surfaces", "requiredScopes", "nativeNames", "kind",
]);
const GROUPS = {
  "session.state": ["registerSessionExtension"],
  "session.workflow": ["enqueueNextTurnInjection", "registerSessionSchedulerJob", "sendSessionAttachment", "scheduleSessionTurn", "unscheduleSessionTurnsByTag"],
  "session.controls": ["registerSessionAction", "registerControlUiDescriptor"],
  "agent.events": ["registerAgentEventSubscription", "emitAgentEvent"],
  runContext: ["setRunContext", "getRunContext", "clearRunContext"],
  lifecycle: ["registerRuntimeLifecycle"],
};
const ASYNC_METHODS = ["enqueueNextTurnInjection", "sendSessionAttachment", "scheduleSessionTurn", "unscheduleSessionTurnsByTag"];
const FACTORY_METHODS = ["registerSpeechProvider", "registerRealtimeTranscriptionProvider", "registerRealtimeVoiceProvider"];

/** @param {Host} host @param {any} value @param {number} depth @returns {Value} */
function describe(host, value, depth = MAX_DEPTH) {
  if (value === undefined || value === null) return {};
  if (host.isUnknown(value)) return { type: "unknown" };
  const type = typeof value;
  if (type === "string") return { type, text: value };
  if (type === "boolean" || type === "number") return { type, number: Number.isFinite(+value) ? +value : 0 };
  if (type !== "object") return { type };
  if (depth === 0) return { type, open: true };
  if (Array.isArray(value)) return { type: "array", items: Array.from(value, (item) => describe(host, item, depth - 1)) };
  /** @type {Record<string, Value>} */
  const fields = Object.create(null);
  for (let from = value; from && from !== Object.prototype; from = Object.getPrototypeOf(from)) {
    for (const key of Object.getOwnPropertyNames(from)) {
      // A getter is how a plugin puts off loading something, so only those that name it are run.
      const deferred = Object.getOwnPropertyDescriptor(from, key)?.get && key !== "id" && key !== "name";
      fields[key] ??= deferred ? { type: "unknown" } : describe(host, value[key], DEEP_FIELDS.has(key) ? depth - 1 : 0);
    }
  }
  return { type, fields, open: host.isOpen(value) };
}

/** Finds the definition, or the bare register function, among a module's exports. @param {Host} host @param {any} exported */
function findEntry(host, exported) {
  let innermost = exported;
  for (let i = 0; i < 12 && typeof innermost === "object" && innermost && "default" in innermost; i++) innermost = innermost.default;
  const candidates = [innermost, exported];
  for (let i = 0; i < candidates.length && i < 12; i++) {
    const candidate = candidates[i];
    if (host.isUnknown(candidate)) return candidate;
    if (typeof candidate === "function") return { register: candidate };
    if (typeof candidate?.register === "function") return candidate;
    if (candidate) candidates.push(candidate.default, candidate.module);
  }
  return innermost ?? {};
}

/** Turns a channel's setup entry into a definition. @param {any} entry */
function fromSetupEntry(entry) {
  if (!entry.plugin && !entry.loadSetupPlugin) return entry;
  return {
    /** @param {any} api */
    register(api) {
      const plugin = entry.plugin ?? entry.loadSetupPlugin();
      entry.setChannelRuntime?.(api.runtime);
      if (api.registrationMode === "setup-runtime") entry.registerSetupRuntime?.(api);
      api.registerChannel({ plugin });
    },
  };
}

class Recorder {
  /** @type {Call[]} */
  records = [];
  /** @type {Value} */
  definition = {};
  /** @type {unknown} */
  register;
  closed = false;

  /** @param {Host} host */
  constructor(host) {
    this.host = host;
    this.keep = host.keep ?? ((/** @type {unknown} */ value) => describe(host, value));
    /** @type {Record<string, any>} */
    const api = { ...host.fields };
    for (const method of host.methods) api[method] = this.#method(method, true);
    for (const [path, methods] of Object.entries(GROUPS)) {
      for (const method of methods.filter((name) => name in api)) {
        path.split(".").reduce((parent, key) => (parent[key] ??= {}), api)[method] = this.#method(method, false);
      }
    }
    this.api = new Proxy(api, {
      get(target, key) {
        if (typeof key === "string" && !(key in target)) host.onMissing(key);
        return Reflect.get(target, key);
      },
    });
  }

  /** @param {string} method @param {boolean} flat */
  #method(method, flat) {
    return (/** @type {any[]} */ ...args) => {
      const { host } = this;
      if (FACTORY_METHODS.includes(method) && typeof args[0] === "function") args[0] = args[0](host.unknown("the provider's context"));
      const perform = host.performer?.(method);
      // A plugin that goes on running would fill the records with its late calls.
      if (!this.closed || !host.performer) this.records.push({ method, args: args.map((arg) => this.keep(arg)), site: host.site(), flat, late: this.closed });
      if (perform) return perform(...args);
      return ASYNC_METHODS.includes(method) ? Promise.resolve({}) : undefined;
    };
  }

  /** Runs a module's register, which may throw. @param {unknown} exported @returns {"done" | "unknown" | "missing" | "async"} */
  run(exported) {
    const { host, api } = this;
    const mode = api.registrationMode;
    let entry = findEntry(host, exported);
    if (host.isUnknown(entry) || host.isUnknown(entry.register) || (!entry.register && host.isOpen(entry))) return "unknown";
    if (mode.startsWith("setup-")) entry = fromSetupEntry(entry);
    const { id, name, description, version, kind, register } = entry;
    this.register = register;
    this.definition = this.keep({ id, name, description, version, kind });
    if (typeof register !== "function") return "missing";
    Object.assign(api, { name: name ?? api.name, description: description ?? api.description, version: version ?? api.version });
    for (const command of entry.nodeHostCommands ?? []) api.registerNodeHostCommand(command);
    if (mode === "full") {
      if (entry.reload) api.registerReload(entry.reload);
      for (const collector of entry.securityAuditCollectors ?? []) api.registerSecurityAuditCollector(collector);
    }
    try {
      const result = register.call(entry, api);
      return !host.isUnknown(result) && typeof result?.then === "function" ? "async" : "done";
    } finally {
      this.closed = true;
    }
  }
}

module.exports = { Recorder };
