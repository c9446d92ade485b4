// @ts-check
// The context of a CLI registrar. From here on the process stands in for the command that the user typed.
"use strict";
const { Console } = require("node:console");
const { createRequire } = require("node:module");
const { join } = require("node:path");
const { Readable, Writable } = require("node:stream");
const { logger } = require("../api.js");
const { opaque } = require("../handles.js");

/**
 * @typedef {object} Invocation
 * @property {string[]} argv
 * @property {string[]} parentPath
 * @property {string} cwd
 * @property {string} workspaceDir
 * @property {{stdin: boolean, stdout: boolean}} isTTY
 * @property {(data: Buffer) => void} stdout
 * @property {(data: Buffer) => void} stderr
 * @property {() => Promise<string>} stdin
 * @property {(status: number) => void} exit
 * @property {(run: () => Promise<number>) => void} afterwards
 */

const PART_SIZE = 1 << 20;
const EXIT_USAGE = 2;

/** Commander is OpenClaw's dependency, and seldom the plugin's. @param {(string | undefined)[]} packages */
function findCommander(packages) {
  for (const folder of packages.filter((path) => path !== undefined)) {
    try {
      return createRequire(join(folder, "package.json"))("commander");
    } catch (error) {
      if (/** @type {NodeJS.ErrnoException} */ (error).code !== "MODULE_NOT_FOUND") throw error;
    }
  }
  throw new Error("a JavaScript plugin's commands need the commander package: install it beside the plugin, or put openclaw on PATH");
}

/** @param {(data: Buffer) => void} send @param {boolean} isTTY */
function output(send, isTTY) {
  const stream = new Writable({
    write(chunk, _, done) {
      for (let at = 0; at < chunk.length; at += PART_SIZE) send(chunk.subarray(at, at + PART_SIZE));
      done();
    },
  });
  return Object.assign(stream, { isTTY });
}

/** @param {Invocation} invocation */
function takeOverProcess({ argv, cwd, isTTY, stdout, stderr, stdin, exit }) {
  const input = new Readable({ read: () => void stdin().then((part) => input.push(part ? Buffer.from(part, "base64") : null), (error) => input.destroy(error)) });
  const streams = { stdin: Object.assign(input, { isTTY: isTTY.stdin }), stdout: output(stdout, isTTY.stdout), stderr: output(stderr, false) };
  for (const [name, value] of Object.entries(streams)) Object.defineProperty(process, name, { value });
  Object.assign(console, new Console(streams));
  process.chdir(cwd);
  process.argv = [process.argv[0], "oc-gateway", ...argv];
  const leave = process.exit;
  process.exit = (status) => {
    process.exit = leave;
    try {
      exit(Number(status ?? process.exitCode ?? 0));
    } catch {
      // The host answers by ending this process.
    }
    return leave();
  };
}

/** @param {Invocation} invocation @param {InstanceType<typeof import("../peer.js").Peer>} peer */
module.exports = (invocation, peer) => {
  const { argv, parentPath, workspaceDir, afterwards } = invocation;
  const { Command } = findCommander([peer.setup.openclaw, peer.setup.rootDir]);
  takeOverProcess(invocation);
  const root = new Command("oc-gateway").enablePositionalOptions();
  root.exitOverride((/** @type {{code: string, exitCode: number}} */ { code, exitCode }) => process.exit(exitCode && code !== "commander.error" ? EXIT_USAGE : exitCode));
  afterwards(async () => {
    await root.parseAsync(argv, { from: "user" });
    return Number(process.exitCode ?? 0);
  });
  const program = parentPath.reduce((parent, name) => parent.command(name), root);
  opaque.add(program);
  return { program, parentPath, workspaceDir, config: peer.setup.config, logger };
};
