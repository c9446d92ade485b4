// @ts-check
// The client that the conformance suite runs: the official SDK on stdio, through "oc-mcp-proxy connect".
// With "--legacy" it keeps to the legacy era whatever the server speaks, so the proxy has to translate.
import fs from "node:fs";
import os from "node:os";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const scenario = process.env.MCP_CONFORMANCE_SCENARIO ?? "";
const context = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");
const modern = process.env.MCP_CONFORMANCE_PROTOCOL_VERSION === "2026-07-28" && !process.argv.includes("--legacy");

const args = ["connect", process.argv.at(-1) ?? "", "--state-dir", fs.mkdtempSync(`${os.tmpdir()}/state`)];
if (context.client_id) args.push("--client-id", context.client_id);
if (scenario.startsWith("auth/client-credentials")) args.push("--client-credentials");
if (scenario === "auth/basic-cimd") args.push("--client-metadata-url", "https://conformance-test.local/client-metadata.json");
// The suite's log-in page redirects at once, so following it is all that a browser has to do.
const env = { PATH: process.env.PATH ?? "", BROWSER: "curl -sL", OCKIT_MCP_CLIENT_SECRET: context.client_secret ?? "" };

const client = new Client({ name: "interop", version: "1" }, {
  capabilities: { elicitation: { form: { applyDefaults: true } } },
  versionNegotiation: { mode: modern ? { pin: "2026-07-28" } : "legacy" },
});
/** @type {Record<string, boolean>} */
const content = scenario.includes("defaults") ? {} : { confirmed: true };
client.setRequestHandler("elicitation/create", () => ({ action: "accept", content }));
await client.connect(new StdioClientTransport({ command: "oc-mcp-proxy", args, env }));

/** Some calls are meant to fail; the suite judges by what its server saw. @type {(name: string, input: any) => Promise<unknown>} */
const call = (name, input) => client.callTool({ name, arguments: input }).catch((error) => console.error(name, error.message));

const offered = client.getServerCapabilities() ?? {};
const { tools } = await client.listTools();
if (context.toolCalls) {
  for (const wanted of context.toolCalls) await call(wanted.name, wanted.arguments);
} else if (scenario === "json-schema-2020-12-preservation") {
  await call("json_schema_echo", { schema: tools.find((tool) => tool.name === "json_schema_2020_12_tool")?.inputSchema });
} else {
  const input = { tools_call: { a: 5, b: 3 }, "http-invalid-tool-headers": { region: "us-west1" } }[scenario] ?? {};
  for (const tool of tools) await call(tool.name, input);
}
if (scenario === "http-standard-headers" && offered.resources && offered.prompts) {
  await client.readResource({ uri: (await client.listResources()).resources[0].uri });
  await client.getPrompt({ name: (await client.listPrompts()).prompts[0].name });
}
await client.close();
