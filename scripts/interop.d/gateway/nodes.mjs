// @ts-check
// The workspace on a node: OpenClaw's own host, and ours.
import assert from "node:assert/strict";
import { check, read, scratch, until, writeTree } from "../node/harness.mjs";
import { Child } from "../node/processes.mjs";
import { connect } from "./clients.mjs";
import { call, configure, files, openclaw, openclawCli, ours, pending, port, token, tool } from "./serve.mjs";

/** Makes a node's workspace, whose notes and skill name their owner. @param {string} owner */
function makeWorkspace(owner) {
  const root = `${scratch}/${owner}/notes`;
  writeTree(root, {
    "AGENTS.md": `Rules of ${owner}.\n`,
    "MEMORY.md": `The kettle of ${owner} is described in label.txt\n`,
    "memory/long.md": "记忆".repeat(1500),
    "skills/brew/SKILL.md": `---\nname: brew\ndescription: Tea of ${owner}\n---\nBoil.\n`,
  });
  return root;
}

const cell = `
  const { results } = await memory_search({ query: "where is the kettle described" });
  const name = results[0].snippet.match(/\\S+\\.txt/)[0];
  const label = await MCP.files.readTextFile({ path: ${JSON.stringify(files)} + "/" + name });
  return [results[0].snippet.split("\\n")[0], label.content[0].text].join(": ");`;

/** @param {string} owner @param {string} nodeId @param {string} remoteRoot */
async function checkWorkspace(owner, nodeId, remoteRoot) {
  configure({ nodeId, remoteRoot });
  await check(`${owner}: agents.files read and write`, async () => {
    await until(async () => (await call("agents.files.list", { agentId: "main" })).workspace === remoteRoot);
    assert.equal((await call("agents.files.get", { agentId: "main", name: "AGENTS.md" })).file.content, `Rules of ${owner}.\n`);
    await call("agents.files.set", { agentId: "main", name: "SOUL.md", content: "Be brief.\n" });
    assert.equal(read(`${remoteRoot}/SOUL.md`), "Be brief.\n");
  });
  await check(`${owner}: memory_get, in several duplex fragments`, async () =>
    assert.equal((await tool("memory_get", { path: "memory/long.md" })).text, "记忆".repeat(1500)));
  await check(`${owner}: skills.status`, async () => assert.match(JSON.stringify(await call("skills.status")), new RegExp(`Tea of ${owner}`)));
  await check(`${owner}: node.invoke of file.stat`, async () =>
    assert.equal((await call("node.invoke", { nodeId, command: "file.stat", params: { path: `${remoteRoot}/memory/long.md` } })).payload.size, 9000));
  await check(`${owner}: one cell searches the node's memory and calls server-filesystem`, async () => {
    await until(async () => (await tool("memory_search", { query: "kettle" })).results.length);
    const client = await connect();
    const result = JSON.stringify(await client.callTool({ name: "exec", arguments: { code: cell } }));
    await client.close();
    assert.ok(result.includes(`The kettle of ${owner} is described in label.txt: descale monthly`), result);
  });
  await check(`${owner}: a new note reaches the index`, async () => {
    writeTree(remoteRoot, { "memory/new.md": "A samovar has arrived.\n" });
    await until(async () => (await tool("memory_search", { query: "samovar" })).results[0].path === "memory/new.md");
  });
}

/** @param {string} owner @param {string} nodeId */
function checkRevocation(owner, nodeId) {
  return check(`${owner}: once it is removed, no local file stands in`, async () => {
    await ours("pair", "remove", nodeId);
    await assert.rejects(call("agents.files.get", { agentId: "main", name: "AGENTS.md" }), /WORKSPACE_ACCESS_UNAVAILABLE/);
  });
}

export async function checkRealNode() {
  const root = makeWorkspace("openclaw");
  const config = {
    update: { checkOnStart: false },
    nodeHost: { autoUpdate: { enabled: false }, browserProxy: { enabled: false } },
    agents: { defaults: { workspace: root } },
    plugins: { allow: ["file-transfer"] },
  };
  writeTree(`${scratch}/openclaw`, { ".openclaw/openclaw.json": JSON.stringify(config) });
  const argv = [process.execPath, openclawCli, "node", "run", "--host", "127.0.0.1", "--port", port];
  const launch = () => new Child("openclaw", argv, { OPENCLAW_GATEWAY_TOKEN: token });
  let host = launch();
  let nodeId = "";
  const paired = await check("openclaw node run pairs, by openclaw devices approve and nodes approve", async () => {
    const device = await pending("device");
    await host.stop(); // it does not try again by itself
    await openclaw("devices", "approve", device.requestId);
    host = launch();
    await openclaw("nodes", "approve", (await pending("node")).requestId);
    nodeId = device.deviceId;
    assert.equal((await call("node.describe", { nodeId })).approvalState, "approved");
  });
  if (paired) {
    await check("openclaw nodes invoke reaches it", async () => {
      const answer = await openclaw("nodes", "invoke", "--node", nodeId, "--command", "system.which", "--params", '{"bins":["sh"]}', "--json");
      assert.match(JSON.parse(answer).payload.bins.sh, /\/sh$/);
    });
    await checkWorkspace("openclaw", nodeId, root);
    await checkRevocation("openclaw", nodeId);
  }
  await host.stop();
}

export async function checkOurNode() {
  const root = makeWorkspace("ockit");
  const argv = ["oc-gateway", "node", "--url", `ws://127.0.0.1:${port}`, "--workspace", root, "--name", "ours"];
  const host = new Child("ockit", argv, { OPENCLAW_GATEWAY_TOKEN: token });
  let nodeId = "";
  const paired = await check("oc-gateway node pairs, by oc-gateway pair approve", async () => {
    const device = await pending("device");
    assert.equal(device.displayName, "ours");
    await ours("pair", "approve", device.requestId);
    await ours("pair", "approve", (await pending("node")).requestId);
    nodeId = device.deviceId;
  });
  if (paired) {
    await checkWorkspace("ockit", nodeId, root);
    await checkRevocation("ockit", nodeId);
  }
  await host.stop();
}
