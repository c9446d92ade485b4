// @ts-check
// Workspaces: our answers beside those of the real Gateway, and a workspace on the real "openclaw node run".
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { check, read, scratch, sha256, until, writeTree } from "../node/harness.mjs";
import { Child, environment } from "../node/processes.mjs";
import { openclawCli as cli, token } from "./serve.mjs";

const ws = `${scratch}/space`;
const quiet = { update: { checkOnStart: false }, models: { catalogRefresh: { enabled: false } }, discovery: { mdns: { mode: "off" } } };

/** @param {string} name @param {object} [openclaw] @param {string} [header] */
const skill = (name, openclaw = {}, header = "") =>
  `---\nname: ${name}\ndescription: About ${name}\nmetadata: ${JSON.stringify({ openclaw })}\n${header}\n---\nSteps of ${name}.\n`;

const installers = [{ kind: "go", module: "example.com/widget@latest", bins: ["widget"] }, { id: "npm", kind: "node", package: "widget" }];
const files = {
  "AGENTS.md": "Be exact.\n",
  "SOUL.md": "Be kind. ✓\n",
  "IDENTITY.md": "Otter.\n",
  "USER.md": "Ada.\n",
  "MEMORY.md": "Green tea at noon.\n",
  "skills/plain/SKILL.md": skill("plain", { emoji: "🍵", homepage: "https://example.com" }),
  "skills/plain/more.txt": "detail",
  "skills/needy/SKILL.md": skill("needy", { requires: { bins: ["sh", "widget"], anyBins: ["a1", "a2"] }, install: installers }),
  "skills/keyed/SKILL.md": skill("keyed", { primaryEnv: "KEY", requires: { env: ["KEY", "OTHER"], config: ["gateway.auth.token", "no.such"] } }),
  "skills/apple/SKILL.md": skill("apple", { os: ["darwin"], install: installers }),
  "skills/always/SKILL.md": skill("always", { always: true, requires: { bins: ["widget"] } }),
  "skills/manual/SKILL.md": skill("manual", {}, "disable-model-invocation: true\nuser-invocable: false"),
  "skills/off/SKILL.md": skill("off"),
  ".agents/skills/project/SKILL.md": skill("project"),
};

const shared = {
  ...quiet,
  logging: { file: `${scratch}/space.jsonl` },
  gateway: { mode: "local", auth: { mode: "token", token }, controlUi: { enabled: false } },
  agents: { defaults: { workspace: ws, skipBootstrap: true, heartbeat: { every: "0m" } } },
  skills: { entries: { off: { enabled: false }, keyed: { apiKey: "k" } }, load: { extraDirs: [`${scratch}/extra`] } },
  memory: { search: { provider: "none" } },
  plugins: { allow: ["memory-core"] },
};

/** @param {string} home @param {object} config */
function configure(home, config) {
  writeTree(`${scratch}/${home}/.openclaw`, { "next.json": JSON.stringify(config) });
  fs.renameSync(`${scratch}/${home}/.openclaw/next.json`, `${scratch}/${home}/.openclaw/openclaw.json`);
}

/** Calls a method on a connection of its own. Returns the payload, or {error}. @param {number} port @param {string} method @param {object} [params] @returns {Promise<any>} */
function rpc(port, method, params = {}) {
  const client = { id: "gateway-client", mode: "backend", version: "1", platform: "linux" };
  const login = { minProtocol: 4, maxProtocol: 4, role: "operator", scopes: ["operator.admin"], client, auth: { token } };
  const socket = new WebSocket(`ws://127.0.0.1:${port}`);
  return new Promise((resolve, reject) => {
    socket.onclose = () => reject(new Error(`${method}: the socket closed`));
    socket.onerror = () => reject(new Error(`${method}: the socket failed`));
    socket.onmessage = ({ data }) => {
      const frame = JSON.parse(data);
      if (frame.event === "connect.challenge") socket.send(JSON.stringify({ type: "req", id: "1", method: "connect", params: login }));
      else if (frame.id === "1") socket.send(JSON.stringify({ type: "req", id: "2", method, params }));
      else if (frame.id === "2") resolve(frame.ok ? frame.payload : { error: frame.error });
    };
  }).finally(() => socket.close());
}

const [ours, theirs] = [18791, 18801];

export async function checkWorkspaces() {
  writeTree(ws, files);
  writeTree(`${scratch}/extra`, { "plain/SKILL.md": skill("plain"), "extra/SKILL.md": skill("extra") });
  configure("space-ours", shared);
  const gateway = new Child("space-ours", ["oc-gateway", "serve", "--port", `${ours}`]);
  await until(() => rpc(ours, "health"));
  await compareContext();
  await compareMethods();
  await checkRealNode();
  await gateway.stop();
}

async function compareContext() {
  const { resolveBootstrapContextForRun } = await import("openclaw/plugin-sdk/agent-harness-runtime");
  /** Returns each side's documents as [path, content]. @param {string} audience @param {string} sessionKey @param {object} budgets */
  async function both(audience, sessionKey, budgets = {}) {
    const config = { agents: { defaults: { workspace: ws, ...budgets } } };
    configure("space-sdk", config);
    const argv = ["context", "--json", "--audience", audience];
    const c = JSON.parse(execFileSync("oc-gateway", argv, { env: environment("space-sdk"), encoding: "utf8" }));
    const [, path, content] = /^## (.*?)\n\n(.*)$/s.exec(c.instructions) ?? [];
    const { contextFiles } = await resolveBootstrapContextForRun({ workspaceDir: ws, sessionKey, config });
    return [[{ path, content }, ...c.persona, ...c.project], contextFiles.filter((f) => !f.content.startsWith("[MISSING]"))].map((side) =>
      side.map((f) => [f.path, f.content]),
    );
  }
  const sessions = { direct: "main", group: "chat:group:1", channel: "chat:channel:1", cron: "cron:1", subagent: "subagent:1" };
  for (const [audience, key] of Object.entries(sessions)) {
    await check(`context for the audience ${audience} has OpenClaw's documents`, async () => {
      const [mine, real] = await both(audience, `agent:main:${key}`);
      assert.deepEqual(mine, real);
    });
  }
  await check("context spends the budgets as OpenClaw does", async () => {
    const prose = "Some background.\n".repeat(1000);
    writeTree(ws, { "AGENTS.md": `${prose}Never push.\n${prose}`, "USER.md": prose, "MEMORY.md": prose });
    const [mine, real] = await both("direct", "agent:main:long", { bootstrapMaxChars: 9000, bootstrapTotalMaxChars: 100_000 });
    assert.deepEqual(mine.map(([path]) => path), real.map(([path]) => path));
    for (const i of [3, 4]) assert(Math.abs(mine[i][1].length - real[i][1].length) < 10, `${mine[i][0]}: ${mine[i][1].length}, ${real[i][1].length}`);
    for (const [[, agents]] of [mine, real]) assert(agents.length <= 9000 && agents.includes("Never push."));
  });
  writeTree(ws, files);
}

async function compareMethods() {
  configure("space-theirs", shared);
  const argv = [process.execPath, cli, "gateway", "run", "--port", `${theirs}`];
  const real = new Child("space-theirs", argv, { OPENCLAW_SKIP_CHANNELS: "1", OPENCLAW_SKIP_CRON: "1" });
  await until(async () => (await fetch(`http://127.0.0.1:${theirs}/readyz`)).ok);
  /** @param {string} what @param {string} method @param {object} params @param {(answer: any) => unknown} pick */
  const same = (what, method, params, pick = (answer) => answer) =>
    check(`${method}, ${what}, answers as the real Gateway does`, async () => {
      const request = { agentId: "main", ...params };
      assert.deepEqual(pick(await rpc(ours, method, request)), pick(await rpc(theirs, method, request)));
    });
  await same("all documents", "agents.files.list", {});
  await same("a document", "agents.files.get", { name: "SOUL.md" });
  await same("a missing one", "agents.files.get", { name: "BOOTSTRAP.md" });
  await same("another file", "agents.files.get", { name: "notes.txt" });
  await same("an unknown agent", "agents.files.get", { name: "SOUL.md", agentId: "nobody" });
  await same("a conflict", "agents.files.set", { name: "SOUL.md", content: "x", expectedHash: sha256("old") });
  const edit = { name: "SOUL.md", content: files["SOUL.md"], expectedHash: sha256(files["SOUL.md"]) };
  await same("an edit", "agents.files.set", edit, (answer) => ({ ...answer, file: { ...answer.file, updatedAtMs: 0 } }));
  await same("every skill but the bundled ones", "skills.status", {}, (status) => {
    const skills = status.skills.filter((/** @type {any} */ s) => !s.filePath.includes("/node_modules/"));
    assert.equal(skills.length, 9);
    return { ...status, managedSkillsDir: status.managedSkillsDir.replace(/space-(ours|theirs)/, ""), skills };
  });
  await real.stop();
}

const lampPlugin = `export default { id: "lamp", register(api) { api.registerNodeHostCommand({
  command: "lamp.set", hasActiveWork: () => false, handle: async (params) => JSON.stringify({ now: JSON.parse(params).level }),
  agentTool: { name: "lamp", description: "Dims the lamp.", parameters: { type: "object", properties: { level: { type: "integer" } } } },
}) } };`;

/** Pairs the real node host, and makes its workspace that of the default agent. */
async function startRealNode() {
  writeTree(`${scratch}/lamp`, {
    "index.mjs": lampPlugin,
    "package.json": JSON.stringify({ name: "lamp", type: "module", openclaw: { extensions: ["./index.mjs"] } }),
    "openclaw.plugin.json": JSON.stringify({ id: "lamp", activation: { onStartup: true }, configSchema: { type: "object" } }),
  });
  configure("space-node", {
    ...quiet,
    nodeHost: { autoUpdate: { enabled: false }, browserProxy: { enabled: false } },
    agents: shared.agents,
    plugins: { allow: ["file-transfer", "lamp"], load: { paths: [`${scratch}/lamp`] } },
  });
  const allow = ["workspace.memory", "workspace.skills", "file.stat", "file.fetch", "file.write", "file.create", "dir.list", "lamp.set"];
  const gateway = { ...shared.gateway, nodes: { commands: { allow } } };
  configure("space-ours", { gateway });
  const argv = [process.execPath, cli, "node", "run", "--host", "127.0.0.1", "--port", `${ours}`];
  const node = new Child("space-node", argv, { OPENCLAW_GATEWAY_TOKEN: token });
  const { requestId, nodeId } = await until(async () => (await rpc(ours, "node.pair.list")).pending[0]);
  await rpc(ours, "node.pair.approve", { requestId });
  const rules = { ask: "off", allowReadPaths: [ws, `${ws}/**`], allowWritePaths: [`${ws}/**`] };
  const config = { policyVersion: 2, workspaces: { main: { nodeId, remoteRoot: ws } }, nodes: { [nodeId]: rules } };
  configure("space-ours", { gateway, plugins: { entries: { "file-transfer": { config } } } });
  await until(async () => (await rpc(ours, "agents.files.list")).workspace === ws);
  return node;
}

/** @param {string} name @param {object} [args] */
async function tool(name, args = {}) {
  const answer = await rpc(ours, "tools.invoke", { name, args });
  assert(answer.ok, JSON.stringify(answer));
  return answer.output.details;
}

async function checkRealNode() {
  const node = await startRealNode();
  await check("real node: documents are read, replaced and created once", async () => {
    const { file } = await rpc(ours, "agents.files.get", { name: "SOUL.md" });
    assert.equal(file.content, files["SOUL.md"]);
    assert.equal((await rpc(ours, "agents.files.get", { name: "BOOTSTRAP.md" })).file.missing, true);
    assert.equal((await rpc(ours, "agents.files.set", { name: "SOUL.md", content: "新", expectedHash: file.hash })).error, undefined);
    fs.rmSync(`${ws}/IDENTITY.md`);
    const create = (/** @type {string} */ content) => rpc(ours, "agents.files.set", { name: "IDENTITY.md", content, expectedMissing: true });
    assert.equal((await create("first")).error, undefined);
    assert.equal((await create("second")).error.details.type, "agent_file_conflict");
    assert.deepEqual([read(`${ws}/SOUL.md`), read(`${ws}/IDENTITY.md`)], ["新", "first"]);
  });
  await check("real node: notes are read, appended to and searched", async () => {
    assert.match((await tool("memory_get", { path: "MEMORY.md" })).text, /Green tea/);
    assert.deepEqual(await tool("memory_append", { path: "memory/new/log.md", text: "Cocoa." }), { path: "memory/new/log.md", from: 1 });
    assert.equal(read(`${ws}/memory/new/log.md`), "Cocoa.\n");
    await until(async () => (await tool("memory_search", { query: "cocoa" })).results[0].path === "memory/new/log.md");
  });
  await check("real node: skills are listed, read and followed, and an install is refused", async () => {
    const names = async () => (await tool("skills_list")).skills.map((/** @type {any} */ s) => s.name);
    assert.deepEqual(await names(), ["always", "off", "plain", "project"]);
    assert.equal((await tool("skills_read", { name: "plain" })).content, files["skills/plain/SKILL.md"]);
    assert.equal((await tool("skills_read", { name: "plain", path: "more.txt" })).content, "detail");
    writeTree(ws, { "skills/late/SKILL.md": skill("late") });
    await until(async () => (await names()).includes("late"));
    const { error } = await rpc(ours, "skills.install", { source: "path", spec: `${scratch}/extra/extra` });
    assert.match(error.message, /oc-gateway node --allow-install/);
    assert.doesNotMatch(read(`${scratch}/space-ours.log`), /watch .* ended/);
  });
  await check("real node: its plugin's agentTool is called, directly and from a cell", async () => {
    assert.deepEqual(await tool("lamp", { level: 3 }), { now: 3 });
    assert.deepEqual((await tool("exec", { code: "return (await MCP.ockit.lamp({level: 4})).structuredContent" })).value, { now: 4 });
  });
  await check("real node: without it the workspace is unavailable", async () => {
    await node.stop();
    await until(async () => (await rpc(ours, "agents.files.list")).error.details.code === "WORKSPACE_ACCESS_UNAVAILABLE");
  });
}
