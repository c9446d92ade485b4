// @ts-check
// A session action on each surface. Each answers with what it was given.
export default {
  id: "planner",
  /** @param {any} api */
  register(api) {
    const schema = { type: "object", properties: { days: { type: "integer" } }, required: ["days"] };
    /** @param {{sessionKey?: string, payload?: object}} call */
    const handler = ({ sessionKey, payload }) => ({ result: { sessionKey, payload } });
    for (const [surface, label] of Object.entries({ session: "Approve plan", tool: "Flag call", run: "Rate run", settings: "Prune" })) {
      api.session.controls.registerSessionAction({ id: surface, handler, ...(surface === "settings" && { schema }) });
      api.session.controls.registerControlUiDescriptor({ id: surface, surface, label });
    }
  },
};
