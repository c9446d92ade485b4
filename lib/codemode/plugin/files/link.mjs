// @ts-check
// The connection to an "oc-codemode executor" process.
import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { basename, join } from "node:path";

/** @type {{protocol: number, command: string[]}} */
const settings = JSON.parse(readFileSync(new URL("package.json", import.meta.url), "utf8")).ockit;

/** @typedef {{resolve(reply: any): void, reject(error: Error): void}} Caller */

export class Link {
  /** Why the process is gone, once it is. @type {Error | undefined} */
  lost;
  /** @type {Map<number, Caller>} */
  #callers = new Map();
  #lastId = 0;
  #holds = 0;
  #child;

  constructor() {
    const [program, ...args] = settings.command;
    const folder = process.env.OCKIT_BIN_DIR;
    const path = folder ? join(folder, basename(program)) : program;
    // Its own process group keeps a Ctrl-C for the Gateway from it. It ends when its input does.
    const child = (this.#child = spawn(path, args, { env: {}, detached: true }));
    let said = "";
    let partial = "";
    child.stderr.setEncoding("utf8").on("data", (text) => (said = (said + text).slice(-2000)));
    child.stdout.setEncoding("utf8").on("data", (text) => {
      const lines = text.split("\n");
      lines[0] = partial + lines[0];
      partial = lines.pop();
      for (const line of lines) this.#receive(line);
    });
    child.stdin.on("error", () => {}); // "close" says why
    child.on("error", (error) => this.#lose(`cannot run ${path}: ${error.message}`));
    child.on("close", (code, signal) => this.#lose(said.trim() || `${path} ended with ${signal ?? code}`));
    this.#keepAlive(false);
  }

  /** Sends a request. @param {object} request @returns {{id: number, reply: Promise<any>}} */
  send(request) {
    const id = ++this.#lastId;
    const reply = new Promise((resolve, reject) => {
      if (this.lost) return reject(this.lost);
      this.#child.stdin.write(JSON.stringify({ id, ...request }) + "\n");
      this.#callers.set(id, { resolve, reject });
    });
    return { id, reply };
  }

  /** Sends a request whose reply does not matter. @param {object} request */
  tell(request) {
    this.send(request).reply.catch(() => {});
  }

  /** Keeps Node running until work is done. An idle link does not. @template T @param {() => Promise<T>} work */
  async during(work) {
    if (this.#holds++ === 0) this.#keepAlive(true);
    try {
      return await work();
    } finally {
      if (--this.#holds === 0) this.#keepAlive(false);
    }
  }

  /** Ends the process, and fails all that waits for it. @param {string} why */
  kill(why) {
    this.#child.kill("SIGKILL");
    this.#lose(why);
  }

  /** @param {boolean} alive */
  #keepAlive(alive) {
    const { stdin, stdout, stderr } = this.#child;
    for (const handle of /** @type {any[]} */ ([this.#child, stdin, stdout, stderr])) handle[alive ? "ref" : "unref"]();
  }

  /** @param {string} line */
  #receive(line) {
    let reply;
    try {
      reply = JSON.parse(line);
    } catch {
      return this.kill("the executor wrote a line that is not JSON");
    }
    if (reply.protocol && reply.protocol !== settings.protocol) {
      return this.kill('the executor is of another release: run "oc-codemode plugin" again, and reinstall the plugin');
    }
    this.#callers.get(reply.id)?.resolve(reply);
    this.#callers.delete(reply.id);
  }

  /** @param {string} why */
  #lose(why) {
    this.lost ??= new Error(why);
    for (const caller of this.#callers.values()) caller.reject(this.lost);
    this.#callers.clear();
  }
}
