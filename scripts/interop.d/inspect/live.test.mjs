// @ts-check
// The same plugins under both programs: every bundled one, and those of oc-inspect's own tests.
import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { mkdirSync, readFileSync, readdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { test } from "node:test";
import { assertDiagnostics, inspect, release } from "./facts.mjs";

const KEYS = [
  "shape", "capabilityMode", "capabilities", "typedHooks", "customHooks", "tools", "commands", "cliCommands", "services",
  "gatewayDiscoveryServices", "gatewayMethods", "mcpServers", "httpRouteCount",
];
// OpenClaw does not start with one of these in its configuration, or leaves it out of its list.
const REFUSED = ["bad-config-schema", "bad-entry", "bad-manifest", "incompatible-host", "needs-config"];
// These rest on code that oc-inspect does not run.
const UNDETERMINED = ["import-escape", "undetermined"];
// These messages come from the engine, or have the path of OpenClaw's private copy of the plugin.
const OWN_WORDS = ["bad-package", "missing-module", "syntax-error"];

const config = `${process.env.HOME}/.openclaw/openclaw.json`;
const fixtures = `${process.env.SUITE_DIR}/plugins`;

/** @param {string} path @param {string} text */
function write(path, text) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
}

/** @param {string[]} ids @param {string[]} paths @param {object} [more] further settings of plugins */
function configure(ids, paths, more) {
  const entries = Object.fromEntries(ids.map((id) => [id, { enabled: true, hooks: { allowConversationAccess: true } }]));
  write(config, JSON.stringify({ plugins: { allow: ids, entries, load: { paths }, ...more } }));
}

/** Returns OpenClaw's reports by id, or none if it refuses the configuration. @returns {Map<string, any>} */
function reference() {
  const { stdout } = spawnSync(process.execPath, [`${release}/openclaw.mjs`, "plugins", "inspect", "--all", "--runtime", "--json"], { encoding: "utf8", maxBuffer: 1 << 26 });
  const reports = JSON.parse(stdout);
  return new Map(Array.isArray(reports) ? reports.map((report) => [report.plugin.id, report]) : []);
}

/** @param {import("node:test").TestContext} t @param {any[]} reports */
async function compare(t, reports) {
  const real = reference();
  for (const ours of reports) {
    const { id, status } = ours.plugin;
    await t.test(id, () => {
      const theirs = real.get(id);
      assert.equal(status, theirs.plugin.status);
      for (const key of KEYS) assert.deepEqual({ [key]: ours[key] }, { [key]: theirs[key] });
      if (!OWN_WORDS.includes(id)) assertDiagnostics(ours.diagnostics, theirs.diagnostics);
    });
  }
}

for (const script of ["findings", "node", "rules"]) {
  const [, ...parts] = readFileSync(`cmd/oc-inspect/testdata/script/${script}.txt`, "utf8").split(/^-- (.*) --\n/m);
  for (let i = 0; i < parts.length; i += 2) write(`${process.env.SUITE_DIR}/${parts[i]}`, parts[i + 1]);
}

test("the embedded SDK table is that of the installed release", () => {
  assert.equal(execFileSync(`${process.env.SUITE_DIR}/sdk-table`, [release], { encoding: "utf8" }), readFileSync("lib/plugin/sdk/table.txt", "utf8"));
});

test("bundled plugins", (t) => {
  const reports = inspect(release);
  configure(reports.map((report) => report.plugin.id), []);
  return compare(t, reports);
});

test("the test plugins, loaded together", (t) => {
  const paths = readdirSync(fixtures).filter((name) => ![...REFUSED, ...UNDETERMINED].includes(name)).map((name) => `${fixtures}/${name}`);
  configure(inspect(...paths).map((report) => report.plugin.id), paths, { slots: { contextEngine: "kind-mismatch" } });
  return compare(t, inspect("--config", config));
});

for (const id of REFUSED) {
  test(`both refuse ${id}`, () => {
    configure([id], [`${fixtures}/${id}`]);
    assert.notEqual(reference().get(id)?.plugin.status, "loaded");
    assert.equal(inspect("--config", config, id)[0].plugin.status, "error");
  });
}
