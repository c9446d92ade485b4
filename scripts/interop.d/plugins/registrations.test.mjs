// @ts-check
// HTTP routes, CLI commands, memory, embeddings, node-host commands and discussions of JavaScript plugins.
import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { test } from "node:test";
import { until } from "../node/harness.mjs";
import { Machine, release } from "./harness.mjs";

/**
 * Returns a machine with the plugin "demo". Its register is the text of a function, so it sees only the imports.
 * @param {(api: any) => void} register
 * @param {{imports?: string, manifest?: object, config?: Record<string, any>, openclaw?: boolean}} [options]
 */
function machineWith(register, { imports = "", manifest = {}, config = {}, openclaw = false } = {}) {
  const m = new Machine({}, { openclaw });
  const plugins = { ...config.plugins, load: { paths: [`${m.root}/demo`] } };
  m.write({
    ".openclaw/openclaw.json": JSON.stringify({ ...config, plugins }),
    "demo/openclaw.plugin.json": JSON.stringify({ id: "demo", configSchema: {}, ...manifest }),
    "demo/index.mjs": `import fs from "node:fs";\n${imports}\nexport default { id: "demo", register: ${register} };`,
  });
  return m;
}

/** @param {Machine} m */
const urlOf = (m) => `http${/listening on ws(\S+)/.exec(m.log)?.[1]}`;
/** @param {Machine} m */
const tokenOf = (m) => fs.readFileSync(`${m.root}/.local/state/ockit/serve/token`, "utf8").trim();

/** @type {any} what a plugin imports under this name */
let sdk;
/** @param {string} subpath @param {string} names */
const importing = (subpath, names) => `import { ${names} } from "openclaw/plugin-sdk/${subpath}"; const sdk = { ${names} };`;

test("a route gets Node's own request and response", async (t) => {
  const m = machineWith((api) => {
    /** @param {string} path @param {import("node:http").RequestListener} handler */
    const route = (path, handler, auth = "plugin") => api.registerHttpRoute({ path, auth, handler });
    route("/who", (req, res) => res.end(JSON.stringify([req.method, req.url, req.headers["x-a"], req.headers.authorization, req.socket.remoteAddress])), "gateway");
    route("/echo", (req, res) => void req.pipe(res));
    route("/large", (_, res) => res.end(Buffer.alloc(40 << 20, "x")));
    route("/later", (_, res) => void setTimeout(() => res.writeHead(201, { "Set-Cookie": ["a=1", "b=2"], "Transfer-Encoding": "chunked" }).end("é"), 10));
    route("/empty", (_, res) => res.writeHead(204).end());
    route("/declines", () => false);
    route("/throws", () => JSON.parse("{"));
    route("/destroys", (_, res) => void res.destroy());
    route("/events", (_, res) => {
      res.setHeader("Content-Type", "text/event-stream").write("data: 1\n\n");
      res.on("close", () => fs.writeFileSync(`${process.env.HOME}/closed`, ""));
    });
  });
  await m.serve(t);
  /** @param {string} path @param {RequestInit} [init] */
  const get = (path, init) => fetch(urlOf(m) + path, init);
  assert.equal((await get("/who")).status, 401);
  const who = await get("/who?x=1", { method: "PUT", headers: { Authorization: `Bearer ${tokenOf(m)}`, "X-A": "b" } });
  assert.deepEqual(await who.json(), ["PUT", "/who?x=1", "b", null, "127.0.0.1"]);
  for (const size of [0, 5, 256 << 10, 3 << 20]) {
    const body = Buffer.alloc(size, "\xff\x00é", "latin1");
    assert.ok(body.equals(Buffer.from(await (await get("/echo", { method: "POST", body })).arrayBuffer())), `${size} bytes`);
  }
  assert.equal((await (await get("/large")).text()).length, 40 << 20);
  const later = await get("/later");
  assert.deepEqual([later.status, later.headers.getSetCookie(), await later.text()], [201, ["a=1", "b=2"], "é"]);
  for (const [path, status] of Object.entries({ "/empty": 204, "/declines": 404, "/throws": 500, "/destroys": 500 })) {
    assert.equal((await get(path)).status, status, path);
  }
  const events = (await get("/events")).body?.getReader();
  assert.equal(Buffer.from((await events?.read())?.value ?? []).toString(), "data: 1\n\n");
  await events?.cancel();
  await until(() => fs.existsSync(`${m.root}/closed`));
});

test("a drain waits for detached webhook work, which starts after the acknowledgement", async (t) => {
  const m = machineWith((api) => {
    api.registerHttpRoute({
      path: "/hook", auth: "plugin",
      handler(/** @type {any} */ _, /** @type {any} */ res) {
        const work = async () => {
          const acknowledged = res.writableEnded;
          while (!fs.existsSync(`${process.env.HOME}/go`)) await new Promise((resolve) => setTimeout(resolve, 10));
          return String(acknowledged);
        };
        sdk.runDetachedWebhookWork(work).then((/** @type {string} */ result) => fs.writeFileSync(`${process.env.HOME}/done`, result));
        res.end("accepted");
      },
    });
  }, { imports: importing("webhook-request-guards", "runDetachedWebhookWork") });
  const stop = await m.serve(t);
  assert.equal(await (await fetch(`${urlOf(m)}/hook`)).text(), "accepted");
  const stopped = stop();
  await until(async () => (await fetch(`${urlOf(m)}/readyz`)).status === 503);
  m.write({ go: "" });
  await stopped;
  assert.equal(fs.readFileSync(`${m.root}/done`, "utf8"), "true");
});

test("the real SDK's webhook helpers add a route and read its body", async (t) => {
  const m = machineWith((api) => {
    const handler = async (/** @type {any} */ req, /** @type {any} */ res) => {
      const body = await sdk.readJsonWebhookBodyOrReject({ req, res, maxBytes: 100 });
      if (body.ok) res.end(body.value.text);
    };
    const route = { auth: "plugin", pluginId: "demo", handler };
    api.registerService({ id: "hook", start: () => void sdk.registerWebhookTargetWithPluginRoute({ targetsByPath: new Map(), target: { path: "/hook" }, route }) });
  }, { imports: importing("webhook-ingress", "readJsonWebhookBodyOrReject, registerWebhookTargetWithPluginRoute"), openclaw: true });
  await m.serve(t);
  const post = (/** @type {string} */ body) => fetch(`${urlOf(m)}/hook`, { method: "POST", body });
  await until(async () => (await (await post(`{"text":"hi"}`)).text()) === "hi");
  assert.equal((await post("{")).status, 400);
  assert.equal((await post(JSON.stringify("x".repeat(200)))).status, 413);
});

test("the last discussion provider answers", async (t) => {
  const m = machineWith(() => {
    for (const id of ["first", "second"]) {
      sdk.registerSessionDiscussionProvider({ id, info: async () => ({ state: "available" }), open: async (/** @type {any} */ s) => ({ state: "open", openUrl: `${id} ${s.sessionKey}` }) });
    }
  }, { imports: importing("session-discussion", "registerSessionDiscussionProvider") });
  await m.serve(t);
  assert.deepEqual(await m.call("session.discussion.open", { sessionKey: "x" }), { state: "open", openUrl: "second agent:main:x" });
});

test("a workspace that a plugin declares is not served from the local folder", async (t) => {
  const m = machineWith((api) => {
    sdk.declareAgentWorkspaceAccess(api.runtime.agent.resolveAgentWorkspaceDir(api.config, "main"));
  }, { imports: importing("agent-workspace-runtime", "declareAgentWorkspaceAccess") });
  await m.serve(t);
  assert.match(JSON.stringify(await m.invoke("memory_append", { text: "a note" })), /WORKSPACE_ACCESS_UNAVAILABLE: plugin demo/);
});

test("a command has Commander, the user's folder and streams, and its own exit status", async () => {
  const m = machineWith((api) => {
    api.registerCli(async (/** @type {any} */ { program }) => {
      const demo = program.command("demo");
      demo.command("shout").option("--mark <mark>").action(async (/** @type {any} */ { mark }) => {
        for await (const part of process.stdin) process.stdout.write(String(part).toUpperCase());
        console.log(mark, process.cwd());
        console.error("done");
        process.exitCode = 3;
      });
      demo.command("quit").action(() => process.exit(4));
      demo.command("fail").action(() => Promise.reject(new Error("no luck")));
    }, { descriptors: [{ name: "demo", description: "Shows things", hasSubcommands: true }] });
    api.registerNodeCliFeature((/** @type {any} */ { program }) => program.command("canvas").action(() => console.log(program.name())), {
      descriptors: [{ name: "canvas", description: "Draws", hasSubcommands: false }],
    });
  }, { openclaw: true });
  assert.equal(await m.must("commands"), "demo\tdemo\tShows things\nnodes canvas\tdemo\tDraws\n");
  const shout = spawnSync("oc-gateway", ["demo", "shout", "--mark", "!"], { env: m.env, cwd: m.root, input: "hey ", encoding: "utf8" });
  assert.deepEqual([shout.status, shout.stdout, shout.stderr], [3, `HEY ! ${m.root}\n`, "done\n"]);
  assert.deepEqual(await m.run("oc-gateway", "demo", "quit"), { status: 4, stdout: "", stderr: "" });
  assert.deepEqual(await m.run("oc-gateway", "demo", "fail"), { status: 1, stdout: "", stderr: "oc-gateway: no luck\n" });
  assert.equal((await m.run("oc-gateway", "demo", "--odd")).status, 2);
  assert.match(await m.must("demo", "--help"), /Usage: oc-gateway demo/);
  assert.equal(await m.must("nodes", "canvas"), "nodes\n");
});

test("an embedding provider that is a class feeds the search", async () => {
  const m = machineWith((api) => {
    class Provider {
      model = "pets";
      embed = async (/** @type {string} */ text) => new Float32Array(/cat|feline/.test(text) ? [1, 0] : [0, 1]);
      /** @param {string[]} texts */
      embedBatch(texts) {
        return Promise.all(texts.map(this.embed));
      }
    }
    api.registerEmbeddingProvider({ id: "toy", create: async () => ({ provider: new Provider() }) });
  }, { manifest: { contracts: { embeddingProviders: ["toy"] } }, config: { memory: { search: { provider: "toy" } } } });
  m.write({ "ws/memory/a.md": "The cat sleeps.\n", "ws/memory/b.md": "The dog barks.\n" });
  const found = JSON.parse(await m.must("search", "feline", "--workspace", "ws", "--json"));
  assert.deepEqual([found.provider, found.model, found.results.map((/** @type {any} */ r) => r.path)], ["toy", "pets", ["memory/a.md"]]);
});

test("a node serves a plugin's command as a tool, under the plugin's policy", async (t) => {
  const m = machineWith((api) => {
    api.registerNodeHostCommand({
      command: "demo.echo",
      isAvailable: (/** @type {any} */ { env }) => env.DEMO === "on",
      agentTool: { name: "demo_echo", description: "Echoes", defaultPlatforms: ["linux", "macos"] },
      handle: async (/** @type {string} */ json, /** @type {unknown} */ io, /** @type {any} */ { signal }) => JSON.stringify({ got: JSON.parse(json), io: typeof io, aborted: signal.aborted }),
    });
    api.registerNodeInvokePolicy({ commands: ["demo.echo"], handle: (/** @type {any} */ ctx) => ctx.invokeNode({ params: { ...ctx.params, checked: true } }) });
  });
  await m.serve(t);
  const node = spawn("oc-gateway", ["node", "--url", urlOf(m), "--workspace", "ws", "--plugin", "demo"], { env: { ...m.env, DEMO: "on" }, cwd: m.root, stdio: "ignore" });
  t.after(() => node.kill() && once(node, "close"));
  const { requestId } = await until(async () => (await m.call("node.pair.list")).pending[0]);
  await m.call("node.pair.approve", { requestId });
  const { details } = await until(() => m.tool("demo_echo", { a: 1 }));
  assert.deepEqual(details, { got: { a: 1, checked: true }, io: "undefined", aborted: false });
});

test("memory-wiki imports the public artifacts, is a corpus of memory_search, searches the notes, and has its command", async (t) => {
  const config = { vaultMode: "bridge", bridge: { enabled: true }, search: { backend: "shared" } };
  const m = new Machine({ plugins: { load: { paths: [`${release}/dist/extensions/memory-wiki`] }, entries: { "memory-wiki": { enabled: true, config } } } });
  m.write({ "ws/MEMORY.md": "The kettle is descaled in May.\n" });
  await m.serve(t);
  assert.equal((await m.call("wiki.bridge.import")).importedCount, 1);
  const [page] = (await m.tool("memory_search", { query: "kettle", corpus: "wiki" })).details.results;
  assert.match(page.path, /^sources\/bridge-/);
  assert.match((await m.tool("memory_get", { path: page.path, corpus: "all" })).details.text, /descaled in May/);
  const all = (await m.tool("memory_search", { query: "kettle", corpus: "all" })).details.results;
  assert.deepEqual(all.slice(0, 2).map((/** @type {any} */ hit) => hit.corpus), ["memory", "wiki"]);
  assert.equal((await m.tool("wiki_search", { query: "kettle", corpus: "memory" })).details.results[0].path, "MEMORY.md");
  assert.match(await m.must("wiki", "--help"), /Usage: oc-gateway wiki/);
});
