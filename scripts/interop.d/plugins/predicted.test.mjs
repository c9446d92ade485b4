// @ts-check
// Every plugin of the inspect suite runs for real, and must register what oc-inspect predicts.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { Machine, published, release } from "./harness.mjs";

const rows = readFileSync(new URL("../inspect/inspect.jsonl", import.meta.url), "utf8").trim().split("\n").map((line) => JSON.parse(line));

test("plugins register what oc-inspect predicts", async (t) => {
  let agreed = 0;
  for (const { id, source, dir } of rows) {
    await t.test(`${id} (${source})`, async () => {
      const path = source === "bundled" ? `${release}/${dir}` : published(source);
      const entries = { [id]: { enabled: true, hooks: { allowConversationAccess: true } } };
      const machine = new Machine({ plugins: { load: { paths: [path] }, allow: [id], entries } }, { openclaw: true });
      const inspected = await machine.run("oc-inspect", "--json", "--config", ".openclaw/openclaw.json", path);
      const predicted = JSON.parse(inspected.stdout);
      const [real] = await machine.plugins();
      assert.equal(real.state === "idle" ? "loaded" : real.state, predicted.plugin.status, real.error ?? predicted.plugin.error);
      assert.deepEqual(real.registrations.map((/** @type {{text: string}} */ r) => r.text), predicted.registrations);
      agreed++;
    });
  }
  t.diagnostic(`${agreed} of ${rows.length} plugins reach the predicted registrations`);
});
