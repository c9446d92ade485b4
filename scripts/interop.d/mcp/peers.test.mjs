// @ts-check
// Real clients and servers on both sides of the proxy.
import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import { test } from "node:test";
import { Client as ModernClient, StreamableHTTPClientTransport as ModernHTTP } from "@modelcontextprotocol/client";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ListRootsRequestSchema } from "@modelcontextprotocol/sdk/types.js";
// @ts-ignore: this subpath has no types.
import { mcpStdioRuntime } from "openclaw/plugin-sdk/agent-harness-runtime";
import { dir, everything, serve } from "./harness.mjs";

/** @param {string} text */
function folder(text) {
  const path = fs.realpathSync(fs.mkdtempSync(`${os.tmpdir()}/files`));
  fs.writeFileSync(`${path}/note.txt`, text);
  return path;
}

const note = "naïve 记忆 \u2028 🦞\n";
const files = folder(note);
const filesystem = [process.execPath, `${dir}/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js`, files];
const readNote = { name: "read_text_file", arguments: { path: `${files}/note.txt` } };
const info = { name: "interop", version: "1" };
/** @param {any} result */
const text = (result) => result.content[0].text;
/** @param {string[]} args */
const proxy = (...args) => execFileSync("oc-mcp-proxy", args, { encoding: "utf8", stdio: "pipe", maxBuffer: 1 << 28 });

/** OpenClaw's own client, with the relay as its child. @param {string[]} args */
async function openclaw(...args) {
  const { createMcpStdioClient } = await mcpStdioRuntime.load();
  const client = createMcpStdioClient({
    command: "oc-mcp-proxy", args, env: { PATH: process.env.PATH }, clientInfo: info, protocolVersion: "2025-06-18",
    startupTimeoutMs: 60_000, maxPendingRequests: 64, maxFrameBytes: 1 << 24,
    errors: { unavailable: (/** @type {string} */ m) => new Error(`unavailable: ${m}`), protocol: (/** @type {string} */ m) => new Error(`protocol: ${m}`) },
  });
  return { client, call: (/** @type {Record<string, unknown>} */ params) => client.request("tools/call", params, { timeoutMs: 60_000 }) };
}

test("the relay gives the bytes that server-filesystem gives", () => {
  const input = [
    { id: 1, method: "initialize", params: { protocolVersion: "2025-06-18", capabilities: {}, clientInfo: info } },
    { method: "notifications/initialized" }, { id: "two", method: "tools/list" }, { id: 3, method: "tools/call", params: readNote }, { id: 4, method: "no/such" },
  ].map((message) => `${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`).join("");
  const lines = (/** @type {string[]} */ [command, ...args]) => String(spawnSync(command, args, { input }).stdout).split("\n").sort();
  assert.equal(lines(filesystem).length, 5);
  assert.deepEqual(lines(["oc-mcp-proxy", "--", ...filesystem]), lines(filesystem));
});

test("OpenClaw's createMcpStdioClient works through the relay, in front of a server that logs to stdout", async () => {
  const { client, call } = await openclaw("--deny-tool", "write_*", "--", "sh", "-c", 'echo starting; exec "$@"', "sh", ...filesystem);
  const results = await Promise.all(Array.from({ length: 32 }, () => call(readNote)));
  assert.deepEqual(new Set(results.map(text)), new Set([note]));
  await assert.rejects(call({ name: "write_file", arguments: { path: `${files}/x`, content: "" } }), /^Error: protocol: .*unknown tool "write_file"/);
  assert.ok(client.isAvailable() && !fs.existsSync(`${files}/x`));
  await client.stop();
  assert.equal(client.cleanupResult, undefined);
});

test("the relay's timeout does not retire OpenClaw's client", async () => {
  execFileSync("mkfifo", [`${files}/fifo`]);
  const { client, call } = await openclaw("--timeout", "2s", "--", ...filesystem);
  await assert.rejects(call({ ...readNote, arguments: { path: `${files}/fifo` } }), /^Error: protocol: .*timed out after 2s/);
  assert.equal(text(await call(readNote)), note);
  fs.writeFileSync(`${files}/fifo`, "");
  await client.stop();
});

test("OpenClaw's client reaches server-filesystem through connect and serve", async (t) => {
  const { client, call } = await openclaw("connect", await serve(t, "--", ...filesystem));
  assert.equal(text(await call(readNote)), note);
  await client.stop();
});

test("each session of serve gives server-filesystem its own roots", async (t) => {
  const url = new URL(await serve(t, "--", ...filesystem));
  await Promise.all([folder("a"), folder("b")].map(async (root) => {
    const client = new Client(info, { capabilities: { roots: {} } });
    client.setRequestHandler(ListRootsRequestSchema, () => ({ roots: [{ uri: `file://${root}` }] }));
    await client.connect(new StreamableHTTPClientTransport(url));
    let allowed = "";
    for (const end = Date.now() + 60_000; !allowed.includes(root) && Date.now() < end;) {
      allowed = text(await client.callTool({ name: "list_allowed_directories" }));
    }
    assert.deepEqual(allowed.split("\n").slice(1), [root]);
    await client.close();
  }));
});

test("a client pinned to 2026-07-28 reaches server-filesystem through serve", async (t) => {
  const client = new ModernClient(info, { versionNegotiation: { mode: { pin: "2026-07-28" } } });
  await client.connect(new ModernHTTP(new URL(await serve(t, "--", ...filesystem))));
  assert.ok((await client.listTools()).tools.some((tool) => tool.name === readNote.name));
  assert.equal(text(await client.callTool(readNote)), note);
  await client.close();
});

test("list and call, with a 20 MB file", () => {
  assert.match(proxy("list", "--", ...filesystem), /^read_text_file\tpath \[tail\] \[head\]\t/m);
  const big = "0123456789 ünïcödé line\n".repeat(720_000);
  fs.writeFileSync(`${files}/big.txt`, big);
  assert.ok(proxy("call", "read_text_file", `path=${files}/big.txt`, "--", ...filesystem) === big);
  proxy("call", "write_file", `path=${files}/n.txt`, "content=42", "--", ...filesystem);
  assert.equal(proxy("call", "read_text_file", `path=${files}/n.txt`, "head=1", "--", ...filesystem), "42\n");
  assert.throws(() => proxy("call", "read_text_file", "path=/etc/passwd", "--", ...filesystem), { status: 1, stdout: "" });
});

test("a configuration's servers appear as one to the official client", async (t) => {
  const [command, ...args] = filesystem;
  const mcpServers = { files: { command, args }, web: { url: await serve(t, "--", everything) }, dead: { command: "false" } };
  fs.writeFileSync(`${dir}/mcp.json`, JSON.stringify({ mcpServers }));
  const client = new Client(info);
  await client.connect(new StdioClientTransport({ command: "oc-mcp-proxy", args: ["--config", `${dir}/mcp.json`], stderr: "ignore" }));
  const names = (await client.listTools()).tools.map((tool) => tool.name);
  assert.ok(names.includes("files__read_text_file") && names.includes("web__test_simple_text"));
  assert.equal(text(await client.callTool({ ...readNote, name: "files__read_text_file" })), note);
  let steps = 0;
  await client.callTool({ name: "web__test_tool_with_progress" }, undefined, { onprogress: () => steps++ });
  assert.ok(steps > 0);
  assert.equal((await client.readResource({ uri: "test://template/7/data" })).contents[0].uri, "test://template/7/data");
  await client.close();
});
