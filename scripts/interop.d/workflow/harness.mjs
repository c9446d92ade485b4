// @ts-check
// A gateway with plugins and a scripted model.
import { once } from "node:events";
import http from "node:http";
import { json } from "node:stream/consumers";
import { Machine } from "../plugins/harness.mjs";

/** @typedef {import("node:test").TestContext} Test */

/** Starts a server for a test, and returns its URL. @param {Test} t @param {(body: any, reply: http.ServerResponse) => unknown} answer */
export async function listen(t, answer) {
  const server = http.createServer(async (request, reply) => answer(await json(request), reply));
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}`;
}

/** The model calls a tool if the last message ends with "call NAME {ARGS}", and else repeats that message. @param {string} last */
function decide(last) {
  const [, name, args] = /call (\w+) (\{.*\})$/.exec(last) ?? [];
  if (!name) return { delta: { content: `echo: ${last}` }, finish_reason: "stop" };
  return { delta: { tool_calls: [{ index: 0, id: crypto.randomUUID(), type: "function", function: { name, arguments: args } }] }, finish_reason: "tool_calls" };
}

/**
 * @param {Test} t @param {Record<string, any>} config
 * @param {{files?: Record<string, string>, openclaw?: boolean}} [has] files, and whether openclaw is on PATH
 */
export async function start(t, config, has = {}) {
  const baseUrl = await listen(t, ({ messages }, reply) => {
    const chunk = { choices: [{ index: 0, ...decide(messages.at(-1).content) }] };
    reply.writeHead(200, { "content-type": "text/event-stream" }).end(`data: ${JSON.stringify(chunk)}\n\ndata: [DONE]\n\n`);
  });
  const model = { agents: { defaults: { model: "test/model" } }, models: { providers: { test: { baseUrl, api: "openai-completions", models: [{ id: "model" }] } } } };
  const machine = new Machine({ ...model, ...config }, has);
  machine.write(has.files ?? {});
  await machine.serve(t);

  /** @param {string} path @param {string} token @param {unknown} body @returns {Promise<any>} the answer, with its status */
  async function post(path, token, body) {
    const url = `http://${/ws:\/\/(\S+)/.exec(machine.log)?.[1]}${path}`;
    const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
    const response = await fetch(url, { method: "POST", headers, body: typeof body === "string" ? body : JSON.stringify(body) });
    return { .../** @type {object} */ (await response.json()), status: response.status };
  }
  return { machine, post };
}

/** Returns the files of a plugin in ~/ID. @param {string} id @param {string} source @param {object} [manifest] */
export const plugin = (id, source, manifest) => ({ [`${id}/index.mjs`]: source, [`${id}/openclaw.plugin.json`]: JSON.stringify({ id, configSchema: {}, ...manifest }) });
