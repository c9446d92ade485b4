// @ts-check
// Real clients, with the workspace on the gateway's own machine.
import assert from "node:assert/strict";
import { Client as ModernClient, StreamableHTTPClientTransport as ModernHTTP } from "@modelcontextprotocol/client";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { check, scratch } from "../node/harness.mjs";
import { files, fromAfar, openclaw, ours, pending, port, token } from "./serve.mjs";

const info = { name: "interop", version: "1" };
const url = new URL(`http://127.0.0.1:${port}/mcp`);
const requestInit = { headers: { authorization: `Bearer ${token}` } };

/** @param {string} method @param {object} params @param {string} [secret] */
const gatewayCall = (method, params, secret = token) =>
  openclaw("gateway", "call", method, "--params", JSON.stringify(params), "--url", `ws://127.0.0.1:${port}`, "--token", secret, "--json");

export async function checkCommandLine() {
  await check("openclaw health --json", async () => assert.equal(JSON.parse(await openclaw("health", "--json")).ok, true));
  await check("openclaw health", async () => assert.match(await openclaw("health"), /\S/));
  await check("openclaw gateway call searches the notes", async () => {
    const { output } = JSON.parse(await gatewayCall("tools.invoke", { name: "memory_search", args: { query: "kettle" } }));
    assert.match(output.details.results[0].snippet, /decoy kettle/);
  });
  await check("openclaw gateway call reports a wrong token", () =>
    assert.rejects(gatewayCall("health", {}, "stale"), (/** @type {any} */ error) => /token mismatch/.test(error.stdout + error.stderr)));
  await check("an operator on another machine needs the token and an approval", async () => {
    await assert.rejects(fromAfar("call", "health"), /oc-gateway pair approve/);
    const { requestId, remoteIp } = await pending("device");
    assert.equal(remoteIp, "10.0.0.1");
    await ours("pair", "approve", requestId);
    assert.equal(JSON.parse(await fromAfar("call", "health")).ok, true);
  });
}

/** @param {Client | ModernClient} client */
async function useTools(client) {
  const names = (await client.listTools()).tools.map((tool) => tool.name);
  for (const name of ["memory_search", "memory_get", "exec", "wait", "files__read_text_file"]) assert.ok(names.includes(name), `no ${name} in ${names}`);
  assert.match(JSON.stringify(await client.callTool({ name: "memory_search", arguments: { query: "kettle" } })), /decoy kettle/);
  assert.match(JSON.stringify(await client.callTool({ name: "files__read_text_file", arguments: { path: `${files}/label.txt` } })), /descale monthly/);
  assert.equal((await client.callTool({ name: "memory_get", arguments: { path: 7 } })).isError, true);
  await client.close();
}

/** Returns the official client, connected over HTTP. */
export async function connect() {
  const client = new Client(info);
  await client.connect(new StreamableHTTPClientTransport(url, { requestInit }));
  return client;
}

export async function checkMcp() {
  await check("the MCP SDK's client, over HTTP", async () => useTools(await connect()));
  await check("the MCP SDK's client of 2026-07-28, over HTTP", async () => {
    const client = new ModernClient(info, { versionNegotiation: { mode: { pin: "2026-07-28" } } });
    await client.connect(new ModernHTTP(url, { requestInit }));
    await useTools(client);
  });
  await check("the MCP SDK's client, on the stdio of oc-gateway mcp", async () => {
    const client = new Client(info);
    await client.connect(new StdioClientTransport({ command: "oc-gateway", args: ["mcp"], env: { HOME: `${scratch}/gateway` }, stderr: "ignore" }));
    await useTools(client);
  });
  await check("the MCP SDK's client is refused without the token", () =>
    assert.rejects(new Client(info).connect(new StreamableHTTPClientTransport(url)), /Unauthorized/));
}
