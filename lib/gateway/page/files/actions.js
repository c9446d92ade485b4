// @ts-check
// The buttons of plugins' session actions.
import { announce, button, dialog, el } from "./dom.js";
import { call } from "./gateway.js";

/**
 * @typedef {{pluginId: string, actionId: string, surface: string, label: string, description?: string, schema?: unknown}} Action
 * @typedef {{sessionKey?: string, agentId?: string}} Subject
 */

/** @param {Action[]} actions @param {Subject} subject */
export function actionButtons(actions, subject) {
  const buttons = actions.map((action) => button(action.label, () => (action.schema ? askForPayload(action, subject) : run(action, subject))));
  buttons.forEach((element, i) => (element.title = actions[i].description ?? ""));
  return buttons.length > 0 && el("div.actions", {}, ...buttons);
}

/** @param {Action} action @param {Subject} subject @param {unknown} [payload] */
async function run({ pluginId, actionId, label }, subject, payload) {
  const answer = await call("plugins.sessionAction", { pluginId, actionId, ...subject, payload });
  if (!answer.ok) throw new Error(`${label}: ${answer.error}`);
  const outcome = answer.reply?.text ?? answer.reply ?? answer.result ?? "done";
  announce(`${label}: ${typeof outcome === "string" ? outcome : JSON.stringify(outcome)}`);
}

/** @param {Action} action @param {Subject} subject */
function askForPayload(action, subject) {
  const payload = /** @type {HTMLTextAreaElement} */ (el("textarea", { value: "{}", rows: 4, spellcheck: false }));
  const problem = el("p.reason", { role: "alert" });
  async function submit() {
    try {
      await run(action, subject, JSON.parse(payload.value));
      form.close();
    } catch (error) {
      problem.textContent = /** @type {Error} */ (error).message;
    }
  }
  const form = dialog(
    action.label,
    el("p.note", {}, action.description),
    el("label", {}, "Payload, as JSON", payload),
    el("details", {}, el("summary", {}, "Its schema"), el("pre", {}, JSON.stringify(action.schema, null, 2))),
    problem,
    el("div.actions", {}, button("Run", submit, "primary"), button("Cancel", () => form.close())),
  );
}
