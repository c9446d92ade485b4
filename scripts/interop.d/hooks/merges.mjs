// @ts-check
// The real hook runner and ours get the same seeded handlers, and must call the same ones with the same events and agree.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { check, read, scratch } from "../node/harness.mjs";

const trialsPerHook = 500;

let seed = 1;
/** @template T @param {T[]} choices */
const pick = (...choices) => choices[(seed = (seed * 48271) % 2147483647) % choices.length];
const text = () => pick(undefined, "", "a", "b");
/** For texts that are joined. In OpenClaw an empty one erases those of earlier plugins, and here it adds nothing. */
const part = () => pick(undefined, "a", "b");
const flag = () => pick(undefined, undefined, false, true);
const thing = () => pick(undefined, { text: "1" }, { text: "2" });
const around = () => ({ prependContext: part(), appendContext: part() });
const claim = () => ({ handled: flag(), text: text() });

/** How to make a result, for each hook whose handlers run in turn. @type {Record<string, () => unknown>} */
const results = {
  before_model_resolve: () => ({ modelOverride: text(), providerOverride: text() }),
  agent_turn_prepare: around,
  heartbeat_prompt_contribution: around,
  before_prompt_build: () => ({ ...around(), systemPrompt: text(), prependSystemContext: part(), appendSystemContext: part(), toolsAllow: pick(undefined, [], ["a"], ["a", "b"], ["b"]) }),
  before_agent_run: () => pick(/** @type {unknown} */ (null), { outcome: "pass" }, { outcome: "pass" }, { outcome: "block", reason: text(), message: text() }, { outcome: "pass", reason: "a" }),
  before_agent_finalize: () => ({ action: pick("continue", "revise", "revise", "finalize"), reason: part(), retry: pick(undefined, { instruction: " a " }, { instruction: "" }) }),
  before_agent_reply: claim,
  inbound_claim: claim,
  before_dispatch: claim,
  reply_dispatch: claim,
  before_tool_call: () => ({ block: flag(), blockReason: text(), params: thing(), requireApproval: thing() }),
  resolve_exec_env: () => pick(/** @type {object} */ ({ A: "1" }), { A: "2", B: "2" }),
  tool_result_persist: () => ({ message: thing() }),
  before_message_write: () => ({ block: flag(), message: thing() }),
  message_sending: () => ({ cancel: flag(), cancelReason: text(), content: text(), metadata: thing() }),
  reply_payload_sending: () => ({ cancel: flag(), reason: text(), payload: thing() }),
  subagent_delivery_target: () => ({ origin: thing() }),
  before_install: () => ({ block: flag(), blockReason: text(), findings: pick(undefined, [], [1], [2, 3]) }),
};
const event = { toolName: "t", params: {}, message: { text: "0" }, payload: { text: "0" } };

/** Puts either side's result in one form, without what means "no change". @param {any} result */
function meaning(result) {
  const r = structuredClone(result?.decision ?? result ?? {});
  if (r.outcome) [r.block, r.outcome] = [r.outcome === "block", undefined];
  if (r.retries) [r.retry, r.retries] = [r.retries[0], undefined];
  if (r.toolsAllow) {
    /** @type {string[][]} */
    const lists = Array.isArray(r.toolsAllow[0]) ? r.toolsAllow : [r.toolsAllow];
    r.toolsAllow = `only ${["a", "b"].filter((tool) => lists.every((list) => list.includes(tool)))}`;
  }
  if (r.block === true && typeof r.message === "object") delete r.message;
  if (r.action === "continue" || r.action === "finalize") delete r.retry;
  delete r.requireApproval?.pluginId;
  const idle = (/** @type {any} */ value) => value === undefined || value === false || value.length === 0 || value.text === "0";
  return Object.fromEntries(Object.entries(r).filter(([, value]) => !idle(value)));
}

/** Finds a function by its name in the chunks of the real package. @param {string} name @returns {Promise<any>} */
async function real(name) {
  const dist = `${scratch}/../node_modules/openclaw/dist`;
  const chunk = fs.globSync(`${dist}/hook*.mjs`).find((file) => read(file).includes(`function ${name}(`));
  return Object.values(await import(String(chunk))).find((value) => value.name === name);
}

/** @typedef {{hook: string, handlers: {priority: number, throws: boolean, result: unknown}[]}} Trial */

/** @param {(registry: object, options: object) => any} createHookRunner @param {Trial} trial */
async function theirs(createHookRunner, { hook, handlers }) {
  /** @type {unknown[]} */
  const calls = [];
  const typedHooks = handlers.map(({ priority, throws, result }, i) => ({
    pluginId: String(i),
    hookName: hook,
    priority,
    handler(/** @type {unknown} */ seen) {
      calls.push([i, structuredClone(seen)]);
      if (throws) throw new Error("thrown");
      return structuredClone(result);
    },
  }));
  // The Gateway makes its runner with this policy, which the checks of gateways.mjs confirm.
  const failurePolicyByHook = { before_install: "fail-closed", before_tool_call: "fail-closed" };
  const runner = createHookRunner({ typedHooks, plugins: [] }, { failurePolicyByHook });
  try {
    return { calls, failed: false, result: meaning(await runner[`run_${hook}`.replace(/_(.)/g, (_, c) => c.toUpperCase())](event, {})) };
  } catch {
    return { calls, failed: true, result: {} };
  }
}

export async function checkMerges() {
  const createHookRunner = await real("createHookRunner");
  for (const [hook, make] of Object.entries(results)) {
    const handler = () => ({ priority: pick(-1, 0, 0, 5), throws: pick(...Array(7).fill(false), true), result: pick(undefined, make(), make(), make()) });
    const lines = Array.from({ length: trialsPerHook }, () => JSON.stringify({ hook, event, handlers: Array.from({ length: pick(1, 2, 3, 4) }, handler) }));
    await check(`${hook}: ${trialsPerHook} sets of handlers`, async () => {
      const answers = execFileSync(`${scratch}/../fold`, { input: lines.join("\n"), encoding: "utf8" }).split("\n");
      for (const [i, line] of lines.entries()) {
        const ours = JSON.parse(answers[i]);
        assert.deepEqual({ ...ours, result: meaning(ours.result), line }, { ...(await theirs(createHookRunner, JSON.parse(line))), line });
      }
    });
  }
}
