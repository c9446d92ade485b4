// @ts-check
// Plugins that others wrote do real work, with their code as it was published.
import assert from "node:assert/strict";
import { once } from "node:events";
import fs from "node:fs";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import { Machine, published, release } from "./harness.mjs";

/** Copies a plugin, and adds to its manifest the contract that oc-inspect asks for. @param {Machine} machine @param {string} source */
async function withManifestFix(machine, source) {
  const dir = `${machine.root}/plugin`;
  fs.cpSync(published(source), dir, { recursive: true });
  const { findings } = JSON.parse((await machine.run("oc-inspect", "--json", dir)).stdout);
  const { fix } = findings.find((/** @type {any} */ finding) => finding.code === "undeclared-tools");
  const manifest = JSON.parse(fs.readFileSync(`${dir}/openclaw.plugin.json`, "utf8"));
  machine.write({ "plugin/openclaw.plugin.json": JSON.stringify({ ...manifest, ...JSON.parse(`{${fix.slice(fix.indexOf('"contracts"'))}}`) }) });
}

test("jasper-context-compactor measures a transcript, with no openclaw package", async (t) => {
  const entries = { "context-compactor": { config: { maxTokens: 50 } } };
  const machine = new Machine({ plugins: { load: { paths: [published("jasper-context-compactor@0.4.1")] }, entries } });
  const message = (/** @type {string} */ role) => JSON.stringify({ type: "message", message: { role, content: "word".repeat(40) } });
  machine.write({ "session.jsonl": `${message("user")}\n${message("assistant")}\n` });
  await machine.serve(t);
  const stats = await machine.call("context-compactor.stats", { sessionFile: `${machine.root}/session.jsonl` });
  assert.deepEqual(stats, { messages: 2, tokens: 80, maxTokens: 50, needsCompaction: true, cacheSize: 0 });
  assert.match(await machine.must("agent", "/compact-now"), /compaction cache cleared/);
});

test("oh-my-openclaw answers its method and its commands", async (t) => {
  const machine = new Machine({ plugins: { load: { paths: [published("@happycastle/oh-my-openclaw@0.21.3")] } } });
  await machine.serve(t);
  const status = await machine.call("oh-my-openclaw.status");
  assert.ok(status.services.includes("ralph-loop"));
  assert.match(await machine.must("agent", "/omoc_health"), /0\.21\.3/);
  assert.match(await machine.must("agent", "/ralph_loop 3"), /started/i);
  assert.match(await machine.must("agent", "/omoc_status"), /active|running/i);
  assert.equal((await machine.plugins())[0].state, "running");
});

test("oh-my-openclaw keeps a list of todos, once its manifest declares its tools", async (t) => {
  const machine = new Machine({ tools: { alsoAllow: ["oh-my-openclaw"] }, plugins: { load: { paths: ["plugin"] } } });
  await withManifestFix(machine, "@happycastle/oh-my-openclaw@0.21.3");
  await machine.serve(t);
  await machine.tool("omoc_todo_create", { content: "water the ferns" });
  assert.match((await machine.tool("omoc_todo_list")).content[0].text, /water the ferns/);
});

test("@ollama/openclaw-web-search searches, once its manifest declares its tools", async (t) => {
  const ollama = createServer(async (request, response) => {
    const { query } = /** @type {{query: string}} */ (await json(request));
    response.end(JSON.stringify({ results: [{ title: `All about ${query}`, url: "https://example.com/", content: request.url }] }));
  });
  await once(ollama.listen(11434, "127.0.0.1"), "listening"); // the address is fixed in the plugin, and this network is the suite's own
  t.after(() => ollama.close());
  const machine = new Machine({ plugins: { load: { paths: ["plugin"] } } });
  await withManifestFix(machine, "@ollama/openclaw-web-search@0.2.2");
  await machine.serve(t);
  assert.equal((await machine.plugins())[0].state, "idle");
  assert.match((await machine.tool("ollama_web_search", { query: "ferns" })).content[0].text, /All about ferns[^]*web_search/);
});

test("the bundled memory-wiki writes a page, and finds it after a restart", async (t) => {
  const entries = { "memory-wiki": { enabled: true, config: { vault: { path: "~/wiki" } } } };
  const machine = new Machine({ plugins: { load: { paths: [`${release}/dist/extensions/memory-wiki`] }, entries } });
  const stop = await machine.serve(t);
  await machine.call("wiki.init");
  await machine.tool("wiki_apply", { op: "create_synthesis", title: "Ferns", body: "Ferns want shade and moisture.", sourceIds: ["source.garden"] });
  assert.match(fs.readFileSync(`${machine.root}/wiki/syntheses/ferns.md`, "utf8"), /want shade/);
  await stop();
  await machine.serve(t);
  assert.match((await machine.tool("wiki_search", { query: "moisture", corpus: "wiki" })).content[0].text, /syntheses\/ferns\.md/);
  assert.equal((await machine.tool("wiki_status")).details.pageCounts.synthesis, 1);
  assert.doesNotMatch(machine.log, /warning|error|did not start/);
});
