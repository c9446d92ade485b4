// @ts-check
// Hosts the Code Mode executor in the module that argv names, with one tool that returns its input.
// It takes a cell as a line of JSON, and answers with the cell's value.
import { createInterface } from "node:readline";

const { codeModeExecutor } = await import(process.argv[2]);
const config = { timeoutMs: 60_000, memoryLimitBytes: 64 << 20, maxOutputBytes: 65_536, maxSnapshotBytes: 10 << 20, maxPendingToolCalls: 16 };
const catalog = [{ callableName: "echo", name: "echo", source: "openclaw", description: "" }];
const inlineHost = {
  /** @param {{pendingRequests: {id: string, args: unknown[]}[]}} boundary @param {{maxTimeoutMs: number}} context */
  onBoundary: async ({ pendingRequests }, { maxTimeoutMs }) => ({
    kind: "continue",
    timeoutMs: maxTimeoutMs,
    settledRequests: pendingRequests.map(({ id, args }) => ({ id, ok: true, json: JSON.stringify(args[1]) })),
    pendingRequests: [],
  }),
};
for await (const line of createInterface({ input: process.stdin })) {
  const start = { kind: "exec", source: JSON.parse(line), config, catalog, namespaces: [] };
  const result = await codeModeExecutor.execute(start, { timeoutMs: config.timeoutMs + 2000, inlineHost });
  console.log(result.value?.json ?? JSON.stringify(result));
}
process.exit();
