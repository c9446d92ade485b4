// @ts-check
// A relay between the node and the Gateway, which shows the checks what passes.
import assert from "node:assert/strict";
import fs from "node:fs";
import { createRequire } from "node:module";
import { setTimeout as sleep } from "node:timers/promises";
import { address } from "./gateway.mjs";
import { check } from "./harness.mjs";

const { WebSocket, WebSocketServer } = createRequire(import.meta.url)("ws");
const port = 18790;
export const relayURL = `ws://127.0.0.1:${port}`;

/** @type {Map<string, {command: string, params: any, began: number, ended?: true}>} */
const invokes = new Map();
/** @type {string[]} */
const rejections = [];

/** The params of the real calls of a command so far. @param {string} command */
export const calls = (command) => [...invokes.values()].filter((i) => i.command === command && !i.params.preflightOnly).map((i) => i.params);

/** @param {string} from @param {string} text */
function observe(from, text) {
  if (process.env.FRAMES) fs.appendFileSync(process.env.FRAMES, `${from} ${text.replace(/"(\w*[tT]oken)":"[^"]*"/g, '"$1":"***"')}\n`);
  const { event, payload, method, params, error } = JSON.parse(text);
  if (event === "node.invoke.request") {
    invokes.set(payload.id, { command: payload.command, params: JSON.parse(payload.paramsJSON ?? "{}"), began: Date.now() });
  } else if (method === "node.invoke.result" || event === "node.invoke.cancel") {
    Object.assign(invokes.get(params?.id ?? payload.invokeId) ?? {}, { ended: true });
  } else if (error?.code === "INVALID_REQUEST") {
    rejections.push(error.message);
  }
}

/** Pings and pongs pass through too, so the node itself must answer. @param {any} source @param {any} sink @param {string} from */
function pipe(source, sink, from) {
  /** @param {() => void} send */
  const forward = (send) => (sink.readyState === WebSocket.CONNECTING ? sink.once("open", send) : sink.readyState === WebSocket.OPEN && send());
  source.on("message", (/** @type {Buffer} */ data) => {
    observe(from, String(data));
    forward(() => sink.send(data, { binary: false }));
  });
  for (const control of ["ping", "pong"]) source.on(control, (/** @type {Buffer} */ data) => forward(() => sink[control](data)));
  source.on("close", (/** @type {number} */ code) => (code === 1005 || code === 1006 ? sink.terminate() : sink.close(code)));
  source.on("error", () => {}); // "close" follows
}

new WebSocketServer({ host: "127.0.0.1", port, autoPong: false }).on("connection", (/** @type {any} */ node) => {
  const gateway = new WebSocket(`ws://${address}`, { autoPong: false });
  pipe(node, gateway, "node");
  pipe(gateway, node, "gateway");
});

export async function checkFrames() {
  await check("both watches outlive the 30 s idle limit", async () => {
    const watches = [...invokes.values()].filter((i) => i.params.watch);
    assert.deepEqual(new Set(watches.map((i) => i.command)), new Set(["workspace.memory", "workspace.skills"]));
    await sleep(Math.max(0, ...watches.map((i) => i.began + 35_000 - Date.now())));
    assert.deepEqual(watches.filter((i) => i.ended), []);
  });
  await check("the Gateway rejected none of the node's frames", () => assert.deepEqual(rejections, []));
}
