// @ts-check
// Real programs behind the CLI and ACP backends.
import assert from "node:assert/strict";
import fs from "node:fs";
import { check, scratch } from "../node/harness.mjs";
import { requests } from "./model.mjs";
import { note, review, turn } from "./serve.mjs";

const lastRequest = () => JSON.stringify(requests.at(-1));

/** Checks that the model saw the earlier turn because the program remembered it. @param {string} model */
async function assertResumes(model) {
  assert.equal((await turn(model, "/etc/hosts --help")).text, "Nothing to read, 茶.");
  assert.ok(lastRequest().includes("Please read the note.") && lastRequest().includes("/etc/hosts --help"), "the conversation is missing");
  assert.doesNotMatch(lastRequest(), /Earlier in this conversation/);
}

export async function checkCliBackends() {
  for (const model of ["claude/scripted", "codex/scripted"]) {
    await check(`${model} gets the workspace's rules, and calls our tool`, async () => {
      const { text, called, usage } = await turn(model, "Please read the note.");
      assert.deepEqual({ text, called }, { text: note, called: ["memory_get"] });
      assert.ok(lastRequest().includes("Always be brief."), "AGENTS.md is missing");
      assert.ok(usage.input >= 100);
    });
    await check(`${model} resumes its session, and a leading path stays text`, () => assertResumes(model));
  }
  await check("gemini/scripted answers, and resumes its session", async () => {
    await turn("gemini/scripted", "Please read the note.");
    await assertResumes("gemini/scripted");
  });
  await check("Claude Code has no tool for a side question", async () => {
    assert.ok(requests.some((request) => request.tools?.some((/** @type {any} */ tool) => tool.name === "Bash")));
    await turn("claude/scripted", "/btw what colour was it?");
    assert.match(lastRequest(), /what colour was it/);
    assert.deepEqual(requests.at(-1).tools ?? [], []);
  });
  await check("Codex, whose tools are always on, is not started for one", () =>
    assert.rejects(turn("codex/scripted", "/btw what colour was it?"), /has not declared a way to turn off its own/));
  await check("a session that Claude Code has lost is begun again from our transcript", async () => {
    fs.rmSync(`${scratch}/gateway/.claude/projects`, { recursive: true });
    await turn("claude/scripted", "Still there?");
    assert.match(lastRequest(), /Earlier in this conversation.*Please read the note/);
  });
}

export async function checkAcpAgents() {
  await check("the ACP SDK's example agent completes a turn, whose edit an operator allows", async () => {
    const [{ text, called }, title] = await Promise.all([turn("acp/example", "Hello"), review("allow")]);
    assert.match(title, /configuration file/);
    assert.match(text, /successfully updated/);
    assert.equal(called.length, 2);
  });
  await check("it skips the edit that an operator denies", async () => {
    const [{ text }] = await Promise.all([turn("acp/example", "Again"), review("deny")]);
    assert.match(text, /skip the configuration update/);
  });
  await check("Gemini CLI as an ACP agent calls our tool", async () => {
    const [{ text, called }] = await Promise.all([turn("acp/gemini", "Please read the note."), review("allow")]);
    assert.equal(text, note);
    assert.ok(called.includes("memory_get"));
  });
  await check("it keeps its session, and a leading path is no slash command", () => assertResumes("acp/gemini"));
  await check("an agent without HTTP calls our tool through oc-mcp-proxy", async () =>
    assert.match((await turn("acp/stdio", "Hello")).text, /The kettle is green/));
}
