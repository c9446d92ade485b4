// @ts-check
// The same cells under OpenClaw's bundled executor, under our plugin, and under "oc-codemode run".
import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import fs from "node:fs";
import { test } from "node:test";

/** @typedef {{name: string, code: string, limits?: object, mcp?: object, abortMs?: number, recorded?: object}} Cell */

const dir = import.meta.dirname;
const path = `${process.env.CELLS}/agreed.txt`;
const [preamble, ...sections] = fs.readFileSync(path, "utf8").split(/^-- (.*) --\n/m);
/** @type {Cell[]} */
const recorded = [];
for (let i = 0; i < sections.length; i += 2) {
  const [code, result] = sections[i + 1].split(/^=> /m);
  const limits = JSON.parse(/^\/\/ limits: (.*)/.exec(code)?.[1] ?? "{}");
  recorded.push({ name: sections[i], code, limits, recorded: result && JSON.parse(result) });
}

const mcp = { "my-shop": { command: process.execPath, args: [`${dir}/server.mjs`] } };
/** @type {Cell[]} */
const cells = [...recorded, ...Object.entries({
  "MCP call": "return [await MCP.myShop.addNumbers({ a: 1, b: 2 }), await MCP.myShop.addNumbers({ a: 1 }), await MCP.myShop.listInvoices()];",
  "MCP isError": "return await MCP.myShop.delete2({});",
  "MCP names": "return [Object.keys(MCP), Object.keys(MCP.myShop).sort(), MCP.myShop.$serverName, typeof MCP.myShop.nope, namespaces.MCP === MCP];",
  "MCP bad input": "return await Promise.all([{}, 5].map((input) => MCP.myShop.addNumbers(input).catch((e) => e.code)));",
  "MCP resources": "return [await MCP.myShop.resources.list(), await MCP.myShop.resources.read({ uri: 'shop://readme' })];",
  "MCP prompts": "return [await MCP.myShop.prompts.list(), await MCP.myShop.prompts.get({ name: 'greet', arguments: { who: 'Ada' } })];",
  "MCP search": "const [hit] = await catalog.search('unpaid invoice'); return [hit, await hit()];",
  "MCP $api": "const { header, note, ...rest } = await MCP.myShop.$api('add_numbers', { schema: true }); return [rest, /function addNumbers\\(/.test(header)];",
  "MCP root $api": "return (await MCP.$api()).servers;",
  "MCP files": "return [(await API.list('mcp')).files.map((f) => f.path), (await API.read('mcp/myShop.d.ts')).content.includes('declare namespace MCP.myShop')];",
}).map(([name, code]) => ({ name, code, mcp }))];

/** @param {string} home @param {Cell[]} cells @returns {any[][]} */
function inOpenClaw(home, cells) {
  const env = { ...process.env, HOME: `${dir}/${home}` };
  execFileSync(process.execPath, [`${dir}/openclaw.mjs`, `${dir}/results.json`], { env, input: JSON.stringify(cells), timeout: 300_000 });
  return JSON.parse(fs.readFileSync(`${dir}/results.json`, "utf8"));
}

/** @param {Cell} cell */
function underRun({ code, limits, mcp }) {
  fs.writeFileSync(`${dir}/config.json`, JSON.stringify({ tools: { codeMode: limits }, mcp: { servers: mcp ?? {} } }));
  const tools = ["echo=cat", "my-tool=cat", "text=cat", "slow=sleep 3; cat", "fail=echo boom >&2; exit 1"];
  const args = ["run", "--json", "--config", `${dir}/config.json`, ...tools.flatMap((tool) => ["--tool", tool])];
  return [JSON.parse(spawnSync("oc-codemode", args, { input: code, encoding: "utf8" }).stdout)];
}

/** What must agree, from the results of a cell's exec and waits. @param {Cell} cell @param {any[]} results */
function outcome(cell, results) {
  const { status, code, failurePhase, value, error } = results.at(-1);
  const exact = !cell.code.includes("// other words");
  const lines = [...new Set(Array.from(error?.matchAll(/user\.js:(\d+)/g) ?? [], (match) => Number(match[1])))];
  if (!exact && value?.reference) Object.assign(value.reference, { preview: "", shape: "" });
  const all = { status, code, failurePhase, value, output: results.flatMap((result) => result.output) };
  const text = JSON.stringify({ ...all, ...(exact && error !== undefined && { error: error.split("\n")[0], lines }) });
  return JSON.parse(text.replace(/result_[0-9a-f-]{36}/g, "result_ID"));
}

const bundled = inOpenClaw("bundled", cells);
const plugged = inOpenClaw("plugged", cells);
if (process.env.RECORD) {
  for (const [i, cell] of recorded.entries()) cell.recorded = outcome(cell, bundled[i]);
  fs.writeFileSync(path, preamble + recorded.map((cell) => `-- ${cell.name} --\n${cell.code}=> ${JSON.stringify(cell.recorded)}\n`).join(""));
}

for (const [i, cell] of cells.entries()) {
  test(cell.name, () => {
    const want = outcome(cell, bundled[i]);
    if (!cell.mcp) assert.deepEqual(cell.recorded, want, "the recorded result is not OpenClaw's");
    else assert.equal(want.status, "completed");
    const waits = (/** @type {any[]} */ results) => results.slice(0, -1).map(({ reason, pendingToolCalls }) => ({ reason, pendingToolCalls }));
    assert.deepEqual({ plugin: outcome(cell, plugged[i]), waits: waits(plugged[i]) }, { plugin: want, waits: waits(bundled[i]) });
    assert.deepEqual({ run: outcome(cell, underRun(cell)) }, { run: want });
  });
}

test("under the plugin, each limit ends within 200 ms of its deadline, and our engine runs the next cell", () => {
  const next = { name: "next", code: "try { nope; } catch (e) { return e.message; }" };
  /** @type {Record<string, string>} */
  const ends = { "limit-alloc.js": "internal_error", "limit-recursion.js": "completed", abort: "aborted" };
  const hard = fs.readdirSync(`${process.env.CELLS}/cells`).filter((name) => name.startsWith("limit-")).map((name) => ({
    name, code: fs.readFileSync(`${process.env.CELLS}/cells/${name}`, "utf8"), limits: { timeoutMs: ends[name] ? 5000 : 500 },
  }));
  const all = [...hard, { name: "abort", code: "for (;;);", limits: { timeoutMs: 5000 }, abortMs: 200 }];
  const results = inOpenClaw("plugged", [next, ...all.flatMap((cell) => [cell, next])]).slice(1).flat();
  for (const [i, { name, limits }] of all.entries()) {
    const { code, status, elapsedMs } = results[2 * i];
    console.log(`${name}: ${code ?? status} after ${Math.round(elapsedMs)} of ${limits.timeoutMs} ms`);
    assert.equal(code ?? status, ends[name] ?? "timeout", name);
    assert(elapsedMs < limits.timeoutMs + 200, name);
    assert.equal(results[2 * i + 1].value, "'nope' is not defined"); // the bundled engine has no quotes here
  }
});
