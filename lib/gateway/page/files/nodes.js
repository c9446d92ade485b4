// @ts-check
// The devices that wait for approval, and those that are paired.
import { announce, badge, button, Card, chips, code, dialog, el, facts, heading, row } from "./dom.js";
import { call, follow } from "./gateway.js";
import { ago } from "./time.js";

/**
 * @typedef {{displayName?: string, platform?: string, remoteIp?: string}} Machine
 * @typedef {Machine & {requestId: string, ts: number, deviceId?: string, nodeId?: string, role?: string, scopes?: string[], commands?: string[]}} Request
 * @typedef {Machine & {nodeId: string, version?: string, connected: boolean, approvalState: string, commands: string[]}} Node
 * @typedef {Machine & {deviceId: string, roles: string[], scopes: string[], approvedAtMs: number}} Device
 */

export const pairingEvents = ["device.pair.requested", "device.pair.resolved", "node.pair.requested", "node.pair.resolved"];

/** @param {Machine} machine */
const nameOf = (machine) => machine.displayName ?? "Unnamed device";

/** @param {string} id */
const shortId = (id) => el("span.id", { title: id }, id.slice(0, 12));

/** @param {AbortSignal} signal */
export function nodes(signal) {
  const requests = new Card("Waiting for approval", "Nothing is waiting. A new device appears here as soon as it connects.");
  const join = `oc-gateway node --url ${location.origin.replace("http", "ws")} --workspace DIR`;
  const paired = new Card("Nodes", "No node is paired. To add one, set ", code("OPENCLAW_GATEWAY_TOKEN"), " and run this on its machine.", el("pre", {}, join));
  const operators = new Card("Operators' devices");
  operators.element.hidden = true;

  async function loadRequests() {
    const [devices, commands] = await Promise.all([call("device.pair.list"), call("node.pair.list")]);
    requests.show([...devices.pending, ...commands.pending].sort((a, b) => a.ts - b.ts), requestRow);
    const others = devices.paired.filter((/** @type {Device} */ device) => device.roles.includes("operator"));
    operators.show(others, operatorRow);
    operators.element.hidden = others.length === 0;
  }
  const refreshers = [
    follow(signal, loadRequests, { events: pairingEvents, fail: requests.fail }),
    follow(signal, async () => paired.show((await call("node.list")).nodes, nodeRow), { events: pairingEvents, fail: paired.fail }),
  ];

  /** @param {string} method @param {object} params @param {string} done */
  async function change(method, params, done) {
    await call(method, params);
    announce(done);
    for (const refresh of refreshers) refresh();
  }

  /** @param {Request} request */
  function requestRow(request) {
    const { requestId, nodeId, deviceId = "", role, scopes = [], commands = [] } = request;
    const [kind, name] = [nodeId ? "node" : "device", nameOf(request)];
    const wish = nodeId ? "It offers these commands." : `It asks to connect as ${role === "node" ? "a node" : "an operator"}.`;
    const approve = button(nodeId ? "Approve commands" : "Approve device", () => change(`${kind}.pair.approve`, { requestId }, `Approved ${name}.`), "primary");
    const reject = button("Reject", () => change(`${kind}.pair.reject`, { requestId }, `Rejected ${name}.`));
    return row({
      title: name,
      notes: [facts(shortId(nodeId ?? deviceId), request.platform, request.remoteIp, ago(request.ts)), wish],
      body: [chips([...scopes, ...commands]), el("div.actions", {}, approve, reject)],
    });
  }

  /** @param {Machine} machine @param {string} deviceId @param {string} role */
  function removeButton(machine, deviceId, role) {
    return button("Remove", () => {
      const remove = () => change("device.token.revoke", { deviceId, role }, `Removed ${nameOf(machine)}.`).finally(() => question.close());
      const question = dialog(
        `Remove ${nameOf(machine)}?`,
        el("p.note", {}, "It is disconnected at once, and has to be approved again."),
        el("div.actions", {}, button("Cancel", () => question.close()), button("Remove", remove, "primary")),
      );
    });
  }

  /** @param {Node} node */
  function nodeRow(node) {
    const unapproved = node.approvalState !== "approved" && badge(node.approvalState.replaceAll("-", " "), "warn");
    return row({
      title: nameOf(node),
      notes: [facts(shortId(node.nodeId), node.platform, node.version, node.remoteIp)],
      end: [unapproved, node.connected ? badge("connected", "good") : badge("offline", "plain"), removeButton(node, node.nodeId, "node")],
      body: [chips(node.commands)],
    });
  }

  /** @param {Device} device */
  function operatorRow(device) {
    const notes = [facts(shortId(device.deviceId), device.platform, el("span", {}, "approved ", ago(device.approvedAtMs)))];
    return row({ title: nameOf(device), notes, end: [removeButton(device, device.deviceId, "operator")], body: [chips(device.scopes)] });
  }

  return [heading("Nodes", "A node needs two approvals: its device, and then the commands that it offers."), requests.element, paired.element, operators.element];
}
