// @ts-check
// The children of this run. Each leads a process group, and only those groups are ever signalled.
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { read, scratch } from "./harness.mjs";

/** @type {Set<Child>} */
const running = new Set();

/** The whole environment of a program whose home is the scratch folder of that name. @param {string} name */
export const environment = (name) => ({
  HOME: `${scratch}/${name}`,
  PATH: process.env.PATH,
  TMPDIR: process.env.TMPDIR,
  OPENCLAW_NO_AUTO_UPDATE: "1",
  OPENCLAW_DISABLE_BONJOUR: "1",
  DO_NOT_TRACK: "1",
});

export class Child {
  /** @param {string} name of its home and log @param {string[]} argv @param {Record<string, string>} [env] */
  constructor(name, [program, ...args], env) {
    this.logFile = `${scratch}/${name}.log`;
    const log = fs.openSync(this.logFile, "a");
    const child = spawn(program, args, { detached: true, stdio: ["ignore", log, log], env: { ...environment(name), ...env } });
    if (!child.pid) throw new Error(`could not start ${program}`);
    this.pid = child.pid;
    this.exited = once(child, "exit");
    running.add(this);
  }

  log() {
    return read(this.logFile);
  }

  /** Returns the exit code, or null after a signal. @returns {Promise<number | null>} */
  async stop() {
    running.delete(this);
    this.#signal("SIGTERM");
    const impatient = setTimeout(() => this.#signal("SIGKILL"), 5000);
    const [code] = await this.exited;
    clearTimeout(impatient);
    this.#signal("SIGKILL");
    return code;
  }

  /** @param {NodeJS.Signals} signal */
  #signal(signal) {
    try {
      process.kill(-this.pid, signal);
    } catch {
      // The group has ended.
    }
  }
}

/** Stops every child and exits. @param {number} status */
export async function leave(status) {
  await Promise.all([...running].map((child) => child.stop()));
  process.exit(status);
}

for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => leave(130));
process.on("uncaughtException", (error) => {
  console.error(error);
  leave(1);
});
