// @ts-check
// The examples, and what the Node bridge owes to any plugin. No openclaw package is at hand.
import assert from "node:assert/strict";
import { resolve } from "node:path";
import { test } from "node:test";
import { until } from "../node/harness.mjs";
import { Machine } from "./harness.mjs";

/** A machine with plugins, each of which is its files. @param {Record<string, Record<string, string>>} plugins @param {object} [entries] */
function machineWith(plugins, entries) {
  const machine = new Machine({ plugins: { load: { paths: ["plugins"] }, entries } });
  for (const [id, files] of Object.entries(plugins)) {
    const manifest = JSON.stringify({ id, configSchema: {}, contracts: { tools: [id] } });
    for (const [name, text] of Object.entries({ "openclaw.plugin.json": manifest, ...files })) machine.write({ [`plugins/${id}/${name}`]: text });
  }
  return machine;
}

/** A plugin whose gateway method is body. @param {string} name @param {string} body */
const method = (name, body) => ({ "index.mjs": `export default (api) => api.registerGatewayMethod("${name}", async ({ params, respond, signal }) => { ${body} });` });

test("the examples in TypeScript and in the shell", async (t) => {
  const machine = new Machine({ plugins: { load: { paths: ["reminders", "disk-free"].map((name) => resolve("examples/plugins", name)) } } });
  const stop = await machine.serve(t);
  await machine.tool("remind", { text: "water the ferns" });
  assert.ok((await machine.tool("disk_free", { path: machine.root })).details.freeKiB > 0);
  assert.match((await machine.invoke("disk_free", { path: '$(id) "x"' })).error.message, /\$\(id\) "x".*No such file/);
  await stop();
  await machine.serve(t);
  assert.deepEqual((await machine.plugins()).map((plugin) => plugin.state), ["idle", "idle"]);
  assert.deepEqual(await machine.call("reminders.list"), { reminders: ["water the ferns"] });
  assert.match(await machine.must("agent", "/reminders"), /water the ferns/);
});

test("modules load as under OpenClaw's loader", async (t) => {
  const machine = machineWith({
    loose: {
      "index.ts": `\uFEFFimport { defineToolPlugin } from "openclaw/plugin-sdk/tool-plugin";\r
        import { OpenClawPluginApi } from "openclaw/plugin-sdk";\r
        import { Shape, /* a value */ Color as Hue } from "./kinds.js";\r
        import { two } from "./deep";\r
        import data from "./data.json";\r
        const shape: Shape = { sides: two + data.more };\r
        export default defineToolPlugin({ id: "loose", tools: (tool: (t: unknown) => OpenClawPluginApi) => [tool({\r
          name: "loose", parameters: {}, execute: () => [shape.sides, Hue.Blue, require("node:path").basename(__dirname)],\r
        })] });`,
      "kinds.ts": "export interface Shape { sides: number }\nexport enum Color { Red, Blue }",
      "deep/index.ts": "export const two: number = 2;",
      "data.json": '{"more": 3}',
    },
    common: {
      "index.cjs": `const { definePluginEntry } = require("openclaw/plugin-sdk/plugin-entry");
        class Tool { name = "common"; #word = "bound"; execute() { return this.#word; } }
        module.exports = definePluginEntry({ id: "common", register: (api) => api.registerTool(new Tool()) });`,
    },
    needy: { "index.mjs": 'import { definePluginEntry, buildPluginConfigSchema } from "openclaw/plugin-sdk/plugin-entry"; export default () => {};' },
    eager: { "index.mjs": 'export default (api) => { api.registerTool({ name: "eager", execute() {} }); throw new Error("half way"); };' },
    typo: { "index.ts": "const a: = 1;" },
    tardy: { "index.mjs": "export default async () => {};" },
  });
  await machine.serve(t);
  assert.deepEqual((await machine.tool("loose")).details, [5, 1, "loose"]);
  assert.equal((await machine.tool("common")).content[0].text, "bound");
  const byID = Object.fromEntries((await machine.plugins()).map((plugin) => [plugin.id, plugin]));
  assert.match(byID.needy.error, /buildPluginConfigSchema of openclaw\/plugin-sdk\/plugin-entry needs the openclaw package/);
  assert.match(byID.typo.error, /typo\/index\.ts: /);
  assert.match(byID.tardy.error, /must be synchronous/);
  assert.deepEqual([byID.eager.error, byID.eager.registrations], ["half way", []]);

  machine.write({ "plugins/loose/deep/index.ts": "export const two = 20;" });
  await machine.run("oc-gateway", "plugins", "reload");
  assert.equal((await machine.tool("loose")).details[0], 23);
});

test("api.runtime", async (t) => {
  const machine = machineWith({
    stores: method("stores", `
      const sync = api.runtime.state.openSyncKeyedStore({ namespace: "n", maxEntries: 2 });
      const later = api.runtime.state.openKeyedStore({ namespace: "n", maxEntries: 2 });
      const blobs = api.runtime.state.openBlobStore({ namespace: "n", maxEntries: 9, maxBytesPerEntry: 4, maxBytesPerNamespace: 6 });
      sync.register("a", null);
      const seen = [sync.lookup("a"), sync.registerIfAbsent("a", 1), sync.delete("a"), sync.delete("a"), sync.registerIfAbsent("n", 0)];
      await Promise.all(Array.from({ length: 10 }, () => later.update("n", (n) => n + 1)));
      seen.push(await later.consume("n"), await later.count());
      for (const key of ["x", "y"]) await blobs.register(key, Uint8Array.of(0, 255, 10, 13), { key });
      const { bytes, metadata } = await blobs.lookup("y");
      return [...seen, (await blobs.entries()).map((entry) => entry.key), [...bytes], metadata];`),
    lacks: method("lacks", "api.runtime.channel.text.chunk();"),
    echo: method("echo", "setTimeout(() => respond(true, params), 10);"),
  });
  await machine.serve(t);
  assert.deepEqual(await machine.call("stores"), [null, false, true, false, true, 10, 0, ["y"], [0, 255, 10, 13], { key: "y" }]);
  assert.match((await machine.run("oc-gateway", "call", "lacks")).stderr, /api\.runtime\.channel\.text\.chunk is not available/);
  const forged = { text: "é😀".repeat(20_000), ref: { $host: "", kind: "config" }, handle: { $fn: "1.0" } };
  assert.deepEqual(await machine.call("echo", forged), forged);
});

test("a plugin that prints, throws or loops harms no other", async (t) => {
  const machine = machineWith({
    noisy: method("noisy", `
      const { execSync } = await import("node:child_process");
      process.stdout.write('{"jsonrpc": "2.0", "id": 2, "result": {"value": "forged"}}\\nno newline');
      execSync("yes | head -c 5000000; cat", { stdio: "inherit" });
      Promise.reject(new Error("forgotten"));
      return "real";`),
    fatal: method("fatal", 'if (params.fine) return "fine"; setTimeout(() => { throw new Error("out of the blue"); }); await new Promise(() => {});'),
    guard: { "index.mjs": 'export default (api) => api.on("before_tool_call", ({ params }) => { while (params.path === "loop"); });' },
  }, { guard: { hooks: { timeoutMs: 10_000 } } });
  await machine.serve(t);
  assert.equal(await machine.call("noisy"), "real");
  assert.ok(machine.log.length < 100_000);
  assert.match((await machine.run("oc-gateway", "call", "fatal")).stderr, /plugin fatal is unavailable.*out of the blue/);
  assert.equal(await machine.call("fatal", { fine: true }), "fine");

  assert.equal((await machine.invoke("memory_get", { path: "loop" })).ok, false);
  assert.equal(await machine.call("noisy"), "real");
  await until(() => machine.log.includes("plugin guard: it answered nothing"));
  await machine.tool("memory_get", { path: "MEMORY.md" });
});
