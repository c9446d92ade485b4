// @ts-check
// One plugin in the real Gateway and in ours, under the same calls and the same reviewer.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { check, scratch, until, writeTree } from "../node/harness.mjs";
import { Child } from "../node/processes.mjs";

const token = randomUUID();

/** An operator that reviews approvals. */
class Reviewer {
  /** @type {any[]} */
  #frames = [];

  /** @param {string} port */
  constructor(port) {
    this.port = port;
    this.socket = new WebSocket(`ws://127.0.0.1:${port}`);
    this.socket.onmessage = ({ data }) => this.#frames.push(JSON.parse(data));
  }

  async connect() {
    await this.#take((frame) => frame.event === "connect.challenge");
    const client = { id: "gateway-client", mode: "backend", version: "1", platform: "linux" };
    const hello = await this.call("connect", { minProtocol: 3, maxProtocol: 4, client, role: "operator", scopes: ["operator.admin"], caps: ["approvals"], auth: { token } });
    assert.ok(hello.ok, JSON.stringify(hello));
    return this;
  }

  /** @param {(frame: any) => boolean} wanted */
  async #take(wanted) {
    while (!this.#frames.some(wanted)) await once(this.socket, "message", { signal: AbortSignal.timeout(60_000) });
    return this.#frames.splice(this.#frames.findIndex(wanted), 1)[0];
  }

  /** @param {string} method @param {object} params */
  call(method, params) {
    const id = randomUUID();
    this.socket.send(JSON.stringify({ type: "req", id, method, params }));
    return this.#take((frame) => frame.id === id);
  }

  /** Waits for the request with a title. @param {string} title */
  async requested(title) {
    return (await this.#take((frame) => frame.event === "plugin.approval.requested" && frame.payload.request.title === title)).payload;
  }

  /** @param {string} tool @param {object} args */
  async post(tool, args) {
    const init = { method: "POST", headers: { authorization: `Bearer ${token}` }, body: JSON.stringify({ tool, args }) };
    const response = await fetch(`http://127.0.0.1:${this.port}/tools/invoke`, init);
    const { result, error } = /** @type {any} */ (await response.json());
    // The advice to a model that follows a denial is in each gateway's own words.
    return { status: response.status, details: result?.details, type: error?.type, message: error?.message.split(".")[0], approval: !!error?.requiresApproval };
  }

  journal() {
    return until(async () => (await this.post("journal", {})).details.journal.join());
  }
}

/** @param {string} name @param {string} port @param {string[]} argv */
async function start(name, port, argv) {
  const config = {
    update: { checkOnStart: false },
    gateway: { mode: "local", auth: { mode: "token", token } },
    agents: { defaults: { workspace: `${scratch}/${name}` } },
    plugins: { allow: ["puppet"], load: { paths: [`${import.meta.dirname}/puppet`] }, entries: { puppet: { enabled: true } } },
  };
  writeTree(`${scratch}/${name}`, { ".openclaw/openclaw.json": JSON.stringify(config) });
  new Child(name, [...argv, "--port", port]);
  await until(async () => (await fetch(`http://127.0.0.1:${port}/readyz`)).ok);
  return new Reviewer(port).connect();
}

/** @param {string} title @param {object} [more] */
const asking = (title, more) => ({ requireApproval: { title, description: "May I?", ...more } });

/** @param {string} decision @param {string} key */
const reviewed = (decision, key) => async (/** @type {Reviewer} */ r) => {
  const title = `${key} ${decision}`;
  const call = r.post("echo", { [key]: { ...asking(title, { severity: "info" }), params: { n: 1 } }, low: { params: { n: 1 } } });
  const { id, request, expiresAtMs, createdAtMs } = await r.requested(title);
  const listed = (await r.call("plugin.approval.list", {})).payload.map((/** @type {any} */ p) => p.id === id);
  const answers = [];
  for (const said of ["maybe", decision, decision, decision === "deny" ? "allow-once" : "deny"]) {
    const { payload, error } = await r.call("plugin.approval.resolve", { id, decision: said });
    answers.push([payload, error?.code, error?.message, error?.details]);
  }
  const { details, ...outcome } = await call;
  const facts = [id.split(":")[0], request.description, request.severity, request.toolName, request.agentId, request.sessionKey, expiresAtMs - createdAtMs];
  return { facts, listed, answers, outcome, n: details?.n, journal: await r.journal() };
};

/** @param {object} args */
const posted = (args) => (/** @type {Reviewer} */ r) => r.post("echo", args);

/** @param {object} args */
const invoked = (args) => async (/** @type {Reviewer} */ r) => (await r.call("tools.invoke", { name: "echo", args })).payload;

/** @type {Record<string, (r: Reviewer) => Promise<unknown>>} */
const scenes = {
  gateway_start: (r) => r.journal(),
  "block: false": posted({ high: { block: false } }),
  "a block": posted({ high: { block: true }, low: { block: false } }),
  "a block's reason": posted({ high: { block: false }, low: { block: true, blockReason: "low" } }),
  "a hook that throws": posted({ low: "throw" }),
  "a hook that hangs": posted({ high: "hang" }),
  "the last params lie over the arguments": posted({ n: 0, high: { params: { h: 1 } }, low: { params: { n: 2 } } }),
  "a policy's params replace them": posted({ n: 0, policy: { params: { low: { params: { m: 1 } } } }, high: { block: true } }),
  "a policy before a hook": posted({ policy: { allow: false, reason: "policy" }, high: { block: true, blockReason: "high" } }),
  "a policy's block": posted({ policy: { block: true } }),
  "a policy that throws": posted({ policy: "throw" }),
  "a block after a request for approval": posted({ high: asking("never"), low: { block: true } }),
  "tools.invoke, blocked": invoked({ high: { block: true } }),
  "tools.invoke without confirm": async (r) => [await invoked({ high: asking("unconfirmed") })(r), await r.journal()],
  "allow-once": reviewed("allow-once", "high"),
  "allow-always, of a policy": reviewed("allow-always", "policy"),
  deny: reviewed("deny", "high"),
  "no answer": async (r) => [await r.post("echo", { high: asking("late", { timeoutMs: 2000, timeoutBehavior: "allow" }) }), await r.journal()],
  "an unknown approval": async (r) => {
    const { error } = await r.call("plugin.approval.resolve", { id: "plugin:none", decision: "deny" });
    return [error.code, error.message, error.details.reason];
  },
};

export async function checkGateways() {
  const real = await start("real", "18789", [process.execPath, `${scratch}/../node_modules/openclaw/openclaw.mjs`, "gateway", "run"]);
  const ours = await start("ours", "18889", ["oc-gateway", "serve"]);
  for (const gateway of [real, ours]) assert.equal((await gateway.post("echo", {})).status, 200, "the plugin is not loaded");
  for (const [name, play] of Object.entries(scenes)) {
    await check(name, async () => assert.deepEqual(await play(ours), await play(real)));
  }
}
