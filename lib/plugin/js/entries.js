// @ts-check
// The SDK's entry helpers, which decide what a plugin registers. Like the recorder they use only the language.
"use strict";

/** @typedef {Record<string, any>} Options */

/** The host checks a configuration against the manifest, so configSchema only passes through. @param {Options} entry */
const definePluginEntry = ({ id, name, description, kind, configSchema, reload, nodeHostCommands, securityAuditCollectors, register }) =>
  ({ id, name, description, kind, configSchema, reload, nodeHostCommands, securityAuditCollectors, register });

/** An entry with the names in options. @param {Options} options @param {(api: any) => void} register */
const entryOf = ({ id, name, description, kind, configSchema }, register) => definePluginEntry({ id, name, description, kind, configSchema, register });

/** @param {unknown} details */
const toolResult = (details) => ({ content: [{ type: "text", text: typeof details === "string" ? details : JSON.stringify(details, null, 2) }], details });

/** @param {any} api @param {Options} tool */
function registerDefinedTool(api, { name, label = name, description, parameters, outputSchema, optional, execute, factory }) {
  const config = api.pluginConfig ?? {};
  if (factory) return api.registerTool((/** @type {unknown} */ toolContext) => factory({ api, config, toolContext }), { name, optional });
  if (!execute) throw new Error(`tool plugin tool ${name} must define execute or factory`);
  /** @param {string} toolCallId @param {unknown} params @param {unknown} signal @param {unknown} onUpdate */
  const run = async (toolCallId, params, signal, onUpdate) => toolResult(await execute(params, config, { api, signal, toolCallId, onUpdate }));
  api.registerTool({ name, label, description, parameters, outputSchema, execute: run }, { optional });
}

/** @param {Options} options */
function defineToolPlugin(options) {
  const tools = [...options.tools((/** @type {Options} */ tool) => tool)];
  return entryOf(options, (api) => tools.forEach((tool) => registerDefinedTool(api, tool)));
}

/** @param {Options} options @param {() => unknown} loadPlugin @param {(runtime: unknown) => void} setChannelRuntime */
function channelEntry(options, loadPlugin, setChannelRuntime) {
  /** @type {Record<string, string[]>} */
  const steps = {
    full: ["registerCliMetadata", "registerFull", "registerCapabilities"],
    discovery: ["registerCliMetadata", "registerCapabilities"],
    "tool-discovery": ["registerFull", "registerCapabilities"],
    "cli-metadata": ["registerCliMetadata"],
  };
  const entry = entryOf(options, (api) => {
    const mode = api.registrationMode;
    if (mode !== "tool-discovery" && mode !== "cli-metadata") {
      api.registerChannel({ plugin: loadPlugin() });
      setChannelRuntime(api.runtime);
    }
    for (const step of steps[mode] ?? []) options[step]?.(api);
  });
  return { ...entry, setChannelRuntime };
}

/** @param {Options} options */
const defineChannelPluginEntry = (options) =>
  ({ ...channelEntry(options, () => options.plugin, (runtime) => options.setRuntime?.(runtime)), channelPlugin: options.plugin });

/** @param {unknown} plugin */
const defineSetupPluginEntry = (plugin) => ({ plugin });

module.exports = { definePluginEntry, defineToolPlugin, defineChannelPluginEntry, defineSetupPluginEntry, entryOf, channelEntry };
