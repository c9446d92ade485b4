// @ts-check
import assert from "node:assert/strict";
import fs from "node:fs";
import { check, read, scratch, summarize } from "../node/harness.mjs";
import { leave } from "../node/processes.mjs";
import { startModel } from "./model.mjs";
import { checkOpenAI } from "./openai.mjs";
import { checkAcpAgents, checkCliBackends } from "./programs.mjs";
import { modules, note, run, start } from "./serve.mjs";

/** Returns the processes that have the gateway's home, as all that it starts do. */
const offspring = () =>
  fs.readdirSync("/proc").filter((pid) => {
    try {
      return read(`/proc/${pid}/environ`).includes(`HOME=${scratch}/gateway\0`);
    } catch {
      return false; // It is no process, or has ended.
    }
  });

await startModel();
const gateway = await start();
await checkOpenAI();
await check("openclaw agent runs a turn in our gateway", async () => {
  const args = [`${modules}/openclaw/openclaw.mjs`, "agent", "--agent", "main", "--message", "Please read the note."];
  assert.equal(await run("operator", process.execPath, args), note);
});
await checkCliBackends();
await checkAcpAgents();
await check("the gateway leaves no program behind", async () => {
  assert.ok(offspring().length > 3);
  assert.equal(await gateway.stop(), 0);
  assert.deepEqual(offspring(), []);
});
await leave(summarize());
