// @ts-check
// A tab that answers for its own access, and a protected route that is not the logbook's.

/** @param {unknown} _ @param {import("node:http").ServerResponse} response */
const handler = (_, response) => response.writeHead(200, { "Content-Type": "text/html" }).end("<!doctype html><p>All is well.</p>");

export default {
  id: "status",
  /** @param {any} api */
  register(api) {
    api.registerHttpRoute({ path: "/status", auth: "plugin", handler });
    api.registerHttpRoute({ path: "/plugins/status", auth: "gateway", handler });
    api.registerHttpRoute({ path: "/plugins/logbook/status", auth: "gateway", handler });
    api.session.controls.registerControlUiDescriptor({ surface: "tab", id: "board", label: "Status", path: "/status" });
  },
};
