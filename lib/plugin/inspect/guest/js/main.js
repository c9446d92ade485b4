// @ts-check
// Loads one plugin and runs its register. Go calls start, lets promises settle, and calls finish.
"use strict";
const host = require("./host.js");
const { SCHEMA, inert, isInert, isOpen, watch } = require("./inert.js");
const { createRequire, options } = require("./modules.js");
const { hiddenByLists, leadsTo } = require("./gaps.js");
const { HOME } = require("./globals.js");
require("./sdk.js"); // nearly every plugin needs it, so it belongs in the image that each starts from
const { Recorder } = require("../../../js/recorder.js");

const MAX_RECORDS = 5000;
const MAX_ATTEMPTS = 8;
const { stringify } = JSON;

/** @type {{kind: string, phase: string, after: number, site: unknown, name?: string, message?: string, suspect?: string}[]} */
const stops = [];
/** @type {import("./gaps.js").Gap[]} */
const gaps = [];
/** @type {Set<string>} */
const inertCalls = new Set();
/** @type {InstanceType<typeof Recorder> | undefined} */
let recorder;
/** @type {(() => void) | undefined} what is left to do once promises have settled */
let afterwards;

const here = () => host.locate(new Error().stack ?? "");

/** @param {any} job */
function createRuntime(job) {
  if (job.mode === "cli-metadata") {
    const message = `Plugin "${job.id}" runtime is intentionally unavailable during "cli-metadata" registration.`;
    return new Proxy({}, { get: () => { throw new Error(message); } });
  }
  const stores = job.trusted ? [] : ["openBlobStore", "openKeyedStore", "openSyncKeyedStore", "openChannelIngressQueue", "openChannelIngressDrain"];
  const refuse = (/** @type {string} */ store) => () => {
    watch.suspect = "";
    throw Object.assign(new Error(`${store} is only available for trusted plugins in this release.`), { name: "PluginTrustRefusalError" });
  };
  return inert("api.runtime", {
    version: job.release,
    config: inert("api.runtime.config", { current: () => job.config }),
    state: inert("api.runtime.state", { resolveStateDir: () => `${HOME}/.openclaw`, ...Object.fromEntries(stores.map((store) => [store, refuse(store)])) }),
  });
}

/** @param {any} job */
function createFields(job) {
  const { id, name, version, description, pluginConfig = {} } = job;
  job.config ??= { agents: { entries: { main: {} }, defaults: {} }, plugins: { entries: { [id]: { enabled: true, config: pluginConfig } } } };
  const quiet = () => {};
  return {
    id, name, version, description, pluginConfig,
    source: job.entry, runtimeSource: job.entry, rootDir: job.root, registrationMode: job.mode, config: job.config,
    runtime: createRuntime(job),
    logger: { debug: quiet, info: quiet, warn: quiet, error: quiet },
    lifecycle: { signal: inert("api.lifecycle.signal", { aborted: false }), onDispose: () => quiet },
    resolvePath: (/** @type {string} */ path) => require("./path.js").resolve(job.root, String(path).trim().replace(/^~/, HOME)),
  };
}

/** @param {string} phase @param {any} error */
function threw(phase, error) {
  const { suspect } = watch;
  const { name, message, stack } = error instanceof Error ? error : { name: "", message: String(error), stack: "" };
  const after = recorder?.records.length ?? 0;
  return { kind: "threw", phase, after, site: host.locate(stack ?? ""), name: String(name), message: String(message), suspect };
}

/** @param {any} job @param {string[]} pretended methods to add to api @param {(name: string) => void} onMissing */
function createRecorder(job, pretended, onMissing) {
  /** @type {InstanceType<typeof Recorder>} */
  const made = new Recorder({
    fields: { ...createFields(job), ...Object.fromEntries(pretended.map((name) => [name, () => {}])) },
    methods: job.methods,
    isUnknown: isInert, isOpen, unknown: inert, onMissing,
    site() {
      if (made.records.length >= MAX_RECORDS) throw new RangeError(`more than ${MAX_RECORDS} calls of api`);
      return here();
    },
  });
  return made;
}

/** Runs register only to see which calls it makes. @param {any} job @param {unknown} exported */
function rehearse(job, exported) {
  const rehearsal = createRecorder(job, [], () => {});
  watch.onCall = () => {};
  try {
    rehearsal.run(exported);
  } catch {
    // The calls up to here are all that it can tell.
  }
  return rehearsal.records;
}

/**
 * Looks for what inert values have kept a register that ended well from doing.
 * @param {any} job @param {unknown} exported @param {import("./gaps.js").Call[]} records @param {typeof watch} watched as register left it
 */
function seekGaps(job, exported, records, { listed, suspect }) {
  const unconfigured = Object.keys(job.pluginConfig ?? {}).length === 0;
  /** What a schema makes of no settings is no settings. @param {string} label */
  const mayHide = (label) => label !== "" && !(unconfigured && label.startsWith(SCHEMA));
  if (mayHide(listed)) gaps.push(...hiddenByLists(listed, records, () => rehearse(job, exported)));
  // In any other mode it is usual to register nothing.
  if (mayHide(suspect) && job.mode === "full" && records.length + gaps.length === 0) {
    gaps.push({ cause: `register does nothing after a use of ${suspect}`, site: whereIs(recorder?.register, job) });
  }
}

/**
 * Runs register once. If that calls a method which api lacks, the result is its name.
 * @param {any} job @param {unknown} exported @param {string[]} pretended methods to add to api
 */
function attempt(job, exported, pretended) {
  /** @type {{name: string, site: ReturnType<typeof here>} | undefined} */
  let missing;
  const { api, records } = (recorder = createRecorder(job, pretended, (name) => void (missing = { name, site: here() })));
  const leadsToAPI = leadsTo(api, job.methods);
  watch.onCall = (label, args) => {
    if (inertCalls.size < 100 && !label.includes("()")) inertCalls.add(label);
    if (args.some(leadsToAPI)) gaps.push({ cause: `api is handed to ${label}`, site: here() });
  };
  watch.suspect = watch.listed = "";
  try {
    const kind = recorder.run(exported);
    if (kind === "done") afterwards = seekGaps.bind(null, job, exported, records, { ...watch });
    else stops.push({ kind, phase: "register", after: records.length, site: whereIs(recorder.register, job) });
  } catch (error) {
    const stop = threw("register", error);
    // The engine does not say what was not a function. A call may start on the line after its receiver.
    const near = missing?.site.file === stop.site.file && [0, 1].includes(Number(stop.site.line) - Number(missing.site.line));
    const lacks = near && stop.message === "not a function" ? missing?.name : undefined;
    stops.push(lacks ? { ...stop, kind: "lacks", name: lacks } : stop);
    return lacks;
  }
}

/** Finds where a function is written, or else the entry. @param {any} fn @param {any} job */
function whereIs(fn, job) {
  return fn?.lineNumber ? host.locate(`${fn.fileName}:${fn.lineNumber}:${fn.columnNumber}`) : { file: job.entry, line: 1 };
}

/** @param {any} job */
function start(job) {
  options.lazy = job.bundled;
  let exported;
  try {
    exported = createRequire(job.entry)(job.entry);
  } catch (error) {
    stops.push(threw("load", error));
    return;
  }
  // With each missing method pretended in turn, one report has all that register goes on to do.
  const pretended = [];
  for (let lacks; pretended.length < MAX_ATTEMPTS && (lacks = attempt(job, exported, pretended)); ) pretended.push(lacks);
}

function finish() {
  const records = recorder?.records.slice(); // a rehearsal may add to them, through an api that the plugin has kept
  afterwards?.();
  return stringify({ definition: recorder?.definition, records, stops, gaps, inertCalls: [...inertCalls] });
}

module.exports = { start, finish };
