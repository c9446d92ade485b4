// @ts-check
// The commands workspace.skills and workspace.memory.
import assert from "node:assert/strict";
import fs from "node:fs";
import { access, rpc, tool } from "./gateway.mjs";
import { check, decoy, read, sha256, until, workspace as ws, writeTree } from "./harness.mjs";

/** @param {string} name */
const skill = async (name) => (await rpc("skills.status")).skills.find((/** @type {any} */ s) => s.name === name);

export async function checkSkills() {
  const baseDir = `${ws}/skills/greeter`;
  const resources = () => access("skillResources.readSkillFiles", { name: "greeter", baseDir }, { allowMissingRoot: false });
  await check("skills.status finds the workspace's skill", async () => {
    const { description, source } = await skill("greeter");
    assert.deepEqual([description, source], ["Greets from the node", "openclaw-workspace"]);
  });
  await check("a new skill appears in skills.status", () => {
    writeTree(ws, { "skills/later/SKILL.md": "---\nname: later\ndescription: Added later\n---\nBody.\n" });
    return until(() => skill("later"));
  });
  await check("readInstructions and resolveResource", async () => {
    const path = `${baseDir}/SKILL.md`;
    assert.equal(await access("skillResources.readInstructions", path, {}), read(path));
    assert.equal((await access("skillResources.resolveExplicitSkill", { name: "greeter", path })).contentHash, sha256(read(path)));
  });
  await check("readResources", async () => {
    const files = (await resources()).map((/** @type {any} */ f) => [f.path, atob(f.content)]);
    assert.deepEqual(files, ["SKILL.md", "scripts/hello.sh"].map((name) => [name, read(`${baseDir}/${name}`)]));
  });
  await check("readResources obeys the Gateway's denyPaths", async () => {
    writeTree(baseDir, { "private/key": "hidden\n" });
    await assert.rejects(resources(), /read policy denies .*private\/key/);
  });
  await check("a skill linked from an --allow-read folder is found and read", async () => {
    const common = await skill("common");
    const path = `${ws}/skills/common/SKILL.md`;
    assert.equal(common.description, "Shared");
    assert.equal(await access("skillResources.readInstructions", path, {}), read(path));
    assert.equal((await access("skillResources.readSkillFiles", { baseDir: `${ws}/skills/common` }, {})).length, 1);
  });
  await check("installDependencies says that it needs --allow-install", async () => {
    const spec = { kind: "uv", package: "example" };
    const result = await access("installSkillDependencies", { skillKey: "greeter", spec, preferences: {}, timeoutMs: 1000 });
    assert.equal(result.ok, false);
    assert.match(result.message, /--allow-install/);
  });
}

/** The Gateway gives a search 30 s and then pauses searches, hence the retries. @param {string} query @param {string} path */
const search = (query, path) =>
  until(async () => {
    const found = await tool("memory_search", { query });
    assert(found.results?.some((/** @type {any} */ hit) => hit.path === path), JSON.stringify(found));
    return true;
  });

export async function checkMemory() {
  await check("memory_get, line range", async () => {
    assert.match((await tool("memory_get", { path: "memory/notes.md", from: 2, lines: 1 })).text, /^the quokka lives on Rottnest\n/);
  });
  await check("memory_get, missing file", async () => assert.equal((await tool("memory_get", { path: "memory/none.md" })).status, "not_found"));
  await check("memory_get, 18 KB of UTF-8 across duplex fragments", async () => {
    const text = Array.from({ length: 60 }, (_, i) => `${i} ${"记忆".repeat(50)}`).join("\n");
    writeTree(ws, { "memory/wide.md": text });
    assert.equal((await tool("memory_get", { path: "memory/wide.md" })).text, text);
    fs.rmSync(`${ws}/memory/wide.md`);
  });
  await check("memory_search builds the index and finds a note", () => search("quokka", "memory/notes.md"));
  await check("memory_search again", () => search("Rottnest", "memory/notes.md"));
  await check("memory watch: a new note becomes searchable", () => {
    writeTree(ws, { "memory/later.md": "a numbat eats termites\n" });
    return search("numbat", "memory/later.md");
  });
}

export async function checkMaintenance() {
  /** @param {string} method @param {unknown[]} args */
  const call = (method, ...args) => access(`memoryFiles.maintenance.${method}`, ...args);
  const dir = `${decoy}/memory/.dreams`; // the client spells paths as on the Gateway's side
  await check("maintenance: folders, the corpus and reports", async () => {
    await call("mkdir", dir);
    assert.deepEqual([await call("appendCorpus", `${dir}/a.txt`, "1\n"), await call("appendCorpus", `${dir}/a.txt`, "2\n")], [0, 1]);
    await call("rename", `${dir}/a.txt`, `${dir}/b.txt`);
    await call("replaceReport", `${dir}/report.txt`, "report");
    assert.deepEqual((await call("listDirectory", dir)).map((/** @type {any} */ e) => e.name), ["b.txt", "report.txt"]);
    assert.equal((await call("stat", `${dir}/b.txt`, false)).size, 4);
    assert.equal(await call("readFile", `${dir}/b.txt`), sha256("1\n2\n"));
    assert.equal(read(`${ws}/memory/.dreams/report.txt`), "report");
  });
  await check("maintenance: dreams", async () => {
    const path = await call("resolveDreamsPath");
    await call("writeDreams", path, "a dream\n");
    assert.deepEqual([await call("readDreams", path), read(`${ws}/DREAMS.md`)], ["a dream\n", "a dream\n"]);
  });
  await check("maintenance: commitContent and its conflict", async () => {
    const commit = { filePath: await call("resolveWritePath", `${decoy}/MEMORY.md`), tempPrefix: "t", expectedHash: sha256("") };
    await call("commitContent", { ...commit, content: "first\n" });
    await assert.rejects(call("commitContent", { ...commit, content: "second\n" }), /MemoryWriteConflictError/);
    assert.equal(read(`${ws}/MEMORY.md`), "first\n");
  });
}
