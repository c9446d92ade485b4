// @ts-check
// Every method of OpenClaw's createWorkspaceMemoryFileClient, with the workspace at another path for the worker.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import fs from "node:fs";
import os from "node:os";
import { test } from "node:test";
import { connect } from "../../../examples/memory-client.mjs";

const ws = "/gateway/workspace";
const remote = fs.mkdtempSync(`${os.tmpdir()}/ws`);
fs.mkdirSync(`${remote}/pictures`);
fs.writeFileSync(`${remote}/MEMORY.md`, "one\ntwo\n");
fs.writeFileSync(`${remote}/pictures/a.gif`, "GIF89a");
const client = connect(ws, remote);
const { maintenance: files } = client;
assert(files);
const media = { enabled: true, modalities: [/** @type {const} */ ("image")], maxFileBytes: 100 };
/** @param {string} text */
const sha256 = (text) => createHash("sha256").update(text).digest("hex");

test("list, inspect and read", async () => {
  assert.deepEqual(await client.listFiles(ws, [`${ws}/pictures`], media), [`${ws}/MEMORY.md`, `${ws}/pictures/a.gif`]);
  assert.equal((await client.inspectFile(`${ws}/MEMORY.md`, ws))?.hash, sha256("one\ntwo\n"));
  assert.equal((await client.readFile({ workspaceDir: ws, relPath: "MEMORY.md", from: 2 })).text, "two");
  assert.deepEqual(await client.readForIndexing(`${ws}/MEMORY.md`), { content: "one\ntwo\n", canonicalRelativePath: "MEMORY.md" });
});

test("media", async () => {
  const entry = await client.inspectFile(`${ws}/pictures/a.gif`, ws, media);
  assert(entry);
  const built = await client.buildMultimodalChunk(entry);
  assert.deepEqual(built?.chunk.embeddingInput?.parts?.[1], { type: "inline-data", mimeType: "image/gif", data: btoa("GIF89a") });
});

test("maintenance", async () => {
  await files.mkdir(`${ws}/memory`);
  await files.replaceReport(`${ws}/memory/draft.md`, "report\n");
  await files.rename(`${ws}/memory/draft.md`, `${ws}/memory/report.md`);
  assert.equal(String(await files.readFile(`${ws}/memory/report.md`)), "report\n");
  assert.equal((await files.stat(`${ws}/memory/report.md`, true)).size, 7);
  assert.deepEqual((await files.listDirectory(`${ws}/memory`)).map((/** @type {{name: string}} */ e) => e.name), ["report.md"]);
  assert.equal(await files.appendCorpus(`${ws}/memory/report.md`, "more\n"), 1);
  await files.writeDreams(await files.resolveDreamsPath(), "dream\n");
  assert.equal(await files.readDreams(`${ws}/DREAMS.md`), "dream\n");

  const commit = { filePath: await files.resolveWritePath(`${ws}/MEMORY.md`), tempPrefix: "t", expectedHash: sha256("one\ntwo\n") };
  await files.commitContent({ ...commit, content: "three\n" });
  await assert.rejects(files.commitContent({ ...commit, content: "four\n" }), { name: "MemoryWriteConflictError" });
  assert.equal(fs.readFileSync(`${remote}/MEMORY.md`, "utf8"), "three\n");
});

test("watch", { timeout: 60_000 }, async () => {
  const stop = new AbortController();
  /** @type {string[]} */
  const events = [];
  const settings = { extraPaths: [], multimodal: media, sync: { watchDebounceMs: 10 } };
  const writing = setInterval(() => fs.appendFileSync(`${remote}/USER.md`, "x"), 100);
  await client.watch({ agentId: "main", settings }, (/** @type {string} */ event) => (events.push(event), stop.abort()), stop.signal);
  clearInterval(writing);
  assert.deepEqual(events, ["change"]);
});
