// Plan mode: after /plan the agent may only read. It submits a plan, a person approves it, and a new turn carries it out.
import { definePluginEntry } from "openclaw/plugin-sdk/plugin-entry";

type State = { planning: boolean };

const NAMESPACE = "plan";
const TAG = "carry-out";

export default definePluginEntry({
  id: "plan-mode",
  name: "Plan mode",
  description: "The agent only reads until its plan is approved.",
  register(api) {
    const { enqueueNextTurnInjection, scheduleSessionTurn, unscheduleSessionTurnsByTag } = api.session.workflow;
    const { patchSessionEntry } = api.runtime.agent.session;
    const { readOnlyTools } = api.pluginConfig as { readOnlyTools: string[] };
    const setPlanning = (sessionKey: string, planning: boolean) =>
      patchSessionEntry({
        sessionKey,
        update: ({ pluginExtensions }) => ({ pluginExtensions: { ...pluginExtensions, [api.id]: { [NAMESPACE]: { planning } } } }),
      });

    async function begin(sessionKey: string) {
      await setPlanning(sessionKey, true);
      await unscheduleSessionTurnsByTag({ sessionKey, tag: TAG });
      await enqueueNextTurnInjection({ sessionKey, idempotencyKey: "begin", text: "Plan mode is on. Only read, and then call submit_plan." });
    }

    async function carryOut(sessionKey: string, plan: string) {
      const { enqueued } = await enqueueNextTurnInjection({ sessionKey, text: `This plan was approved:\n\n${plan}` });
      if (!enqueued) throw new Error("the plan could not be stored");
      await setPlanning(sessionKey, false);
      const scheduled = await scheduleSessionTurn({ sessionKey, tag: TAG, delayMs: 0, message: "Carry out the approved plan." });
      const text = scheduled ? "Approved. End this turn: the next one carries out the plan." : "Approved. Carry out the plan.";
      return { content: [{ type: "text" as const, text }], details: { scheduled: Boolean(scheduled) } };
    }

    api.session.state.registerSessionExtension({ namespace: NAMESPACE, description: "Whether the session is planning" });

    api.registerCommand({
      name: "plan",
      description: "Let the agent only read, until its plan is approved.",
      handler: async ({ sessionKey = "main" }) => {
        await begin(sessionKey);
        return { text: "Plan mode is on." };
      },
    });

    // The calls that code makes inside exec meet this policy too.
    api.registerTrustedToolPolicy({
      id: "read-only",
      description: "Blocks tools that act while a session is planning.",
      evaluate({ toolName, params }, ctx) {
        const planning = (ctx.getSessionExtension?.(NAMESPACE) as State | undefined)?.planning;
        if (toolName === "submit_plan") {
          if (!planning) return { block: true, blockReason: "Plan mode is off." };
          return { requireApproval: { title: "Carry out this plan?", description: String(params.plan), allowedDecisions: ["allow-once", "deny"] } };
        }
        if (planning && !readOnlyTools.includes(toolName)) {
          return { block: true, blockReason: "Plan mode is on: call submit_plan first." };
        }
      },
    });

    api.registerTool(
      ({ sessionKey = "main" }) => ({
        name: "submit_plan",
        label: "Submit a plan",
        description: "In plan mode, ask the user to approve a plan.",
        parameters: { type: "object", required: ["plan"], properties: { plan: { type: "string", minLength: 1, maxLength: 30000 } } },
        execute: (_, params) => carryOut(sessionKey, (params as { plan: string }).plan),
      }),
      { name: "submit_plan" },
    );

    api.session.controls.registerSessionAction({
      id: "leave",
      description: "Leave plan mode without a plan",
      requiredScopes: ["operator.approvals"],
      async handler({ sessionKey }) {
        if (!sessionKey) return { ok: false, error: "it needs a session" };
        await setPlanning(sessionKey, false);
        await enqueueNextTurnInjection({ sessionKey, idempotencyKey: "leave", text: "Plan mode is off." });
      },
    });
  },
});
