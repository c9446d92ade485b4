// @ts-check
// The scratch folders, and how a check waits and reports.
import { createHash } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

export const scratch = fs.realpathSync(import.meta.dirname);
/** What the node serves. Its name tests the globs of the printed configuration. */
export const workspace = `${scratch}/my [notes] (1)`;
/** The Gateway's own workspace has files of the same names, so that an answer from the wrong side fails. */
export const decoy = `${scratch}/decoy`;

/** Bounds every wait. The Gateway takes half a minute to start on a busy machine. */
export const patience = 180_000;

/** @param {string | Buffer} data */
export const sha256 = (data) => createHash("sha256").update(data).digest("hex");
/** @param {string} file */
export const read = (file) => fs.readFileSync(file, "utf8");

/** @param {string} root @param {Record<string, string | Buffer>} files */
export function writeTree(root, files) {
  for (const [name, content] of Object.entries(files)) {
    fs.mkdirSync(path.dirname(`${root}/${name}`), { recursive: true });
    fs.writeFileSync(`${root}/${name}`, content);
  }
}

/**
 * Returns the first truthy result of attempt, which may throw until then.
 * @template T @param {() => T} attempt @returns {Promise<NonNullable<Awaited<T>>>}
 */
export async function until(attempt) {
  let why = "the condition was never met";
  for (const end = Date.now() + patience; Date.now() < end; await sleep(300)) {
    try {
      const result = await attempt();
      if (result) return result;
    } catch (error) {
      why = String(error);
    }
  }
  throw new Error(`gave up: ${why}`);
}

let passed = 0;
let failed = 0;

/** Runs one check, and reports whether it passed. @param {string} name @param {() => unknown} body */
export async function check(name, body) {
  try {
    await body();
    console.log(`ok    ${name}`);
    passed++;
    return true;
  } catch (error) {
    console.log(`FAIL  ${name}\n${String(error).slice(0, 1500).replace(/^/gm, "      ")}`);
    failed++;
    return false;
  }
}

/** Prints the totals, and after a failure the end of each log. Returns the exit status. */
export function summarize() {
  for (const log of failed ? fs.globSync(`${scratch}/*.log`) : []) {
    console.error(`--- end of ${path.basename(log)}\n${read(log).slice(-2500)}`);
  }
  console.log(`${passed} passed, ${failed} failed`);
  return failed ? 1 : 0;
}
