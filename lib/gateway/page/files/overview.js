// @ts-check
// What the gateway runs, what is not ready and why, and what it was last asked to do.
import { actionButtons } from "./actions.js";
import { badge, Card, code, el, facts, heading, row } from "./dom.js";
import { call, follow } from "./gateway.js";
import { ago, duration } from "./time.js";

/**
 * @typedef {import("./actions.js").Action} Action
 * @typedef {{toolName: string, toolCallId: string, ts: number, outcome: string, door?: string, blockedBy?: string, agentId: string,
 *   sessionKey?: string, runId?: string, durationMs: number, hooksMs?: number, approvalMs?: number}} Call
 * @typedef {{pid: number, program: string, job?: string, startedAtMs: number}} Process
 * @typedef {{id: string, name?: string, version?: string, state: string, error?: string, restarts?: number, problems?: string[]}} Plugin
 * @typedef {{name: string, description: string, disabled: boolean, blockedByAllowlist: boolean, blockedByAgentFilter: boolean,
 *   missing: Record<"bins" | "anyBins" | "env" | "config" | "os", string[]>}} Skill
 * @typedef {{key: string, updatedAt?: number}} Session
 */

const shownCalls = 10;

/** @param {AbortSignal} signal */
export function overview(signal) {
  const calls = new Card("Recent tool calls", "No tool has been called since the gateway started. A search under Memory is one.");
  const processes = new Card("Processes");
  const plugins = new Card("Plugins", "No plugin is loaded. Add a plugin's folder to ", code("plugins.load.paths"), ".");
  const skills = new Card("Skills", "No skill was found. A skill is a folder with a ", code("SKILL.md"), ", under ", code("skills/"), ".");
  const sessions = new Card("Sessions", "No session yet. Start one with ", code("oc-gateway agent"), ".");
  sessions.element.hidden = true;

  /** @param {string[]} surfaces @returns {Promise<Action[]>} */
  async function actionsOn(...surfaces) {
    const { sessionActions } = await call("plugins.uiDescriptors");
    return sessionActions.filter((/** @type {Action} */ action) => surfaces.includes(action.surface));
  }

  async function loadCalls() {
    const [recent, actions] = await Promise.all([call("tools.recent"), actionsOn("tool", "run")]);
    /** @type {Call[]} */
    const latest = recent.calls.slice(-shownCalls).reverse();
    calls.show(latest.map((one) => ({ ...one, actions: actions.filter((action) => action.surface === "tool" || one.runId) })), callRow);
  }

  async function loadPlugins() {
    const [status, actions] = await Promise.all([call("plugins.status"), actionsOn("settings")]);
    /** @type {Plugin[]} */
    const all = status.plugins;
    plugins.show(all.map((one) => ({ ...one, actions: actions.filter((action) => action.pluginId === one.id) })), pluginRow);
  }

  async function loadSkills() {
    /** @type {Skill[]} */
    const all = (await call("skills.status")).skills;
    skills.show(all.toSorted((a, b) => Number(!obstacle(a)) - Number(!obstacle(b))), skillRow);
  }

  /** Sessions are listed only for the sake of their actions. */
  async function loadSessions() {
    const actions = await actionsOn("session");
    sessions.element.hidden = actions.length === 0;
    /** @type {Session[]} */
    const all = actions.length > 0 ? (await call("sessions.list", { limit: 20 })).sessions : [];
    sessions.show(all.map(({ key, updatedAt }) => ({ key, updatedAt, actions })), sessionRow);
  }

  follow(signal, loadCalls, { events: ["tools.called"], everyMs: 15_000, fail: calls.fail });
  follow(signal, async () => processes.show((await call("dashboard.processes")).processes, processRow), { fail: processes.fail });
  follow(signal, loadPlugins, { fail: plugins.fail });
  follow(signal, loadSkills, { everyMs: 10_000, fail: skills.fail });
  follow(signal, loadSessions, { fail: sessions.fail });
  return [
    heading("Overview", "What the gateway is running, and what it was last asked to do."),
    el("div.columns", {}, el("div", {}, calls.element, processes.element), el("div", {}, plugins.element, sessions.element, skills.element)),
  ];
}

/** @param {Call & {actions: Action[]}} one */
function callRow(one) {
  const { sessionKey, agentId, hooksMs = 0, approvalMs = 0 } = one;
  const hooks = hooksMs >= 1 && `hooks ${duration(hooksMs)}`;
  const approval = approvalMs > 0 && `approval ${duration(approvalMs)}`;
  return row({
    title: one.toolName,
    notes: [facts(ago(one.ts), one.door, one.blockedBy && `by ${one.blockedBy}`, hooks, approval)],
    end: [one.outcome !== "ok" && badge(one.outcome.replace("tool_call_", "").replaceAll("_", " "), "bad"), el("span.figure", {}, duration(one.durationMs))],
    body: [actionButtons(one.actions, { sessionKey, agentId })],
  });
}

/** @param {Process} process */
const processRow = ({ program, job, pid, startedAtMs }) =>
  row({ title: program, notes: [facts(job, el("span", {}, "started ", ago(startedAtMs)))], end: [el("span.figure", {}, `pid ${pid}`)] });

/** @type {Record<string, "good" | "warn" | "bad">} */
const pluginTones = { running: "good", restarting: "warn", error: "bad" };

/** @param {Plugin & {actions: Action[]}} plugin */
function pluginRow({ id, name, version, state, error, restarts, problems = [], actions }) {
  const about = facts(name && name.toLowerCase() !== id && id, version, state === "idle" && "starts on its next use", !!restarts && `restarts: ${restarts}`);
  return row({
    title: name ?? id,
    notes: [about.hasChildNodes() && about, error, ...problems],
    end: [badge(state, pluginTones[state] ?? "plain")],
    body: [actionButtons(actions, {})],
  });
}

/** Says why a skill is not ready, if it is not. @param {Skill} skill */
function obstacle({ disabled, blockedByAllowlist, blockedByAgentFilter, missing }) {
  if (disabled) return "It is turned off in skills.entries.";
  if (blockedByAllowlist) return "It is not in skills.allowBundled.";
  if (blockedByAgentFilter) return "It is not among this agent's skills.";
  const needs = [
    ...missing.bins.map((name) => `the program ${name}`),
    ...(missing.anyBins.length > 0 ? [`the program ${missing.anyBins.join(" or ")}`] : []),
    ...missing.env.map((name) => `the variable ${name}`),
    ...missing.config.map((name) => `the setting ${name}`),
    ...(missing.os.length > 0 ? [`the system ${missing.os.join(" or ")}`] : []),
  ];
  return needs.length > 0 && `It needs ${new Intl.ListFormat("en").format(needs)}.`;
}

/** @param {Skill} skill */
function skillRow(skill) {
  const why = obstacle(skill);
  return row({ title: skill.name, notes: [why || el("span.clipped", {}, skill.description)], end: [why ? badge("not ready", "warn") : badge("ready", "good")] });
}

/** @param {Session & {actions: Action[]}} session */
const sessionRow = ({ key, updatedAt, actions }) =>
  row({ title: key, end: [!!updatedAt && el("span.figure", {}, ago(updatedAt))], body: [actionButtons(actions, { sessionKey: key })] });
