// @ts-check
// The least agent that the official SDKs allow: it starts the MCP server that it is given on stdio, and calls it.
// The ACP SDK's own example never connects to a server, and Gemini CLI takes HTTP.
import { Readable, Writable } from "node:stream";
import * as acp from "@agentclientprotocol/sdk";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const client = new Client({ name: "stdio-agent", version: "1" });
const input = /** @type {ReadableStream<Uint8Array>} */ (Readable.toWeb(process.stdin));

new acp.AgentSideConnection(
  (connection) => ({
    initialize: async () => ({ protocolVersion: acp.PROTOCOL_VERSION }),
    authenticate: async () => {},
    cancel: async () => {},
    async newSession({ mcpServers }) {
      const { command, args, env } = /** @type {acp.McpServerStdio} */ (mcpServers[0]);
      await client.connect(new StdioClientTransport({ command, args, env: Object.fromEntries(env.map(({ name, value }) => [name, value])) }));
      return { sessionId: "only" };
    },
    async prompt({ sessionId }) {
      const text = JSON.stringify(await client.callTool({ name: "memory_get", arguments: { path: "memory/kettle.md" } }));
      await connection.sessionUpdate({ sessionId, update: { sessionUpdate: "agent_message_chunk", content: { type: "text", text } } });
      return { stopReason: "end_turn" };
    },
  }),
  acp.ndJsonStream(Writable.toWeb(process.stdout), input),
);
