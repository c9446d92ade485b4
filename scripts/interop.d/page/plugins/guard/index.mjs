// @ts-check
// Asks before a note is written.
export default {
  id: "guard",
  /** @param {any} api */
  register(api) {
    api.on("before_tool_call", (/** @type {any} */ { toolName, params }) => {
      if (toolName !== "memory_append") return;
      const description = "This adds to a note that every later session reads.";
      return { requireApproval: { title: `Add to ${params.path}`, description, detail: params.text, timeoutMs: 600_000 } };
    });
  },
};
