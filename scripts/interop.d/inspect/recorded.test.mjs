// @ts-check
// Each row of inspect.jsonl is what OpenClaw 2026.9.6 said of a bundled or published plugin.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { relative } from "node:path";
import { test } from "node:test";
import { assertDiagnostics, inspect, release } from "./facts.mjs";

/** @param {any} row */
function pathOf({ source, dir, integrity }) {
  if (source === "bundled") return `${release}/${dir}`;
  const tarball = `${process.env.OPENCLAW_DIR}/plugins/${source.replace(/^@/, "").replace(/[@/]/g, "-")}.tgz`;
  assert.equal(`sha512-${createHash("sha512").update(readFileSync(tarball)).digest("base64")}`, integrity);
  return tarball;
}

/** Puts a report in the form of a row. @param {any} report */
function factsOf(report) {
  const { plugin, shape, commands, services, httpRouteCount, gatewayMethods, cliCommands } = report;
  /** @type {{names: string[], optional: boolean}[]} */
  const tools = report.tools;
  /** @param {{name: string}[]} hooks */
  const names = (hooks) => hooks.map((hook) => hook.name);
  return {
    id: plugin.id, entry: relative(plugin.rootDir, plugin.source), status: plugin.status, shape,
    capabilities: Object.fromEntries(report.capabilities.map((/** @type {any} */ { kind, ids }) => [kind, ids])),
    tools: tools.flatMap((tool) => tool.names),
    unnamedToolFactories: tools.filter((tool) => tool.names.length === 0).length,
    optionalTools: tools.flatMap((tool) => (tool.optional ? tool.names : [])),
    typedHooks: names(report.typedHooks), customHooks: names(report.customHooks),
    commands, services, httpRouteCount, gatewayMethods, cliCommands,
  };
}

for (const line of readFileSync(new URL("inspect.jsonl", import.meta.url), "utf8").trim().split("\n")) {
  const row = JSON.parse(line);
  const { source, dir, integrity, allowConversationAccess, diagnostics, ...facts } = row;
  test(`${row.id} (${source})`, () => {
    const [report] = inspect(pathOf(row));
    assert.deepEqual(factsOf(report), facts);
    assertDiagnostics(report.diagnostics, diagnostics);
  });
}
