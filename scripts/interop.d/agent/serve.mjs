// @ts-check
// Our gateway, with every backend pointed at the scripted model.
import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { promisify } from "node:util";
import { patience, scratch, until, workspace, writeTree } from "../node/harness.mjs";
import { Child, environment } from "../node/processes.mjs";
import { modelUrl } from "./model.mjs";

export const modules = fs.realpathSync(`${scratch}/../node_modules`);
export const note = "The note says: The kettle is green.";

const env = {
  OPENCLAW_GATEWAY_TOKEN: randomUUID(),
  ANTHROPIC_BASE_URL: modelUrl,
  ANTHROPIC_API_KEY: "scripted",
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
  GOOGLE_GEMINI_BASE_URL: modelUrl,
  GEMINI_API_KEY: "scripted",
};

const config = {
  agents: { defaults: { workspace, model: "local/scripted" } },
  models: { providers: { local: { baseUrl: `${modelUrl}/v1`, api: "openai-completions", models: [{ id: "scripted", maxTokens: 500 }] } } },
  plugins: {
    load: { paths: [path.resolve(scratch, "../coding-clis")] },
    entries: {
      acpx: {
        config: {
          agents: {
            example: { command: process.execPath, args: [`${modules}/@agentclientprotocol/sdk/dist/examples/agent.js`] },
            gemini: { command: "gemini", args: ["--acp", "--skip-trust", "--model", "scripted"] },
            stdio: { command: process.execPath, args: [`${import.meta.dirname}/stdio-agent.mjs`] },
          },
        },
      },
    },
  },
};

const codexConfig = `model_provider = "scripted"
[model_providers.scripted]
name = "Scripted"
base_url = "${modelUrl}/v1"
wire_api = "responses"
`;

export async function start() {
  writeTree(workspace, { "AGENTS.md": "Always be brief.\n", "memory/kettle.md": "The kettle is green.\n" });
  writeTree(`${scratch}/gateway`, {
    ".openclaw/openclaw.json": JSON.stringify(config),
    ".codex/config.toml": codexConfig,
    ".gemini/settings.json": JSON.stringify({ security: { auth: { selectedType: "gemini-api-key" } }, privacy: { usageStatisticsEnabled: false } }),
  });
  writeTree(`${scratch}/operator`, { ".openclaw/openclaw.json": JSON.stringify({ update: { checkOnStart: false }, gateway: { mode: "local" } }) });
  const gateway = new Child("gateway", ["oc-gateway", "serve"], env);
  await until(async () => (await fetch("http://127.0.0.1:18789/readyz")).ok);
  return gateway;
}

/** Returns the output of a program. @param {string} home @param {string} program @param {string[]} args */
export async function run(home, program, args) {
  const running = promisify(execFile)(program, args, { env: { ...environment(home), ...env }, timeout: patience });
  return (await running).stdout.trim();
}

/** @param {string[]} args */
export const ours = (...args) => run("gateway", "oc-gateway", args);

/** Runs a turn in the session named for its model, and returns its reply and the tools that it called. @param {string} model @param {string} message */
export async function turn(model, message) {
  const lines = (await ours("agent", "--json", "--model", model, "--session", model, message)).split("\n").map((line) => JSON.parse(line));
  const called = lines.filter((line) => line.stream === "tool" && line.data.phase === "result").map((line) => line.data.name);
  return { ...lines.at(-1), called };
}

/** Waits for a request for approval, answers it, and returns its title. @param {"allow" | "deny"} answer @returns {Promise<string>} */
export async function review(answer) {
  const pending = await until(async () => JSON.parse(await ours("call", "plugin.approval.list"))[0]);
  await ours("approvals", answer, pending.id);
  return pending.request.title;
}
