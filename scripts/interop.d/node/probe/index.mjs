// @ts-check
// A Gateway plugin through which the checks reach what only an agent's turn would otherwise call.
import { createHash } from "node:crypto";
import { getAgentWorkspaceAccess, prepareAgentWorkspaceAttachments } from "openclaw/plugin-sdk/agent-workspace-runtime";

/** Calls a method of a workspace's access. Bytes come back as their digest. @param {{dir: string, method: string, args: unknown[]}} params */
async function call({ dir, method, args }) {
  const target = method.split(".").reduce((/** @type {any} */ object, key) => object[key], getAgentWorkspaceAccess(dir));
  const result = await target(...args);
  return result instanceof Uint8Array ? createHash("sha256").update(result).digest("hex") : result;
}

/** Stages a received file in a workspace, as the start of a turn does. @param {{dir: string, path: string}} params */
const attach = ({ dir, path }) =>
  prepareAgentWorkspaceAttachments({ workspaceDir: dir, turn: { media: [{ path }], timeoutMs: 60_000 }, assertCurrent() {} });

export default {
  id: "probe",
  /** @param {import("openclaw/plugin-sdk/plugin-entry").OpenClawPluginApi} api */
  register(api) {
    for (const [name, run] of Object.entries({ call, attach })) {
      api.registerGatewayMethod(`probe.${name}`, ({ params, respond }) =>
        run(/** @type {any} */ (params)).then(
          (result) => respond(true, { result }),
          (error) => respond(false, undefined, { code: "UNAVAILABLE", message: String(error) }),
        ),
      );
    }
  },
};
