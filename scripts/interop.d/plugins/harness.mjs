// @ts-check
// A machine with a configuration and plugins, and its gateway.
import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { tmpdir } from "node:os";
import { dirname } from "node:path";
import { patience, until, writeTree } from "../node/harness.mjs";

export const release = `${process.env.OPENCLAW_DIR}/node_modules/openclaw`;

/** Returns the folder of a published plugin. @param {string} source its name and version on npm */
export const published = (source) => `${process.env.SUITE_DIR}/published/${source.replace(/^@/, "").replace(/[@/]/g, "-")}`;

export class Machine {
  root = fs.realpathSync(fs.mkdtempSync(`${tmpdir()}/machine-`));
  log = "";

  /** @param {Record<string, any>} config @param {{openclaw?: boolean}} [has] whether openclaw is on PATH */
  constructor(config, has = {}) {
    const path = String(process.env.PATH).split(":").filter((dir) => !fs.existsSync(`${dir}/openclaw`));
    this.env = {
      HOME: this.root, TMPDIR: tmpdir(), OPENCLAW_GATEWAY_PORT: "0",
      PATH: [dirname(process.execPath), `${this.root}/bin`, ...path].join(":"),
    };
    this.write({ ".openclaw/openclaw.json": JSON.stringify(config), "ws/MEMORY.md": "", "bin/.keep": "" });
    if (has.openclaw) fs.symlinkSync(`${release}/openclaw.mjs`, `${this.root}/bin/openclaw`);
  }

  /** @param {Record<string, string>} files */
  write(files) {
    writeTree(this.root, files);
  }

  /** @param {string} program @param {string[]} args @returns {Promise<{status: number, stdout: string, stderr: string}>} */
  run(program, ...args) {
    const options = { env: this.env, cwd: this.root, timeout: patience, maxBuffer: 1 << 27 };
    return new Promise((resolve) => execFile(program, args, options, (error, stdout, stderr) => resolve({ status: Number(error?.code ?? 0), stdout, stderr })));
  }

  /** Runs oc-gateway, which must succeed. @param {string[]} args */
  async must(...args) {
    const { status, stdout, stderr } = await this.run("oc-gateway", ...args);
    assert.equal(status, 0, `${stderr}\n${this.log.slice(-1500)}`);
    return stdout;
  }

  /** @returns {Promise<any[]>} */
  plugins = async () => JSON.parse((await this.run("oc-gateway", "plugins", "--json")).stdout);

  /** @param {string} method @param {object} [params] @returns {Promise<any>} */
  call = async (method, params = {}) => JSON.parse(await this.must("call", method, "--params", JSON.stringify(params)));

  /** @param {string} name @param {object} args @returns {Promise<any>} */
  invoke = async (name, args) => JSON.parse((await this.run("oc-gateway", "call", "tools.invoke", "--params", JSON.stringify({ name, args, sessionKey: "main" }))).stdout);

  /** Returns the output of a tool that succeeds. @param {string} name @param {object} [args] */
  async tool(name, args = {}) {
    const outcome = await this.invoke(name, args);
    assert.ok(outcome.ok, `${JSON.stringify(outcome)}\n${this.log}`);
    return outcome.output;
  }

  /** Starts the gateway until the test ends, and returns what stops it sooner. @param {import("node:test").TestContext} t */
  async serve(t, port = "0") {
    const gateway = spawn("oc-gateway", ["serve", "--workspace", "ws", "--port", port], { env: this.env, cwd: this.root, stdio: ["ignore", "ignore", "pipe"] });
    const ended = once(gateway, "close");
    const stop = async () => {
      gateway.kill();
      assert.deepEqual(await ended, [0, null], this.log);
    };
    t.after(stop);
    this.log = "";
    gateway.stderr.on("data", (text) => (this.log += text));
    await until(() => this.log.includes("The token is in") || gateway.exitCode !== null);
    return stop;
  }
}
