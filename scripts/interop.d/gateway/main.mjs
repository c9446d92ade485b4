// @ts-check
import assert from "node:assert/strict";
import { check, decoy, scratch, summarize, writeTree } from "../node/harness.mjs";
import { leave } from "../node/processes.mjs";
import { checkCommandLine, checkMcp } from "./clients.mjs";
import { checkOurNode, checkRealNode } from "./nodes.mjs";
import { files, port, start } from "./serve.mjs";
import { checkWorkspaces } from "./workspaces.mjs";

writeTree(decoy, { "AGENTS.md": "Decoy rules.\n", "MEMORY.md": "The decoy kettle is blue.\n" });
writeTree(files, { "label.txt": "descale monthly" });
const operator = { update: { checkOnStart: false }, gateway: { mode: "local", port: Number(port) } };
writeTree(`${scratch}/operator`, { ".openclaw/openclaw.json": JSON.stringify(operator) });

const gateway = await start();
await checkMcp();
await checkCommandLine();
await checkRealNode();
await checkOurNode();
await check("SIGTERM ends the gateway with 0", async () => assert.equal(await gateway.stop(), 0));
await checkWorkspaces();
await leave(summarize());
