// @ts-check
// The official conformance suite, against "serve" and "connect".
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import fs from "node:fs";
import { test } from "node:test";
import { promisify } from "node:util";
import { dir, everything, serve } from "./harness.mjs";

const suite = `${dir}/node_modules/@modelcontextprotocol/conformance`;
/** @param {string[]} args */
const conformance = (...args) => promisify(execFile)(process.execPath, [`${suite}/dist/index.js`, ...args], { maxBuffer: 1 << 28 });

/** The scenarios that a revision's score counts. @type {(revision: string, side: string) => string[]} */
function scored(revision, side) {
  const section = new RegExp(`^${side}:\\n((?: .*\\n|\\n)+)`, "m").exec(fs.readFileSync(`${suite}/requirements/${revision}.yaml`, "utf8"));
  return [...(section?.[1] ?? "").matchAll(/^ +- (\S+)/gm)].map((match) => match[1]);
}

/** @type {(t: import("node:test").TestContext, all: string[], failed: string[], total: number) => void} */
function report(t, all, failed, total) {
  t.diagnostic(`score: ${all.length - failed.length}/${all.length}`);
  assert.deepEqual({ failed, total: all.length }, { failed: [], total });
}

for (const [revision, total] of Object.entries({ "2025-11-25": 30, "2026-07-28": 37 })) {
  test(`serve, ${revision}`, async (t) => {
    const { stdout } = await conformance("server", "--url", await serve(t, "--", everything), "--requirements", revision).catch((error) => error);
    const all = scored(revision, "server");
    report(t, all, all.filter((name) => !stdout.includes(`✓ ${name}: `)), total);
  });
}

/**
 * Runs client scenarios, and returns those that fail. They run one at a time, since some check delays.
 * @type {(t: import("node:test").TestContext, names: string[], revision: string, flag?: string) => Promise<string[]>}
 */
async function failures(t, names, revision, flag = "") {
  /** @type {string[]} */
  const failed = [];
  for (const name of names) {
    const args = ["--command", `${process.execPath} ${dir}/conformance-client.mjs ${flag}`, "--scenario", name];
    await conformance("client", ...args, ...(revision ? ["--spec-version", revision] : [])).catch((error) => {
      failed.push(name);
      t.diagnostic(error.message.slice(-3000));
    });
  }
  return failed;
}

for (const [revision, total] of Object.entries({ "2025-11-25": 18, "2026-07-28": 32 })) {
  test(`connect, ${revision}`, async (t) => {
    const all = scored(revision, "client");
    report(t, all, await failures(t, all, revision), total);
  });
}

test("connect, scenarios outside the score", async (t) => {
  assert.deepEqual(await failures(t, ["auth/client-credentials-basic", "json-schema-2020-12-preservation"], ""), []);
});

test("connect, from a legacy client to servers of 2026-07-28", async (t) => {
  const names = ["tools_call", "sep-2322-client-request-state", "http-custom-headers", "http-invalid-tool-headers", "auth/scope-step-up"];
  assert.deepEqual(await failures(t, names, "2026-07-28", "--legacy"), []);
});
