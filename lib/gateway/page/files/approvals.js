// @ts-check
// The actions that wait for a person's decision.
import { announce, badge, button, Card, code, el, facts, heading, row } from "./dom.js";
import { call, follow } from "./gateway.js";
import { left } from "./time.js";

/**
 * @typedef {"allow-once" | "allow-always" | "deny"} Decision
 * @typedef {{id: string, expiresAtMs: number, request: {title: string, description: string, detail?: string, severity?: string, scope?: object,
 *   allowedDecisions?: Decision[], toolName?: string, pluginId?: string, agentId?: string, sessionKey?: string}}} Approval
 */

export const approvalEvents = ["plugin.approval.requested", "plugin.approval.resolved"];

/** @type {{decision: Decision, label: string, done: string, look: "primary" | "plain"}[]} */
const choices = [
  { decision: "allow-once", label: "Allow once", done: "Allowed once", look: "primary" },
  { decision: "allow-always", label: "Always allow", done: "Always allowed", look: "plain" },
  { decision: "deny", label: "Deny", done: "Denied", look: "plain" },
];

/** @param {AbortSignal} signal */
export function approvals(signal) {
  const card = new Card("Waiting for a decision", "Nothing is waiting. A tool call appears here when a plugin's hook returns ", code("requireApproval"), ".");
  follow(signal, async () => card.show(await call("plugin.approval.list"), approvalRow), { events: approvalEvents, fail: card.fail });
  return [heading("Approvals", "A call that nobody answers in time is denied."), card.element];
}

/** @param {Approval} approval */
function approvalRow({ id, expiresAtMs, request }) {
  const { title, severity = "warning", toolName, pluginId, agentId, sessionKey, allowedDecisions } = request;
  const offered = choices.filter(({ decision }) => decision === "deny" || (allowedDecisions?.includes(decision) ?? true));
  const buttons = offered.map(({ decision, label, done, look }) =>
    button(label, () => call("plugin.approval.resolve", { id, decision }).then(() => announce(`${done}: ${title}`)), look),
  );
  return row({
    title,
    notes: [facts(toolName, pluginId && `plugin ${pluginId}`, agentId && `agent ${agentId}`, sessionKey && `session ${sessionKey}`, left(expiresAtMs))],
    end: [badge(severity, severity === "critical" ? "bad" : severity === "info" ? "plain" : "warn")],
    body: [
      el("p.prose", {}, request.description),
      request.scope && el("pre", { tabIndex: 0, "aria-label": "Scope" }, JSON.stringify(request.scope, null, 2)),
      request.detail && el("pre", { tabIndex: 0, "aria-label": "Detail" }, request.detail),
      el("div.actions", {}, ...buttons),
    ],
  });
}
