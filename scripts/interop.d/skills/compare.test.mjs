// @ts-check
// Gives the same skills to oc-skills-worker and to OpenClaw: those that OpenClaw ships, and generated ones.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { test } from "node:test";

import { skillFile } from "./generate.mjs";

const openclaw = `${process.env.OPENCLAW_DIR}/node_modules/openclaw`;
const reference = [process.execPath, `${openclaw}/dist/worker/skills-worker-entry.js`];

/** Runs a program and parses its output. @param {string[]} argv @param {object} [options] */
function json([program, ...args], options) {
  const { stdout, stderr } = spawnSync(program, args, { maxBuffer: 1 << 30, encoding: "utf8", ...options });
  assert.ok(stdout, stderr);
  return JSON.parse(stdout);
}

/** @param {Record<string, string>} files */
function tree(files) {
  const root = fs.mkdtempSync(`${os.tmpdir()}/skills`);
  for (const [name, text] of Object.entries(files)) {
    fs.mkdirSync(path.dirname(`${root}/${name}`), { recursive: true });
    fs.writeFileSync(`${root}/${name}`, text);
  }
  return root;
}

/** @param {string[]} worker @param {string} workspaceDir @param {string[]} dirs */
function discover(worker, workspaceDir, dirs) {
  const roots = dirs.map((dir) => ({ dir, source: "openclaw-workspace", tier: "workspace" }));
  const limits = { maxCandidatesPerRoot: 5000, maxSkillsLoadedPerSource: 5000 };
  const request = { sourcePlan: { workspaceDir, roots, managedSkillsDir: dirs[0] }, limits, additionalBins: ["sh"], status: {} };
  return json([...worker, workspaceDir, workspaceDir, "discovery"], { input: JSON.stringify(request) });
}

const shipped = fs.globSync(`${openclaw}/{skills,custodian-skills,dist/extensions}/**/SKILL.md`).map((file) => path.dirname(file));
const shippedRoots = [...new Set(shipped.map((dir) => path.dirname(dir)))];

test(`check finds no error in the ${shipped.length} skills that OpenClaw ships`, () => {
  const reports = shippedRoots.map((root) => json(["oc-skills-worker", "check", root, "--json"]));
  assert.ok(shipped.length > 50);
  assert.equal(reports.reduce((sum, report) => sum + report.skills, 0), shipped.length);
  assert.deepEqual(reports.flatMap((report) => report.findings).filter((finding) => finding.severity === "error"), []);
});

test("discovery of those skills is the same", () => {
  assert.deepEqual(discover(["oc-skills-worker"], openclaw, shippedRoots), discover(reference, openclaw, shippedRoots));
});

test("of generated skills, check reports exactly those that OpenClaw drops or misreads", () => {
  const files = Object.fromEntries(Array.from({ length: 3000 }, (_, i) => [`skills/s${i}/SKILL.md`, skillFile()]));
  const workspace = tree(files);
  const [ours, theirs] = [["oc-skills-worker"], reference].map((worker) => {
    const { entries } = discover(worker, workspace, [`${workspace}/skills`]);
    return new Map(entries.map((/** @type {any} */ entry) => [entry.skill.filePath, entry]));
  });
  /** @type {{path: string, rule: string}[]} */
  const findings = json(["oc-skills-worker", "check", workspace, "--json", "--collection"]).findings;
  const reported = new Set(findings.map((finding) => `${finding.rule} ${finding.path}`));
  assert.ok(theirs.size > 1000 && ours.size > theirs.size);
  for (const [name, text] of Object.entries(files)) {
    const file = `${workspace}/${name}`;
    assert.equal(reported.has(`openclaw-drops ${file}`), ours.has(file) && !theirs.has(file), text);
    if (!theirs.has(file)) continue;
    if (reported.has(`openclaw-misreads ${file}`)) assert.notDeepEqual(ours.get(file), theirs.get(file), text);
    else assert.deepEqual({ text, entry: ours.get(file) }, { text, entry: theirs.get(file) });
  }
});

test("list agrees with openclaw skills list", () => {
  const skill = (/** @type {string} */ description) => `---\ndescription: ${description}\n---\n`;
  const home = tree({
    ".openclaw/openclaw.json": `{agents: {defaults: {workspace: "~/ws"}}, skills: {$include: "skills.json"}, env: {vars: {TRELLO_API_KEY: "k"}}}`,
    ".openclaw/skills.json": `{load: {extraDirs: ["~/\${MORE}"]}, entries: {weather: {enabled: false}, notion: {apiKey: "k"}}}`,
    ".openclaw/.env": "MORE=more\nTRELLO_TOKEN=t\n",
    ".openclaw/skills/github/SKILL.md": skill("Managed."),
    ".openclaw/agents/main/agent/workshop-skills/made/SKILL.md": skill("Made by the agent."),
    ".agents/skills/twice/SKILL.md": skill("Personal."),
    "more/extra/SKILL.md": skill("Extra."),
    "ws/.agents/skills/twice/SKILL.md": skill("The project's."),
    "ws/skills/own/SKILL.md": skill("The workspace's."),
    "bin/.keep": "",
  });
  fs.symlinkSync(`${openclaw}/openclaw.mjs`, `${home}/bin/openclaw`);
  const env = { HOME: home, PATH: `${home}/bin:${process.env.PATH}` };
  /** @type {any[]} */
  const theirs = json(["openclaw", "skills", "list", "--json"], { env }).skills;
  /** @type {any[]} */
  const ours = json(["oc-skills-worker", "list", `${home}/ws`, "--json", "--state", "ready,missing,disabled"], { env });
  assert.deepEqual(
    ours.map((s) => `${s.name} ${s.source} ${s.state}`),
    theirs.map((s) => `${s.name} ${s.source} ${s.disabled ? "disabled" : s.eligible ? "ready" : "missing"}`),
  );
});
