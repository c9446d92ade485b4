// @ts-check
// Runs cells through OpenClaw's own exec and wait, with the executor that the configuration in HOME selects.
// It reads {code, limits, mcp, abortMs}[] on stdin, and writes the results of each cell's exec and waits to the file in argv.
import fs from "node:fs";
import os from "node:os";
import { setTimeout } from "node:timers/promises";
// @ts-ignore: this subpath has no types.
import { createAgentHarnessToolSurfaceRuntime } from "openclaw/plugin-sdk/agent-harness-tool-runtime";

const file = `${os.homedir()}/.openclaw/openclaw.json`;
const base = fs.existsSync(file) ? JSON.parse(fs.readFileSync(file, "utf8")) : {};

/** @type {(name: string, run: (input: unknown) => unknown) => object} */
const tool = (name, run) => ({
  name, label: name, description: "A tool.", parameters: { type: "object" },
  execute: async (/** @type {string} */ _id, /** @type {unknown} */ input) => ({ content: [], details: await run(input) }),
});
const tools = [
  ...["echo", "my-tool", "text"].map((name) => tool(name, (input) => input)),
  tool("slow", (input) => setTimeout(3000, input)),
  tool("fail", () => Promise.reject(new Error("boom"))),
];

/** Connects OpenClaw's MCP client, which the SDK does not export. @param {object} servers */
async function connect(servers) {
  const dist = new URL("node_modules/openclaw/dist/", import.meta.url);
  for (const name of fs.readdirSync(dist).filter((name) => name.startsWith("agent-bundle-mcp-materialize"))) {
    const create = Object.values(await import(new URL(name, dist).href)).find((f) => f.name === "createBundleMcpToolRuntime");
    if (create) return create({ workspaceDir: os.homedir(), cfg: { mcp: { servers } } });
  }
}

let mcp;
const all = [];
for (const [i, cell] of JSON.parse(fs.readFileSync(0, "utf8")).entries()) {
  if (cell.mcp) mcp ??= await connect(cell.mcp);
  const config = { ...base, tools: { codeMode: { enabled: true, executor: "quickjs", ...cell.limits } } };
  const runtime = createAgentHarnessToolSurfaceRuntime({
    config, modelToolsEnabled: true, agentId: "main", sessionId: "s", sessionKey: "agent:main:s", runId: `run-${i}`,
  });
  /** @type {any[]} */
  const [exec, wait] = runtime.compactTools([...tools, ...(cell.mcp ? mcp.tools : [])]).tools;
  const signal = cell.abortMs && AbortSignal.timeout(cell.abortMs);
  const began = performance.now();
  const results = [{ ...(await exec.execute("exec", { code: cell.code }, signal)).details, elapsedMs: performance.now() - began }];
  while (results.at(-1).status === "waiting") results.push((await wait.execute("wait", { runId: results[0].runId })).details);
  all.push(results);
  runtime.cleanup();
}
await mcp?.dispose();
fs.writeFileSync(process.argv[2], JSON.stringify(all));
