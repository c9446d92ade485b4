// @ts-check
// The part of the SDK that decides what an entry registers. No handler runs here, so none is wrapped.
"use strict";
const { SCHEMA, inert } = require("./inert.js");
const { createRequire } = require("./modules.js");
const { definePluginEntry, defineToolPlugin, defineChannelPluginEntry, defineSetupPluginEntry, entryOf, channelEntry } = require("../../../js/entries.js");

/** @typedef {Record<string, any>} Options */

const handler = () => {};
const someSchema = () => inert(SCHEMA);

/** @param {string} importMetaUrl @param {Options} reference */
function loadBundledEntryExportSync(importMetaUrl, { specifier, exportName }) {
  const module = createRequire(importMetaUrl)(specifier);
  const value = exportName ? (module[exportName] ?? module.default?.[exportName]) : (module.default ?? module);
  if (value === undefined) throw new Error(`missing export "${exportName}" from bundled entry module ${specifier}`);
  return value;
}

/** @param {Options} options */
const bundledParts = ({ importMetaUrl, plugin, runtime }) => ({
  loadPlugin: () => loadBundledEntryExportSync(importMetaUrl, plugin),
  setChannelRuntime: (/** @type {unknown} */ value) => runtime && loadBundledEntryExportSync(importMetaUrl, runtime)(value),
});

/** @param {Options} options */
function defineBundledChannelEntry(options) {
  const { loadPlugin, setChannelRuntime } = bundledParts(options);
  return { ...channelEntry(options, loadPlugin, setChannelRuntime), kind: "bundled-channel-entry", loadChannelPlugin: loadPlugin };
}

/** @param {Options} options */
function defineBundledChannelSetupEntry(options) {
  const { loadPlugin, setChannelRuntime } = bundledParts(options);
  return { loadSetupPlugin: loadPlugin, setChannelRuntime, registerSetupRuntime: options.registerSetupRuntime };
}

/** @param {Options} options */
const defineSingleProviderPluginEntry = (options) =>
  entryOf(options, (api) => {
    const provider = typeof options.provider === "function" ? options.provider(api) : options.provider;
    if (provider) {
      const id = provider.id ?? options.id;
      api.registerProvider({ id, label: provider.label });
      api.registerModelCatalogProvider({ provider: id, kinds: ["text"] });
    }
    options.register?.(api);
  });

/** @param {Options} options */
const defineSelfHostedOpenAICompatibleProvider = ({ id, label }) =>
  entryOf({ id, name: `${label} Provider` }, (api) => api.registerProvider({ id, label }));

/** @param {Options} options */
function defineFeaturePlugin({ contract, name, description, setup, commands }) {
  return entryOf({ id: contract.pluginId, name, description }, (api) => {
    if (Object.keys(contract.events).length > 0) api.registerService({ id: `${contract.pluginId}:feature-events` });
    const handlers = setup(api, inert("the feature's events"));
    for (const id of Object.keys(contract.operations).sort()) {
      const { tool, description } = contract.operations[id];
      if (typeof handlers[id] !== "function") throw new Error(`Feature operation ${id} is missing its handler`);
      api.session.controls.registerSessionAction({ id, description, handler });
      if (tool) api.registerTool(handler, { name: tool.name, optional: tool.optional });
      if (commands?.[id]) api.registerCommand({ name: commands[id].name, description: commands[id].description ?? description, handler });
    }
  });
}

/** @param {Options} options */
function createChannelPluginBase(options) {
  // OpenClaw adds what it knows of the channel to meta.
  return { ...options, meta: { ...inert("a channel's meta"), ...options.meta, id: options.id } };
}

module.exports = {
  definePluginEntry, defineToolPlugin, defineChannelPluginEntry, defineSetupPluginEntry, defineBundledChannelEntry, defineBundledChannelSetupEntry,
  defineSingleProviderPluginEntry, defineSelfHostedOpenAICompatibleProvider, defineFeaturePlugin,
  loadBundledEntryExportSync, createChannelPluginBase,
  defineChannelSetupContract: () => inert("a setup contract"), // OpenClaw's checks its flags with a package that is inert here
  getChatChannelMeta: () => inert("a channel's meta"),
  defineFeatureContract: (/** @type {unknown} */ contract) => contract,
  createChatChannelPlugin: (/** @type {Options} */ { base, ...parts }) => ({ ...base, capabilities: base.capabilities ?? { chatTypes: ["direct"] }, ...parts }),
  emptyPluginConfigSchema: someSchema, buildPluginConfigSchema: someSchema, buildJsonPluginConfigSchema: someSchema, buildChannelConfigSchema: someSchema,
};
