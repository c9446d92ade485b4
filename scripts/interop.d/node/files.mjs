// @ts-check
// The file.* and dir.* commands.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import fs from "node:fs";
import { access, agentFiles, rpc, stateDir } from "./gateway.mjs";
import { check, decoy, read, scratch, sha256, workspace as ws, writeTree } from "./harness.mjs";
import { invoke } from "./pairing.mjs";
import { calls } from "./relay.mjs";

export async function checkFiles() {
  await checkAgentFiles();
  await checkTransfers();
  await checkStreams();
  await checkRefusals();
}

async function checkAgentFiles() {
  await check("agents.files.list", async () => {
    const files = Object.fromEntries((await agentFiles("list")).files.map((/** @type {any} */ f) => [f.name, f]));
    assert.equal(files["AGENTS.md"].size, fs.statSync(`${ws}/AGENTS.md`).size);
    assert.equal(files["SOUL.md"].missing, true);
  });
  await check("agents.files.get", async () => assert.equal((await agentFiles("get", { name: "AGENTS.md" })).file.content, read(`${ws}/AGENTS.md`)));
  await check("agents.files.get, missing file", async () => assert.equal((await agentFiles("get", { name: "USER.md" })).file.missing, true));
  for (const [what, content] of [["creates", "a first, longer soul\n"], ["overwrites", "soul ✓\n"]]) {
    await check(`agents.files.set ${what}`, async () => {
      await agentFiles("set", { name: "SOUL.md", content });
      assert.equal(read(`${ws}/SOUL.md`), content);
      assert(!fs.existsSync(`${decoy}/SOUL.md`), "written on the Gateway's side");
    });
  }
  await check("agents.files.set refuses a hard-linked target", async () => {
    fs.linkSync(`${ws}/SOUL.md`, `${scratch}/soul-twin`);
    await assert.rejects(agentFiles("set", { name: "SOUL.md", content: "no" }), /HARDLINK_TARGET_DENIED/);
    assert.equal(read(`${ws}/SOUL.md`), "soul ✓\n");
  });
}

async function checkTransfers() {
  await check("dir.list, two pages", async () => {
    const first = await invoke("dir.list", { path: `${ws}/pages`, maxEntries: 2 });
    const second = await invoke("dir.list", { path: `${ws}/pages`, maxEntries: 2, pageToken: first.nextPageToken });
    const pages = [first, second].map((page) => [page.entries.map((/** @type {any} */ e) => e.name), page.truncated]);
    assert.deepEqual(pages, [[["a.txt", "b.txt"], true], [["c.txt"], false]]);
  });
  await check("dir.fetch gives an archive that the Gateway admits", async () => {
    const name = `deep/${"记".repeat(60)}.txt`;
    writeTree(`${ws}/pages`, { [name]: "far\n" });
    const { tarBase64, entries } = await invoke("dir.fetch", { path: `${ws}/pages` });
    assert.deepEqual(entries, ["a.txt", "b.txt", "c.txt", "deep", name]);
    assert.equal(String(execFileSync("tar", ["-xzOf", "-"], { input: Buffer.from(tarBase64, "base64") })), "a\nb\nc\nfar\n");
  });
  await check("file.write, then file.fetch, at the limit of 16 MiB", async () => {
    const data = randomBytes(16 << 20);
    const path = `${ws}/new/blob.bin`;
    assert.equal((await invoke("file.write", { path, contentBase64: data.toString("base64"), createParents: true })).sha256, sha256(data));
    assert.equal(sha256(Buffer.from((await invoke("file.fetch", { path, maxBytes: data.length })).base64, "base64")), sha256(data));
  });
}

async function checkStreams() {
  await check("binary file.fetch, 20 MiB", async () => {
    const data = randomBytes((20 << 20) + 1);
    writeTree(ws, { "new/large.bin": data });
    assert.equal(await access("bridge.readFile", { filePath: `${decoy}/new/large.bin`, maxBytes: data.length }), sha256(data));
    assert.equal(calls("file.fetch").at(-1).transport, "binary");
  });
  await check("file.create stages an attachment, and never replaces it", async () => {
    const data = randomBytes((3 << 20) + 1);
    writeTree(stateDir, { "media/inbound/report.bin": data });
    const attach = () => rpc("probe.attach", { dir: decoy, path: `${stateDir}/media/inbound/report.bin` });
    await attach();
    const { path } = calls("file.create").find((call) => call.sizeBytes === data.length);
    assert.equal(sha256(fs.readFileSync(path)), sha256(data));
    assert.equal(fs.statSync(path).mode & 0o777, 0o600);
    fs.writeFileSync(path, "edited");
    await attach();
    assert.equal(read(path), "edited");
  });
}

async function checkRefusals() {
  /** @type {[string, object, string][]} */
  const refusals = [
    ["file.stat", { path: `${ws}/nothing` }, "NOT_FOUND"],
    ["file.fetch", { path: `${ws}/link.txt`, followSymlinks: false }, "SYMLINK_REDIRECT"],
    ["file.fetch", { path: `${ws}/AGENTS.md`, maxBytes: 4 }, "FILE_TOO_LARGE"],
    ["file.fetch", { path: `${scratch}/outside/x.txt` }, "PERMISSION_DENIED"],
    ["file.write", { path: `${ws}/pages/a.txt`, contentBase64: "eA==" }, "EXISTS_NO_OVERWRITE"],
    ["file.write", { path: `${ws}/d.txt`, contentBase64: "eA==", expectedSha256: sha256("y") }, "INTEGRITY_FAILURE"],
    ["dir.list", { path: `${ws}/AGENTS.md` }, "IS_FILE"],
  ];
  for (const [command, params, code] of refusals) {
    await check(`${command} answers ${code}`, async () => assert.equal((await invoke(command, params)).code, code));
  }
  await check("denyPaths stops a read at the Gateway", () => assert.rejects(invoke("file.fetch", { path: `${ws}/private/x.txt` }), /POLICY_DENIED/));
}
