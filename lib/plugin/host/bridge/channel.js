// @ts-check
// The receive path of a channel. OpenClaw has several forms of it, and all end in the host's one dispatch.
// The installed package's own would run an agent inside this process.
"use strict";

/** @typedef {Record<string, any>} Params */
/** @typedef {InstanceType<typeof import("./peer.js").Peer>} Peer */

/** The helpers that only compute, by their group in api.runtime.channel and their subpath in the installed package. */
const BORROWED = [
  ["text", "reply-runtime", "chunkText chunkTextWithMode chunkMarkdownText chunkMarkdownTextWithMode resolveChunkMode resolveTextChunkLimit"],
  ["text", "command-detection", "hasControlCommand"],
  ["reply", "channel-inbound", "formatAgentEnvelope resolveEnvelopeFormatOptions"],
  ["mentions", "channel-inbound", "buildMentionRegexes matchesMentionPatterns matchesMentionWithExplicit implicitMentionKindWhen resolveInboundMentionDecision"],
];

/** @param {string} subpath @param {string} name */
const borrow = (subpath, name) => (/** @type {unknown[]} */ ...args) => require(`openclaw/plugin-sdk/${subpath}`)[name](...args);

/** @param {Params} ctx */
function finalizeInboundContext(ctx) {
  const { Body = "", RawBody = Body, CommandBody = RawBody, BodyForAgent = CommandBody } = ctx;
  return Object.assign(ctx, { Body, RawBody, CommandBody, BodyForAgent, CommandAuthorized: ctx.CommandAuthorized === true });
}

/** @param {Params} facts */
function buildContext({ channel, accountId, messageId, timestamp, from, sender, conversation, route, reply, message, access, extra }) {
  return finalizeInboundContext({
    Body: message.body ?? message.rawBody, BodyForAgent: message.bodyForAgent ?? message.rawBody, RawBody: message.rawBody, CommandBody: message.commandBody,
    OriginatingChannel: channel, Provider: channel, Surface: channel, AccountId: route.accountId ?? accountId,
    From: from, To: reply.to, OriginatingTo: reply.originatingTo ?? reply.to, ChatType: conversation.kind, ChatId: conversation.id,
    MessageSid: messageId, ReplyToId: reply.replyToId, MessageThreadId: reply.messageThreadId ?? conversation.threadId, Timestamp: timestamp,
    SenderId: sender.id, SenderName: sender.name, SenderUsername: sender.username, MemberRoleIds: sender.roles,
    AgentId: route.agentId, SessionKey: route.dispatchSessionKey ?? route.routeSessionKey,
    CommandAuthorized: access?.commands?.authorized, ConversationToolPolicy: access?.toolPolicy,
    ...extra,
  });
}

/** @param {Params} admission */
const skipped = (admission) => ({ admission, dispatched: false });

/** @param {Peer} peer @param {Function} remote */
function createInbound(peer, remote) {
  /** Sends the host only what it reads, since a plan also holds the whole configuration. @param {Params} plan */
  async function dispatch(plan) {
    const { channel, accountId, agentId, routeSessionKey, route = { agentId, sessionKey: routeSessionKey }, ctxPayload, delivery = {}, replyOptions } = plan;
    if (plan.admission && plan.admission.kind !== "dispatch") return skipped(plan.admission);
    if (plan.runDispatch) return { admission: { kind: "dispatch" }, dispatched: true, ctxPayload, routeSessionKey, dispatchResult: await plan.runDispatch() };
    const bound = (/** @type {string} */ name) => delivery[name]?.bind(delivery);
    const result = await remote({
      channel, accountId, route, ctxPayload,
      toolsAllow: plan.toolsAllow ?? replyOptions?.toolsAllow,
      turnAdoptionLifecycle: plan.turnAdoptionLifecycle ?? replyOptions?.turnAdoptionLifecycle,
      delivery: {
        preparePayload: bound("preparePayload"), deliver: bound("deliver") ?? bound("deliverWithProviderMessageSending"), onDelivered: bound("onDelivered"),
        onError: (/** @type {Error} */ error, /** @type {unknown} */ info) => delivery.onError?.(new Error(error.message), info),
      },
    });
    return { ...result, ctxPayload };
  }

  /** Takes an event of the platform through the stages of a channel's adapter. @param {Params} params */
  async function run({ raw, adapter, turnAdoptionLifecycle }) {
    const input = await adapter.ingest(raw);
    if (!input) return skipped({ kind: "drop", reason: "ingest-null" });
    const eventClass = (await adapter.classify?.(input)) ?? { kind: "message", canStartAgentTurn: true };
    if (!eventClass.canStartAgentTurn) return skipped({ kind: "handled", reason: `event:${eventClass.kind}` });
    const checked = (await adapter.preflight?.(input, eventClass)) ?? {};
    const preflight = checked.kind ? { admission: checked } : checked;
    if (preflight.admission && preflight.admission.kind !== "dispatch") return skipped(preflight.admission);
    const plan = await adapter.resolveTurn(input, eventClass, preflight);
    let result = skipped({ kind: "dispatch" });
    try {
      result = await dispatch({ turnAdoptionLifecycle, ...plan });
      return result;
    } finally {
      await adapter.onFinalize?.(result);
    }
  }

  /** The oldest form. @param {Params} params */
  const dispatchBuffered = async ({ ctx, dispatcherOptions, ...rest }) => (await dispatch({ ...rest, ctxPayload: ctx, delivery: dispatcherOptions })).dispatchResult;

  const route = peer.served("runtime.channel.routing.resolveAgentRoute");
  const resolveAgentRoute = (/** @type {Params} */ params) => route?.({ ...params, cfg: undefined });
  return { dispatch, run, dispatchBuffered, resolveAgentRoute };
}

/** @param {Function} interact */
const interactiveDispatcher = (interact) => (/** @type {Params} */ { channel, interactiveKey, dispatchInteractiveKey = interactiveKey }) =>
  (/** @type {Params} */ { data, dedupeId, onMatched, afterInvoke, respond, ctx: { [dispatchInteractiveKey]: details, ...ctx } }) => {
    const invoke = (/** @type {Params} */ { registration, namespace, payload }) =>
      registration.handler({ ...ctx, respond, [interactiveKey]: { ...details, data, namespace, payload } });
    return interact({ channel, data, dedupeId, onMatched, afterInvoke, invoke });
  };

/** Returns members of api.runtime by their paths, and exports of the SDK by subpath. @param {Peer} peer */
function channelMembers(peer) {
  const remote = peer.served("runtime.channel.inbound.dispatch");
  const interact = peer.served("sdk.plugin-runtime.dispatchPluginInteractiveHandler");
  const absent = () => {
    throw new Error("a channel works only under oc-gateway serve");
  };
  const { dispatch, run, dispatchBuffered, resolveAgentRoute } = createInbound(peer, remote ?? absent);
  const ingress = "channel-ingress-runtime";
  /** @type {Record<string, Function>} */
  const runtime = {
    "channel.inbound.buildContext": buildContext,
    "channel.inbound.dispatch": dispatch,
    "channel.inbound.dispatchReply": dispatch,
    "channel.inbound.run": run,
    "channel.inbound.ingress.createResolver": borrow(ingress, "createChannelIngressResolver"),
    "channel.inbound.ingress.resolve": borrow(ingress, "resolveChannelMessageIngress"),
    "channel.inbound.ingress.resolveStable": borrow(ingress, "resolveStableChannelMessageIngress"),
    "channel.reply.dispatchReplyWithBufferedBlockDispatcher": dispatchBuffered,
    "channel.reply.finalizeInboundContext": finalizeInboundContext,
    "channel.routing.resolveAgentRoute": resolveAgentRoute,
  };
  for (const [group, subpath, names] of BORROWED) {
    for (const name of names.split(" ")) runtime[`channel.${group}.${name}`] = borrow(subpath, name);
  }
  const turns = { runChannelInboundEvent: run, dispatchChannelInboundReply: dispatch };
  const buffered = { dispatchReplyWithBufferedBlockDispatcher: dispatchBuffered };
  /** @type {Record<string, Record<string, Function>>} */
  const sdk = {
    "channel-inbound": { ...turns, dispatchChannelInboundTurn: dispatch },
    "inbound-reply-dispatch": turns,
    // No plugin imports this one. The package's helpers, such as dispatchInboundDirectDm, end in these two.
    "channel-turn": { dispatchRoutedChannelTurn: dispatch, dispatchAssembledChannelTurn: dispatch },
    "reply-runtime": buffered,
    "reply-dispatch-runtime": buffered,
    "plugin-runtime": { dispatchPluginInteractiveHandler: interact ?? absent, createChannelInteractiveDispatcher: interactiveDispatcher(interact ?? absent) },
  };
  return { runtime, sdk };
}

module.exports = { channelMembers };
