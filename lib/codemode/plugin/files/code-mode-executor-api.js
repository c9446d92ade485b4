// @ts-check
// OpenClaw's Code Mode executor interface, on the protocol of "oc-codemode executor".
// @ts-ignore: OpenClaw resolves this import when it loads the plugin.
import * as sdk from "openclaw/plugin-sdk/code-mode-executor-runtime";
import { Link } from "./link.mjs";

/**
 * @typedef {{timeoutMs: number}} Config
 * @typedef {{id: string, ok: boolean, json: string}} Settled
 * @typedef {{kind: "checkpoint"} | {kind: "continue", timeoutMs: number, settledRequests: Settled[], onConsumed?(): void}} Decision
 * @typedef {{onBoundary(boundary: object, context: object): Promise<Decision>, onInputConsumed?(): void, onNetworkContent?(): void}} Host
 * @typedef {{timeoutMs: number, signal?: AbortSignal, inlineHost?: Host}} Options
 */

/** OpenClaw expires its waiting cells itself, and may renew one without telling us. */
const snapshotTtlSeconds = 86400;

/** @type {Link | undefined} */
let current;

function connect() {
  if (!current || current.lost) {
    current = new Link();
    current.tell({ op: "configure", controller: sdk.CODE_MODE_CONTROLLER_SOURCE });
  }
  return current;
}

/** @type {(code: string, error: string, failurePhase?: string) => object} */
const failed = (code, error, failurePhase = "host") => ({
  status: "failed", code, error, failurePhase, bridgeDispatchStarted: false, output: sdk.EMPTY_CODE_MODE_OUTPUT,
});

/** Classifies an error, or the abort that caused it. @param {unknown} error @param {AbortSignal} [signal] */
function failure(error, signal) {
  const reason = signal?.aborted ? signal.reason : error;
  if (reason instanceof sdk.CodeModeHeadlessTimeoutError) return failed("timeout", "code mode timeout exceeded");
  if (signal?.aborted || reason instanceof sdk.CodeModeHeadlessAbortError) return failed("aborted", "code mode execution aborted");
  return failed("runtime_unavailable", error instanceof Error ? error.message : String(error));
}

/**
 * Sends a request that runs a cell, and takes the cell through its boundaries until it ends or parks.
 * @param {Link} link @param {{config: Config, [field: string]: unknown}} request @param {Options} options
 */
async function drive(link, request, { signal, inlineHost: host }) {
  const context = { signal: signal ?? new AbortController().signal, yieldSignal: new AbortController().signal, maxTimeoutMs: request.config.timeoutMs };
  let target = 0;
  /** @type {any} */
  let reply;
  /** @param {object} request @param {() => void} [onConsumed] */
  const step = async (request, onConsumed) => {
    signal?.throwIfAborted();
    const sent = link.send(request);
    target = sent.id;
    onConsumed?.(); // the replies are copied
    reply = await sent.reply;
    if (reply.networkContentObserved) host?.onNetworkContent?.();
    signal?.throwIfAborted();
  };
  const abort = () => link.tell({ op: "abort", target });
  signal?.addEventListener("abort", abort);
  try {
    await step(request, host?.onInputConsumed);
    while (reply.status === "boundary") {
      const { continuation, output, canceledRequestIds } = reply;
      const decision = await host?.onBoundary({ ...reply, memoryUsedBytes: reply.retainedBytes }, context);
      if (decision?.kind !== "continue") {
        await step({ op: "park", continuation });
        if (!host) Object.assign(reply, { output, canceledRequestIds }); // no boundary has delivered them
      } else if (decision.timeoutMs > 0) {
        const { timeoutMs, settledRequests, onConsumed } = decision;
        await step({ op: "resume", continuation, config: { timeoutMs }, settledRequests }, onConsumed);
      } else {
        throw new sdk.CodeModeHeadlessTimeoutError();
      }
    }
    const { id, retainedBytes, ...result } = reply;
    return result.status === "waiting" ? { ...result, continuation: custody(link, result.continuation, retainedBytes) } : result;
  } catch (error) {
    link.tell({ op: "dispose", continuation: reply?.continuation ?? request.continuation });
    return failure(error, signal);
  } finally {
    signal?.removeEventListener("abort", abort);
  }
}

/** @param {Link} link @param {string} continuation @param {number} retainedBytes */
function custody(link, continuation, retainedBytes) {
  return {
    executor: "quickjs",
    retainedBytes,
    /** @param {{config: Config, settledRequests: Settled[]}} input @param {Options} options @returns {Promise<object>} */
    resume: ({ config: { timeoutMs }, settledRequests }, options) =>
      link.during(() => drive(link, { op: "resume", continuation, config: { timeoutMs }, settledRequests }, options)),
    dispose: () =>
      link.during(async () => {
        const reply = await link.send({ op: "dispose", continuation }).reply.catch(() => {}); // a lost process took its cells along
        if (reply?.error) throw new Error(reply.error);
      }),
  };
}

export const codeModeExecutor = {
  id: "quickjs",
  /** @param {{source: string, config: Config}} start @param {Options} options */
  async execute(start, options) {
    const link = connect(); // it starts while the source is checked
    let source;
    try {
      source = sdk.prepareSource(start.source);
    } catch (error) {
      return error instanceof sdk.ToolInputError ? failed("invalid_input", /** @type {Error} */ (error).message, "input") : failure(error);
    }
    if (start.config.timeoutMs <= 0) return failure(new sdk.CodeModeHeadlessTimeoutError());
    const config = { ...start.config, snapshotTtlSeconds };
    return link.during(() => drive(link, { ...start, op: "execute", source, config, inline: true }, options));
  },
};
