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
  const tools = ["echo=cat", "my-tool=cat", "text=cat", "slow=sleep 0.6; cat", "fail=echo boom >&2; exit 1"];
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

test("it is our engine that runs under the plugin, and it outlives an abort and each limit", () => {
  const limit = (/** @type {string} */ name) => ({
    name, code: fs.readFileSync(`${process.env.CELLS}/cells/limit-${name}.js`, "utf8"), limits: { timeoutMs: name === "alloc" || name === "recursion" ? 10_000 : 300 },
  });
  const ours = { name: "ours", code: "try { nope; } catch (e) { return e.message; }" };
  const hard = [{ name: "abort", code: "for (;;);", abortMs: 200 }, ...["loop", "builtin", "regex", "microtasks", "async-swallow", "alloc", "recursion"].map(limit)];
  const ends = inOpenClaw("plugged", [ours, ...hard.flatMap((cell) => [cell, ours])]).map(([result]) => result.code ?? result.value);
  assert.deepEqual(new Set(ends.filter((_, i) => i % 2 === 0)), new Set(["'nope' is not defined"]));
  const [recursion, ...codes] = ends.filter((_, i) => i % 2 === 1).reverse();
  assert.deepEqual(codes.reverse(), ["aborted", "timeout", "timeout", "timeout", "timeout", "timeout", "internal_error"]);
  assert.match(recursion.seen.call, /stack overflow/);
});
