// @ts-check
// The host hooks and the receive paths, as JavaScript sees them.
import assert from "node:assert/strict";
import { test } from "node:test";
import { until } from "../node/harness.mjs";
import { release } from "../plugins/harness.mjs";
import { plugin, start } from "./harness.mjs";

const flat = `export default (api) => {
  const seen = [api.registerSessionSchedulerJob({ id: "job", sessionKey: "main", kind: "timer", cleanup: (ctx) => void seen.push(ctx) })];
  api.registerRuntimeLifecycle({ id: "life", cleanup: ({ reason }) => console.error("cleanup for", reason) });
  const stop = api.runtime.events.onAgentEvent(({ stream }) => (seen.push("first: " + stream), stop()));
  api.registerAgentEventSubscription({ id: "own", streams: ["flat"], handle: ({ data }, ctx) => void seen.push([data.value, ctx.getRunContext("n")]) });
  api.on("before_prompt_build", (_, { runId }) => {
    seen.push([api.setRunContext({ runId, namespace: "n", value: 7 }), api.emitAgentEvent({ runId, stream: "flat", data: "hi" }).emitted]);
  });
  api.on("agent_end", async (_, { runId }) => {
    await new Promise((resolve) => setTimeout(resolve, 100));
    seen.push("at the end: " + api.getRunContext({ runId, namespace: "n" }));
  });
  api.registerSessionAction({ id: "inject", handler: async ({ sessionKey }) => ({ result: await api.enqueueNextTurnInjection({ sessionKey, text: "psst" }) }) });
  api.registerSessionAction({ id: "seen", handler: () => ({ result: seen }) });
}`;

test("the flat aliases", async (t) => {
  const entries = { flat: { hooks: { allowConversationAccess: true } } };
  const { machine } = await start(t, { plugins: { load: { paths: ["~/flat"] }, entries } }, { files: plugin("flat", flat) });
  const act = async (/** @type {string} */ actionId) => (await machine.call("plugins.sessionAction", { pluginId: "flat", actionId, sessionKey: "main" })).result;
  assert.equal((await act("inject")).enqueued, true);
  assert.equal(await machine.must("agent", "hello"), "echo: psst\n\nhello\n");
  await until(async () => (await act("seen")).includes("at the end: 7"));
  await machine.must("agent", "/new");
  assert.deepEqual(new Set(await act("seen")), new Set([
    { id: "job", pluginId: "flat", sessionKey: "main", kind: "timer" }, "first: lifecycle", [true, true], ["hi", 7], "at the end: 7",
    { reason: "reset", sessionKey: "main", jobId: "job" },
  ]));
  await until(() => machine.log.includes("cleanup for reset"));
});

const forms = `import { runChannelInboundEvent } from "openclaw/plugin-sdk/channel-inbound";
export default (api) => api.registerChannel({
  id: "forms", capabilities: { chatTypes: ["direct"] },
  config: { listAccountIds: () => ["a"], resolveAccount: (cfg) => cfg.channels.forms },
  gateway: { async startAccount({ account, channelRuntime: { reply }, runtime, abortSignal, setStatus, getStatus }) {
    const ctx = (Body) => reply.finalizeInboundContext({ Body, Provider: "forms", From: account.peer });
    const deliver = async ({ text }, { kind }) => runtime.log(kind, text);
    await reply.dispatchReplyWithBufferedBlockDispatcher({ ctx: ctx("buffered"), dispatcherOptions: { deliver } });
    const adapter = {
      ingest: (raw) => ({ rawText: raw }),
      preflight: ({ rawText }) => rawText === "spam" ? { kind: "drop" } : undefined,
      resolveTurn: ({ rawText }) => ({ channel: "forms", ctxPayload: ctx(rawText), delivery: { deliver, preparePayload: ({ text }) => ({ text: text + "!" }) } }),
    };
    for (const raw of ["spam", "staged"]) await runChannelInboundEvent({ channel: "forms", raw, adapter });
    setStatus({ connected: true });
    runtime.log("status", JSON.stringify(getStatus()));
    await new Promise((resolve) => abortSignal.addEventListener("abort", resolve));
  } },
})`;

test("the forms of the receive path, from an account", async (t) => {
  const config = { channels: { forms: { peer: "ada" } }, plugins: { load: { paths: ["~/forms"] } } };
  const { machine } = await start(t, config, { files: plugin("forms", forms, { channels: ["forms"] }) });
  await until(() => machine.log.includes('status {"accountId":"a","connected":true}'));
  assert.deepEqual(machine.log.match(/final .*/g), ["final echo: buffered", "final echo: staged!"]);
});

test("OpenClaw's own A2A channel", async (t) => {
  const token = "the-token-of-a-peer";
  const { machine, post } = await start(t, {
    channels: { a2a: { enabled: true, peers: { ada: { token } } } },
    plugins: { load: { paths: [`${release}/dist/extensions/a2a`] }, entries: { a2a: { enabled: true } } },
  });
  const message = { messageId: "m1", role: "ROLE_USER", parts: [{ text: "hello" }] };
  const request = { jsonrpc: "2.0", id: 1, method: "SendMessage", params: { message } };
  const answer = await until(() => post("/a2a/v1", token, request)).catch((error) => assert.fail(`${error}\n${machine.log}`));
  assert.equal(answer.result?.task.artifacts[0]?.parts[0].text, "echo: hello", `${JSON.stringify(answer)}\n${machine.log}`);
  assert.equal((await post("/a2a/v1", "wrong", request)).status, 401);
});

const helped = `import { dispatchInboundDirectDm } from "openclaw/plugin-sdk/channel-inbound";
export default (api) => api.registerChannel({
  id: "helped", capabilities: { chatTypes: ["direct"] },
  config: { listAccountIds: () => ["default"], resolveAccount: () => ({}) },
  gateway: { async startAccount({ cfg, accountId, channelRuntime: { text, reply } }) {
    await dispatchInboundDirectDm({
      cfg, accountId, channel: "helped", channelLabel: "Helped", peer: { kind: "direct", id: "ada" }, senderId: "ada", messageId: "m1",
      senderAddress: "ada", recipientAddress: "bot", conversationLabel: "Ada", rawBody: "one two", channelIngress: "unsupported",
      deliver: (payload) => console.error(reply.formatAgentEnvelope({ channel: "Helped", body: text.chunkText(payload.text, 6).join("|") })),
    });
    await new Promise(() => {});
  } },
})`;

test("the package's helpers end in our turn", async (t) => {
  const files = plugin("helped", helped, { channels: ["helped"] });
  const { machine } = await start(t, { plugins: { load: { paths: ["~/helped"] } } }, { files, openclaw: true });
  await until(() => machine.log.includes("[Helped] echo:|one|two")).catch(() => assert.fail(machine.log));
  assert.equal((await machine.call("chat.history", { sessionKey: "main" })).messages.length, 2);
});
