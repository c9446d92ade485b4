// @ts-check
// The real Gateway: its configuration, and the ways in which an operator reaches it.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import fs from "node:fs";
import { promisify } from "node:util";
import { decoy, patience, scratch, until, writeTree } from "./harness.mjs";
import { Child, environment } from "./processes.mjs";

export const address = "127.0.0.1:18789";
export const token = randomUUID();
export const stateDir = `${scratch}/gateway/.openclaw`;
const cli = fs.realpathSync(`${scratch}/node_modules/openclaw/openclaw.mjs`);

/** Writes the configuration, with what a node printed merged in. @param {any} [printed] */
export function configure(printed) {
  const config = {
    update: { checkOnStart: false },
    models: { catalogRefresh: { enabled: false } },
    discovery: { mdns: { mode: "off" } },
    logging: { file: `${scratch}/gateway.jsonl` },
    gateway: {
      mode: "local",
      bind: "loopback",
      auth: { mode: "token", token },
      controlUi: { enabled: false },
      nodes: { pairing: { autoApproveLocal: false, sshVerify: false }, ...printed?.gateway.nodes },
    },
    agents: { defaults: { workspace: decoy, heartbeat: { every: "0m" } } },
    skills: printed && { load: { allowSymlinkTargets: [`${scratch}/shared`] } },
    memory: { search: { provider: "none" } },
    plugins: {
      allow: ["file-transfer", "memory-core", "probe"],
      load: { paths: [`${scratch}/probe`] },
      entries: { "file-transfer": { enabled: true }, probe: { enabled: true }, ...printed?.plugins.entries },
    },
  };
  writeTree(stateDir, { "next.json": JSON.stringify(config) });
  fs.renameSync(`${stateDir}/next.json`, `${stateDir}/openclaw.json`);
}

/** Starts the Gateway, and connects as its operator. */
export async function start() {
  configure();
  const gateway = new Child("gateway", [process.execPath, cli, "gateway", "run"], { OPENCLAW_SKIP_CHANNELS: "1", OPENCLAW_SKIP_CRON: "1" });
  await until(async () => (await fetch(`http://${address}/readyz`)).ok);
  await until(connect);
  return gateway;
}

/** Runs OpenClaw's command line as the Gateway's user, and returns its output. @param {string[]} args */
export async function openclaw(...args) {
  return (await promisify(execFile)(process.execPath, [cli, ...args], { env: environment("gateway"), timeout: patience })).stdout;
}

/** @type {WebSocket} */
let socket;
/** @type {Map<string, (response: any) => void>} */
const waiting = new Map();

/** On loopback, this client needs no device key. */
function connect() {
  const client = { id: "gateway-client", mode: "backend", version: "1", platform: "linux" };
  const params = { minProtocol: 4, maxProtocol: 4, role: "operator", scopes: ["operator.admin"], client, auth: { token } };
  return new Promise((resolve, reject) => {
    socket = new WebSocket(`ws://${address}`);
    socket.onclose = () => reject(new Error("the operator's socket closed"));
    socket.onmessage = ({ data }) => {
      const frame = JSON.parse(data);
      if (frame.type === "res") waiting.get(frame.id)?.(frame);
      else if (frame.event === "connect.challenge") rpc("connect", params).then(resolve, reject);
    };
  });
}

/** @param {string} method @param {object} [params] @returns {Promise<any>} */
export function rpc(method, params = {}) {
  return new Promise((resolve, reject) => {
    const id = randomUUID();
    setTimeout(() => reject(new Error(`${method} timed out`)), patience).unref();
    waiting.set(id, (f) => (f.ok ? resolve(f.payload) : reject(new Error(`${method}: ${JSON.stringify(f.error)}`))));
    socket.send(JSON.stringify({ type: "req", id, method, params }));
  });
}

/** Calls one of the agent's tools over HTTP. @param {string} name @param {object} args @returns {Promise<any>} */
export async function tool(name, args) {
  const response = await fetch(`http://${address}/tools/invoke`, {
    method: "POST",
    headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
    body: JSON.stringify({ tool: name, args }),
  });
  /** @type {any} */
  const body = await response.json();
  assert(body.ok, JSON.stringify(body));
  return body.result.details;
}

/** @param {string} verb @param {object} [params] */
export const agentFiles = (verb, params) => rpc(`agents.files.${verb}`, { agentId: "main", ...params });

/** Calls a method of the Gateway's own workspace access, such as "bridge.stat". @param {string} method @param {unknown[]} args */
export const access = async (method, ...args) => (await rpc("probe.call", { dir: decoy, method, args })).result;
