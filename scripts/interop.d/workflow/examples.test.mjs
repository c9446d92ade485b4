// @ts-check
// The examples, without the openclaw package.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import fs from "node:fs";
import { resolve } from "node:path";
import { test } from "node:test";
import { until } from "../node/harness.mjs";
import { listen, plugin, start } from "./harness.mjs";

const senders = { ada: "the-token-of-ada", bob: "the-token-of-bob" };
const [webhook, planMode] = ["webhook", "plan-mode"].map((name) => resolve("examples/plugins", name));
const trusted = { enabled: true, hooks: { allowConversationAccess: true } };

test("plan mode, over the webhook channel", async (t) => {
  /** @type {any[]} */
  const pushed = [];
  const callbackUrl = await listen(t, (body, reply) => reply.end(void pushed.push(body)));
  const { machine, post } = await start(t, {
    channels: { webhook: { senders, callbackUrl } },
    plugins: { load: { paths: [webhook, planMode] }, entries: { "plan-mode": trusted } },
  });
  const say = async (/** @type {string} */ text, token = senders.ada) => (await post("/webhook", token, { text })).replies[0].text;
  const write = 'call memory_append {"text": "tea"}';
  const key = "agent:main:webhook:default:direct:ada";
  const planning = async () => (await machine.call("sessions.describe", { key })).session.pluginExtensions[0].value.planning;

  assert.equal(await say("/plan"), "Plan mode is on.");
  assert.equal(await planning(), true);
  assert.match(await say("hello"), /^echo: Plan mode is on.*\n\nhello$/);
  assert.match(await say(write), /call submit_plan first/);
  assert.ok(!fs.existsSync(`${machine.root}/ws/memory`));
  assert.match(await say(write, senders.bob), /memory\/\d/, "another session is not planning");

  const reviewer = spawn("oc-gateway", ["approvals", "watch", "--json"], { env: machine.env, stdio: "ignore" });
  t.after(() => reviewer.kill());
  /** Submits a plan until the reviewer is there to be asked. @param {string} decision */
  const submit = (decision) => until(async () => {
    let ended = false;
    const answer = say('call submit_plan {"plan": "Boil water."}').finally(() => (ended = true));
    const asked = await until(async () => ended || (await machine.call("plugin.approval.list"))[0]);
    if (!asked.id) return undefined;
    assert.equal(asked.request.description, "Boil water.");
    await machine.call("plugin.approval.resolve", { id: asked.id, decision });
    return answer;
  });
  assert.doesNotMatch(await submit("deny"), /Approved/);
  assert.equal(await planning(), true);
  assert.match(await submit("allow-once"), /Approved. End this turn/);

  assert.deepEqual(await until(() => pushed[0]), { to: "ada", text: "echo: This plan was approved:\n\nBoil water.\n\nCarry out the approved plan." });
  assert.equal(await planning(), false);
  assert.equal(await say("next"), "echo: next");
  assert.match(await say(write), /memory\/\d/);

  await say("/plan");
  assert.deepEqual(await machine.call("plugins.sessionAction", { pluginId: "plan-mode", actionId: "leave", sessionKey: key }), { ok: true });
  assert.equal(await planning(), false);
});

const buttons = `export default (api) => {
  let presses = 0;
  api.registerInteractiveHandler({ channel: "webhook", namespace: "order", async handler({ callback, respond, senderId }) {
    await respond.reply({ text: "for " + senderId });
    return { submitText: ++presses === 1 ? " " : "one " + callback.payload };
  } });
  api.on("reply_dispatch", async ({ ctx }, { dispatcher }) => {
    if (ctx.Body !== "menu") return;
    const queuedFinal = dispatcher.sendFinalReply({ text: "tea?", channelData: { buttons: ["order:tea"] } });
    await dispatcher.waitForIdle();
    return { handled: true, queuedFinal, counts: dispatcher.getQueuedCounts() };
  });
  api.on("message_sending", ({ content, threadId, replyToId }) => threadId && { content: [content, threadId, replyToId].join() });
}`;

test("the webhook channel", async (t) => {
  const config = { channels: { webhook: { senders: { ...senders, weak: "x" } } }, plugins: { load: { paths: [webhook, "~/buttons"] }, entries: { buttons: trusted } } };
  const { post } = await start(t, config, { files: plugin("buttons", buttons) });
  const send = (/** @type {unknown} */ body, token = senders.ada) => post("/webhook", token, body);

  const message = { text: "茶", messageId: "m1", threadId: "t1" };
  assert.deepEqual(await send(message), { status: 200, duplicate: false, replies: [{ text: "echo: 茶,t1,m1", replyToId: "m1", threadId: "t1" }] });
  assert.deepEqual(await send(message), { status: 200, duplicate: true, replies: [] });
  for (const token of ["", "x", "wrong"]) assert.equal((await send(message, token)).status, 401);
  for (const body of ["{", "null", {}, { text: 1 }]) assert.equal((await send(body)).status, 400);
  assert.equal((await send({ text: "x".repeat(1 << 20) })).status, 413);

  assert.deepEqual((await send({ text: "menu" })).replies, [{ text: "tea?", channelData: { buttons: ["order:tea"] } }]);
  const press = { button: "order:tea", messageId: "p1" };
  assert.equal((await send(press)).status, 502, "text that cannot be submitted leaves the button usable");
  assert.deepEqual((await send(press)).replies, [{ text: "for ada" }, { text: "echo: one tea" }]);
  assert.equal((await send(press)).duplicate, true);
  assert.equal((await send({ button: "other:tea" })).status, 404);
});
