// @ts-check
// Runs one OpenClaw plugin for oc-gateway, as a process that speaks the plugin protocol.
"use strict";
const { enableCompileCache, flushCompileCache, registerHooks } = require("node:module");
const { join } = require("node:path");
const { pathToFileURL } = require("node:url");
const { Recorder } = require("../../js/recorder.js");
const { complete, createFields, dispose, logger } = require("./api.js");
const { takeImported } = require("./exports.js");
const { Group, opaque } = require("./handles.js");
const { installLoader } = require("./loader.js");
const { Peer } = require("./peer.js");

/** @param {InstanceType<typeof Peer>} peer */
async function register(peer) {
  if (!registerHooks) throw new Error(`a JavaScript plugin needs Node 22.15 or newer, and this is ${process.version}`);
  enableCompileCache(join(__dirname, "../../compiled"));
  const files = installLoader(peer);
  const exported = await import(pathToFileURL(peer.setup.source).href);
  const group = new Group();
  const recorder = new Recorder({
    fields: createFields(peer),
    methods: peer.setup.methods,
    keep: (value) => group.encode(value),
    performer: (method) => peer.served(method) ?? (/^(register|on)/.test(method) ? undefined : complete(`api.${method}`)),
    unknown: complete,
    site: () => undefined,
    isUnknown: () => false,
    isOpen: () => false,
    onMissing() {},
  });
  opaque.add(recorder.api);
  const ending = recorder.run(exported);
  if (ending === "missing") throw new Error("plugin export missing register/activate");
  if (ending === "async") throw new Error("plugin register must be synchronous");
  setImmediate(flushCompileCache);
  const imported = takeImported().map(({ method, args }) => ({ method, args: args.map((arg) => group.encode(arg)) }));
  return { definition: recorder.definition, registrations: [...recorder.records, ...imported].map(({ method, args }) => ({ method, args })), files: [...files] };
}

// A promise that a plugin forgot is no reason to fail its other calls.
process.on("unhandledRejection", (reason) => logger.error("unhandled rejection:", reason));

new Peer(register, () => dispose().then(() => process.exit()));
