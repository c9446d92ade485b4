// @ts-check
// Tabs behind the gateway's token.

/** @type {Record<string, [string, string]>} */
const files = {
  "/plugins/logbook": ["text/html", `<!doctype html><meta name="color-scheme" content="light dark"><body style="font: 15px system-ui; margin: 2em">
    <h2>Today</h2><p id="entry"></p><script src="/plugins/logbook/entries.js"></script>`],
  "/plugins/logbook/entries.js": ["text/javascript", `entry.textContent = "The backup has run."`],
  "/plugins/logbook/data": ["text/plain", "entries"],
};

/** @param {import("node:http").IncomingMessage} request @param {import("node:http").ServerResponse} response */
function handler(request, response) {
  const [type, body] = files[String(request.url)] ?? [];
  if (!body) return false;
  response.writeHead(200, { "Content-Type": type, "Access-Control-Allow-Origin": "null", "Access-Control-Allow-Credentials": "true" }).end(body);
  return true;
}

export default {
  id: "logbook",
  /** @param {any} api */
  register(api) {
    api.registerHttpRoute({ path: "/plugins/logbook", match: "prefix", auth: "gateway", handler });
    const tab = { surface: "tab", path: "/plugins/logbook", description: "The day, as a timeline." };
    api.session.controls.registerControlUiDescriptor({ ...tab, id: "today", label: "Logbook", icon: "sun", group: "agent", order: 2 });
    api.session.controls.registerControlUiDescriptor({ ...tab, id: "audit", label: "Audit", icon: "file", group: "agent", order: 1, requiredScopes: ["operator.write"] });
  },
};
