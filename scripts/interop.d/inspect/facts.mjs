// @ts-check
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";

export const release = `${process.env.OPENCLAW_DIR}/node_modules/openclaw`;

/** Returns the reports of oc-inspect, in the mode that OpenClaw's own command uses. @param {string[]} args @returns {any[]} */
export function inspect(...args) {
  const { stdout, stderr } = spawnSync("oc-inspect", ["--mode", "tool-discovery", "--json", ...args], { encoding: "utf8", maxBuffer: 1 << 26 });
  assert.equal(stderr, "");
  return stdout.trim().split("\n").map((line) => JSON.parse(line));
}

/**
 * Requires the same diagnostics in the same order. One message may be the start of the other, since OpenClaw's go on to name paths.
 * @param {{level: string, message: string}[]} ours @param {{level: string, message: string}[]} theirs
 */
export function assertDiagnostics(ours, theirs) {
  /** @param {typeof ours} list @param {typeof ours} other */
  const cut = (list, other) => list.map(({ level, message }, i) => `${level}: ${message.slice(0, other[i]?.message.length)}`);
  assert.deepEqual(cut(ours, theirs), cut(theirs, ours));
}
