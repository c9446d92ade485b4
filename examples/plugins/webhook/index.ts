// A channel over plain HTTP. A token proves who the sender is, and the response has the agent's replies.
import { createHash, timingSafeEqual } from "node:crypto";
import type { IncomingMessage } from "node:http";
import { defineChannelPluginEntry } from "openclaw/plugin-sdk/channel-core";
import type { OpenClawConfig, OpenClawPluginApi } from "openclaw/plugin-sdk/plugin-entry";
import { createChannelInteractiveDispatcher } from "openclaw/plugin-sdk/plugin-runtime";

type Settings = { senders?: Record<string, string>; callbackUrl?: string };
type Message = { text?: string; button?: string; messageId?: string; threadId?: string; replyToId?: string };
type Outgoing = { cfg: OpenClawConfig; to: string; text: string; threadId?: string | number | null; replyToId?: string | null; signal?: AbortSignal };

/** One request, from a sender that is proved. It gathers its replies. */
type Exchange = { api: OpenClawPluginApi; sender: string; replies: object[] };

const CHANNEL = "webhook";
const MAX_BODY_BYTES = 1 << 20;
const MIN_TOKEN_LENGTH = 16;
const FIELDS = ["text", "button", "messageId", "threadId", "replyToId"];

const settingsOf = (cfg: OpenClawConfig): Settings => cfg.channels?.[CHANNEL] ?? {};
const digest = (text: string) => createHash("sha256").update(text).digest();
const refusal = (status: number, message: string) => Object.assign(new Error(message), { status });
const pressButton = createChannelInteractiveDispatcher({ channel: CHANNEL, interactiveKey: "callback" });

/** Posts what answers no request, such as the reply of a scheduled turn, to channels.webhook.callbackUrl. */
async function push({ cfg, to, text, threadId, replyToId, signal }: Outgoing) {
  const { callbackUrl } = settingsOf(cfg);
  if (!callbackUrl) throw new Error("channels.webhook.callbackUrl is not set");
  const body = JSON.stringify({ to, text, threadId, replyToId });
  const response = await fetch(callbackUrl, { method: "POST", headers: { "content-type": "application/json" }, body, signal, redirect: "error" });
  await response.body?.cancel();
  if (!response.ok) throw new Error(`the callback answered ${response.status}`);
  return { channel: CHANNEL, messageId: crypto.randomUUID() };
}

/** The sender comes from the token alone, and never from the body. */
function senderOf(req: IncomingMessage, cfg: OpenClawConfig) {
  const given = digest(req.headers.authorization ?? "");
  for (const [sender, token] of Object.entries(settingsOf(cfg).senders ?? {})) {
    if (token?.length >= MIN_TOKEN_LENGTH && timingSafeEqual(given, digest(`Bearer ${token}`))) return sender;
  }
  throw refusal(401, "unknown token");
}

async function readMessage(req: IncomingMessage): Promise<Message> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of req.iterator({ destroyOnReturn: false })) {
    if ((size += chunk.length) > MAX_BODY_BYTES) throw refusal(413, "the body is over 1 MiB");
    chunks.push(chunk);
  }
  const message: any = await new Response(Buffer.concat(chunks)).json().catch(() => undefined);
  const valid = message && FIELDS.every((key) => message[key] === undefined || typeof message[key] === "string");
  if (!valid || !(message.text?.trim() || message.button)) throw refusal(400, `the body must be JSON with "text" or "button", and strings in: ${FIELDS.join(", ")}`);
  return message;
}

/** Runs the turn of a message. */
function submit({ api, sender, replies }: Exchange, { text = "", messageId, threadId, replyToId }: Message) {
  const { inbound, routing } = api.runtime.channel;
  const { agentId, accountId, sessionKey } = routing.resolveAgentRoute({ cfg: api.config, channel: CHANNEL, peer: { kind: "direct", id: sender } });
  const route = { agentId, accountId, sessionKey: threadId ? `${sessionKey}:thread:${threadId}` : sessionKey };
  const ctxPayload = inbound.buildContext({
    channel: CHANNEL,
    messageId,
    from: sender,
    sender: { id: sender },
    conversation: { kind: "direct", id: sender, threadId },
    route: { agentId, accountId, routeSessionKey: route.sessionKey },
    reply: { to: sender, replyToId },
    message: { rawBody: text },
    access: { commands: { authorized: true } },
  });
  const deliver = async (payload: object) => void replies.push({ ...payload, threadId });
  return inbound.dispatch({ cfg: api.config, channel: CHANNEL, accountId, route, ctxPayload, delivery: { deliver } });
}

/** Gives a button's data to the plugin that has its namespace. A submitText in the result is then a message of the sender. */
async function press(exchange: Exchange, { button = "", messageId = crypto.randomUUID(), threadId }: Message) {
  const { sender, replies } = exchange;
  const { matched, duplicate } = await pressButton({
    data: button,
    dedupeId: JSON.stringify([sender, messageId]),
    ctx: { accountId: "default", conversationId: sender, senderId: sender, threadId, auth: { isAuthorizedSender: true }, callback: {} },
    respond: { reply: async (payload: object) => void replies.push({ ...payload, threadId }) },
    async afterInvoke(result: { handled?: boolean; submitText?: string } | void) {
      if (result && result.handled !== false && result.submitText) await submit(exchange, { text: result.submitText, threadId });
    },
  });
  if (!matched) throw refusal(404, "no plugin handles this button");
  return duplicate;
}

async function answer(api: OpenClawPluginApi, req: IncomingMessage) {
  const replies: object[] = [];
  try {
    if (req.method !== "POST") throw refusal(405, "use POST");
    const exchange = { api, sender: senderOf(req, api.config), replies };
    const message = await readMessage(req);
    const duplicate = message.button ? await press(exchange, message) : !(await submit(exchange, message)).dispatched;
    return { status: 200, body: { replies, duplicate } };
  } catch (error: any) {
    if (!error.status) api.logger.error(error.message);
    return { status: error.status ?? 502, body: { replies, error: error.status ? error.message : "the message could not be answered" } };
  }
}

export default defineChannelPluginEntry({
  id: CHANNEL,
  name: "Webhook",
  description: "Messages over plain HTTP.",
  plugin: {
    id: CHANNEL,
    meta: { id: CHANNEL, label: "Webhook", selectionLabel: "Webhook", docsPath: "docs/channels.md", blurb: "Messages over plain HTTP." },
    capabilities: { chatTypes: ["direct", "thread"] },
    config: { listAccountIds: () => ["default"], resolveAccount: settingsOf },
    outbound: { deliveryMode: "direct", sendText: push },
  },
  registerFull(api) {
    api.registerHttpRoute({
      path: "/webhook",
      auth: "plugin",
      async handler(req, res) {
        const { status, body } = await answer(api, req);
        res.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
        return true;
      },
    });
  },
});
