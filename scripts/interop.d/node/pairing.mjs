// @ts-check
// Pairing as a user does it: with the configuration and the commands that the node prints.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { createRequire } from "node:module";
import * as gateway from "./gateway.mjs";
import { check, read, scratch, until, workspace } from "./harness.mjs";
import { Child } from "./processes.mjs";
import { relayURL } from "./relay.mjs";

const { agentFiles, openclaw, rpc } = gateway;
const JSON5 = createRequire(import.meta.url)("json5");

/** @type {Child} */
let host;
let nodeId = "";

/** @param {string} name @param {string[]} args @param {Record<string, string>} [env] */
const startNode = (name, args, env) =>
  new Child(name, ["oc-gateway", "node", "--workspace", workspace, "--allow-read", `${scratch}/shared`, ...args], env);

/** Whether the Gateway would send this node a memory request. @param {string} id */
const usable = async (id) =>
  (await rpc("node.list")).nodes.some((/** @type {any} */ n) => n.nodeId === id && n.connected && n.commands.includes("workspace.memory"));

/** Runs a command on the paired node, and returns its payload. @param {string} command @param {object} params */
export const invoke = async (command, params) => (await rpc("node.invoke", { nodeId, command, params, idempotencyKey: randomUUID() })).payload;

/** Reports whether the node is ready for the other checks. */
export async function pair() {
  /** @type {Child} */
  let server;
  return (
    (await check("the Gateway starts", async () => (server = await gateway.start()))) &&
    (await check("the node asks for device pairing", async () => {
      host = startNode("node", ["--url", relayURL], { OPENCLAW_GATEWAY_TOKEN: gateway.token });
      const pending = await until(async () => (await rpc("device.pair.list")).pending[0]);
      assert.equal(pending.role, "node");
      nodeId = pending.deviceId;
    })) &&
    (await check("the Gateway reloads with the printed configuration", async () => {
      const printed = JSON5.parse((await until(() => /^ {4}\{$.*^ {4}\}$/ms.exec(host.log())))[0]);
      const rules = printed.plugins.entries["file-transfer"].config.nodes[nodeId];
      Object.assign(rules, { denyPaths: ["**/private/**"], followSymlinks: true });
      rules.allowReadPaths.push(`${scratch}/outside/**`); // more than the node will give
      gateway.configure(printed);
      await until(() => /hot reload applied.*file-transfer/.test(server.log()));
    })) &&
    (await check("the printed command approves the device, and the node returns by itself", async () => {
      await openclaw(...(await until(() => /openclaw (devices approve \S+)/.exec(host.log())))[1].split(" "));
      const { commands } = await until(async () => (await rpc("node.pair.list")).pending[0]);
      assert.equal(commands.sort().join(" "), "dir.fetch dir.list file.create file.fetch file.stat file.write workspace.memory workspace.skills");
    })) &&
    (await check("the commands are approved, with no restart", async () => {
      const { requestId } = (await rpc("node.pair.list")).pending[0];
      await openclaw("nodes", "approve", requestId);
      await until(() => usable(nodeId));
    }))
  );
}

export async function checkSetupCodes() {
  for (const form of ["setupCode", "joinUrl"]) {
    await check(`--pair with a real ${form} needs no token and no approval, and survives a restart`, async () => {
      const issued = await rpc("device.pair.setupCode", { publicUrl: `ws://${gateway.address}`, joinUrl: true, includeQr: false });
      for (const args of [["--pair", issued[form]], ["--pair", issued[form]], []]) {
        const node = startNode(form, args);
        const [, id] = await until(() => /node id (\w+)/.exec(node.log()));
        await until(() => usable(id));
        assert.equal(await node.stop(), 0);
        await until(async () => !(await usable(id)));
      }
      const latecomer = startNode(`late-${form}`, ["--pair", issued[form]]);
      assert.equal((await latecomer.exited)[0], 1);
      assert.match(latecomer.log(), /a code works once/);
    });
  }
}

export const checkRestart = () =>
  check("the paired node restarts with neither token nor URL", async () => {
    assert.equal(await host.stop(), 0);
    await until(async () => !(await usable(nodeId)));
    host = startNode("node", []);
    await until(() => usable(nodeId));
    assert.equal((await agentFiles("get", { name: "AGENTS.md" })).file.content, read(`${workspace}/AGENTS.md`));
    assert(!host.log().includes(gateway.token), "the token was logged");
  });

export const checkGone = () =>
  check("the Gateway does not fall back to its own files once the node is gone", async () => {
    await host.stop();
    await until(async () => !(await usable(nodeId)));
    await assert.rejects(agentFiles("get", { name: "AGENTS.md" }));
  });
