// @ts-check
// Our gateway: its configuration, and the command lines that reach it.
import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import fs from "node:fs";
import { promisify } from "node:util";
import { decoy, patience, scratch, until, writeTree } from "../node/harness.mjs";
import { Child, environment } from "../node/processes.mjs";

export const port = "18789";
export const token = randomUUID();
export const modules = fs.realpathSync(`${scratch}/../node_modules`);
export const openclawCli = `${modules}/openclaw/openclaw.mjs`;
/** What server-filesystem serves. */
export const files = `${scratch}/files`;

/** Writes the configuration, with the workspace on a node if one is given. @param {{nodeId: string, remoteRoot: string}} [remote] */
export function configure(remote) {
  const paths = remote && { ask: "off", allowReadPaths: [remote.remoteRoot, `${remote.remoteRoot}/**`], allowWritePaths: [`${remote.remoteRoot}/**`] };
  const allow = ["workspace.memory", "workspace.skills", "file.stat", "file.fetch", "file.write", "file.create", "dir.list", "system.which"];
  const config = {
    gateway: { nodes: { pairing: { autoApproveLocal: false }, commands: { allow } } },
    agents: { defaults: { workspace: decoy } },
    mcp: { servers: { files: { command: process.execPath, args: [`${modules}/@modelcontextprotocol/server-filesystem/dist/index.js`, files] } } },
    plugins: remote && {
      entries: { "file-transfer": { enabled: true, config: { policyVersion: 2, workspaces: { main: remote }, nodes: { [remote.nodeId]: paths } } } },
    },
  };
  writeTree(`${scratch}/gateway/.openclaw`, { "next.json": JSON.stringify(config) });
  fs.renameSync(`${scratch}/gateway/.openclaw/next.json`, `${scratch}/gateway/.openclaw/openclaw.json`);
}

export async function start() {
  configure();
  const gateway = new Child("gateway", ["oc-gateway", "serve", "--bind", "lan", "--port", port], { OPENCLAW_GATEWAY_TOKEN: token });
  await until(async () => (await fetch(`http://127.0.0.1:${port}/readyz`)).ok);
  return gateway;
}

/** @param {string} home @param {string} program @param {string[]} args */
async function run(home, program, args) {
  const env = { ...environment(home), OPENCLAW_GATEWAY_TOKEN: token };
  return (await promisify(execFile)(program, args, { env, timeout: patience })).stdout;
}

/** Runs one of our operator's commands, and returns its output. @param {string[]} args */
export const ours = (...args) => run("gateway", "oc-gateway", args);

/** The same, as if from another machine. @param {string[]} args */
export const fromAfar = (...args) => run("afar", "oc-gateway", [...args, "--url", `ws://10.0.0.1:${port}`]);

/** Runs OpenClaw's command line, which has a home of its own. @param {string[]} args */
export const openclaw = (...args) => run("operator", process.execPath, [openclawCli, ...args]);

/** @param {string} method @param {object} [params] @returns {Promise<any>} */
export const call = async (method, params = {}) => JSON.parse(await ours("call", method, "--params", JSON.stringify(params)));

/** Returns the details of a tool's result. @param {string} name @param {object} args @returns {Promise<any>} */
export const tool = async (name, args) => (await call("tools.invoke", { name, args })).output.details;

/** Waits for a request of one kind, and returns it. @param {"device" | "node"} kind @returns {Promise<any>} */
export const pending = (kind) => until(async () => (await call(`${kind}.pair.list`)).pending[0]);
