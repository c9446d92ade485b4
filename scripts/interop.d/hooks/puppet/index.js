// @ts-check
// A plugin whose policy and hooks answer a call of echo as its arguments say.

/** What the plugin has been told. A host may load the module more than once. @type {string[]} */
const journal = (/** @type {any} */ (globalThis).puppetJournal ??= []);

/** @param {string} key */
const obey = (key) => (/** @type {any} */ event) => {
  const order = event.params[key];
  if (order === "throw") throw new Error("thrown");
  if (order === "hang") return new Promise(() => {});
  if (!order?.requireApproval) return order;
  return { ...order, requireApproval: { ...order.requireApproval, onResolution: (/** @type {string} */ decision) => void journal.push(decision) } };
};

/** @param {string} name @param {(args: object) => unknown} details */
const tool = (name, details) => ({
  name,
  label: name,
  description: name,
  parameters: { type: "object", properties: {} },
  execute: async (/** @type {string} */ _id, /** @type {object} */ args) => ({ content: [], details: details(args) }),
});

export default {
  id: "puppet",
  /** @param {any} api */
  register(api) {
    api.registerTool(tool("echo", (args) => args));
    api.registerTool(tool("journal", () => ({ journal: journal.splice(0) })));
    api.registerTrustedToolPolicy({ id: "rule", description: "Obeys.", evaluate: obey("policy") });
    api.on("before_tool_call", obey("low"), { priority: -1, matcher: ["echo"] });
    api.on("before_tool_call", obey("high"), { priority: 1, timeoutMs: 3000 });
    api.on("gateway_start", (/** @type {any} */ event, /** @type {any} */ ctx) => void journal.push(`start ${typeof event.port} ${typeof ctx.config} ${typeof ctx.workspaceDir}`));
  },
};
