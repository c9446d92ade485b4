// @ts-check
// An MCP server on the official SDK: on stdio, or with --http on a port that it prints.
import http from "node:http";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { z } from "zod";

/** @param {string} text */
const says = (text) => ({ content: [{ type: /** @type {const} */ ("text"), text }] });

function shop() {
  const server = new McpServer({ name: "shop", version: "1" });
  server.registerTool("add_numbers", {
    description: "Adds two numbers.",
    inputSchema: { a: z.number(), b: z.number().default(10) },
    outputSchema: { sum: z.number() },
  }, ({ a, b }) => ({ ...says(String(a + b)), structuredContent: { sum: a + b }, _meta: { private: true } }));
  server.registerTool("list-invoices", { description: "Lists the unpaid invoices of customers." }, () => says("none"));
  server.registerTool("delete", { description: "Always refuses." }, () => ({ ...says("refused"), isError: true }));
  server.registerTool("crash", { description: "Exits." }, () => process.exit(3));
  server.registerResource("readme", "shop://readme", {}, (uri) => ({ contents: [{ uri: uri.href, text: "hello" }] }));
  server.registerPrompt("greet", { argsSchema: { who: z.string() } }, ({ who }) => ({
    messages: [{ role: "user", content: { type: "text", text: `Greet ${who}` } }],
  }));
  return server;
}

if (process.argv.includes("--http")) {
  const listener = http.createServer(async (request, response) => {
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
    await shop().connect(transport);
    await transport.handleRequest(request, response);
  });
  process.stdin.on("end", () => process.exit()).resume(); // it ends with whoever started it
  listener.listen(0, "127.0.0.1", () => console.log(/** @type {import("node:net").AddressInfo} */ (listener.address()).port));
} else {
  await shop().connect(new StdioServerTransport());
}
