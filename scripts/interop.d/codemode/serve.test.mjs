// @ts-check
// The official MCP client drives "oc-codemode serve" in front of real servers.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import { after, test } from "node:test";
import { Client as ModernClient } from "@modelcontextprotocol/client";
import { StdioClientTransport as ModernTransport } from "@modelcontextprotocol/client/stdio";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const dir = import.meta.dirname;
const files = fs.realpathSync(fs.mkdtempSync(`${os.tmpdir()}/files`));
fs.writeFileSync(`${files}/numbers.txt`, "20 1\n");
const web = spawn(process.execPath, [`${dir}/server.mjs`, "--http"], { stdio: ["pipe", "pipe", "inherit"] });
const port = Number(String((await once(web.stdout, "data"))[0]));

const config = `${dir}/mcp.json`;
const serve = { command: "oc-codemode", args: ["serve", "--config", config, "--timeout", "5s"] };
fs.writeFileSync(config, JSON.stringify({
  mcpServers: {
    files: { command: process.execPath, args: [`${dir}/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js`, files] },
    shop: { command: process.execPath, args: [`${dir}/server.mjs`] },
    web: { url: `http://127.0.0.1:${port}/mcp` },
    dead: { command: "false" },
    itself: serve,
  },
}));
const client = new Client({ name: "interop", version: "1" });
await client.connect(new StdioClientTransport({ ...serve, stderr: "ignore" }));
after(() => Promise.all([client.close(), web.kill()]));

/** @type {(name: string, input: Record<string, unknown>) => Promise<any>} */
const call = async (name, input) => (await client.callTool({ name, arguments: input })).structuredContent;
/** Runs a cell to its end, and returns its value. @param {string} code */
async function value(code) {
  let result = await call("exec", { code });
  while (result.status === "waiting") result = await call("wait", { runId: result.runId });
  assert.equal(result.status, "completed", result.error);
  return result.value;
}

test("the tools are exec and wait, and exec names the servers but not itself", async () => {
  const { tools } = await client.listTools();
  assert.deepEqual(tools.map((tool) => tool.name), ["exec", "wait"]);
  assert.match(tools[0].description ?? "", /MCP servers: MCP\.dead MCP\.files MCP\.shop MCP\.web\n/);
});

test("one cell uses three servers", async () => {
  const written = await value(`
    const read = await MCP.files.readTextFile({ path: "${files}/numbers.txt" });
    const [a, b] = read.content[0].text.split(" ").map(Number);
    const sums = await Promise.all([MCP.shop, MCP.web].map((server) => server.addNumbers({ a, b })));
    return await MCP.files.writeFile({ path: "${files}/sum.txt", content: String(sums[0].structuredContent.sum + sums[1].structuredContent.sum) });`);
  assert.equal(written.isError, undefined);
  assert.equal(fs.readFileSync(`${files}/sum.txt`, "utf8"), "42");
});

test("search finds tools past a dead server, and says so", async () => {
  const result = await call("exec", { code: `return (await catalog.search("rename a file", { limit: 1 })).map((tool) => tool.callableName)` });
  assert.deepEqual(result.value, ["MCP.files.moveFile"]);
  assert.match(result.warnings[0], /"dead"/);
});

test("the declarations compile, and catch a wrong call", async () => {
  const header = await value(`return (await Promise.all(["files", "web"].map((id) => API.read("mcp/" + id + ".d.ts")))).map((file) => file.content)`);
  header.forEach((/** @type {string} */ text, /** @type {number} */ i) => fs.writeFileSync(`${files}/${i}.d.ts`, text));
  fs.writeFileSync(`${files}/use.ts`, `const sum: Promise<number | undefined> = MCP.web.addNumbers({ a: 1 }).then((r) => r.structuredContent?.sum);
    // @ts-expect-error
    MCP.files.readTextFile({ path: 1 });`);
  const args = ["--noEmit", "--strict", "--lib", "es2023", "0.d.ts", "1.d.ts", "use.ts"];
  const tsc = spawn(process.execPath, [`${dir}/node_modules/typescript/bin/tsc`, ...args], { cwd: files, stdio: "inherit" });
  assert.deepEqual(await once(tsc, "exit"), [0, null]);
});

test("a server that is dead or dies spares the others, and comes back", async () => {
  const settled = await value(`
    const calls = [MCP.dead.anything(), MCP.shop.crash(), MCP.web.listInvoices()];
    return (await Promise.allSettled(calls)).map((r) => r.value?.content[0].text ?? r.reason.message);`);
  assert.match(settled[0], /"dead"/);
  assert.match(settled[1], /"shop"/);
  assert.equal(settled[2], "none");
  assert.equal(await value("return (await MCP.shop.listInvoices()).content[0].text"), "none");
});

test("wait resumes a cell once", async () => {
  const first = await call("exec", { code: `text("a"); await yield_control(); text("b"); return 1` });
  assert.deepEqual([first.status, first.reason, first.output], ["waiting", "yield", [{ type: "text", text: "a" }]]);
  const second = await call("wait", { runId: first.runId });
  assert.deepEqual([second.value, second.output], [1, [{ type: "text", text: "b" }]]);
  assert.equal((await client.callTool({ name: "wait", arguments: { runId: first.runId } })).isError, true);
});

test("the client of the newest SDK works too", async () => {
  const modern = new ModernClient({ name: "interop", version: "1" }, { versionNegotiation: { mode: "auto" } });
  await modern.connect(new ModernTransport({ ...serve, stderr: "ignore" }));
  const result = await modern.callTool({ name: "exec", arguments: { code: "return (await MCP.web.addNumbers({ a: 1 })).structuredContent" } });
  await modern.close();
  assert.deepEqual(/** @type {any} */ (result.structuredContent).value, { sum: 11 });
});
