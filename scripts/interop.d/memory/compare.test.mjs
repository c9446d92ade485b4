// @ts-check
// Sends the same generated requests to oc-memory-worker and to the code of OpenClaw's worker.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { Readable, Writable } from "node:stream";
import { test } from "node:test";

const { serveMemoryFiles } = await import(`${process.env.OPENCLAW_DIR}/node_modules/openclaw/dist/extensions/memory-core/worker-api.js`);

let seed = Number(process.env.SEED ?? 1);
/** @template T @param {T[]} choices */
const pick = (choices) => choices[((seed = (seed * 48271) % 0x7fffffff) >> 8) % choices.length];
/** @template T @param {number} length @param {(i: number) => T} make */
const times = (length, make) => Array.from({ length }, (_, i) => make(i));
/** @param {string} text */
const bytes = (text) => Buffer.from(text, "latin1");

/**
 * @param {Record<string, string | Buffer>} files
 * @param {(workspace: string) => object[]} requestsFor
 */
async function compare(files, requestsFor) {
  const workspace = fs.mkdtempSync(`${os.tmpdir()}/ws`);
  for (const [name, content] of Object.entries(files)) {
    fs.mkdirSync(path.dirname(`${workspace}/${name}`), { recursive: true });
    fs.writeFileSync(`${workspace}/${name}`, content);
  }
  const requests = requestsFor(workspace).map((request) => JSON.stringify(request));
  const input = requests.join("\n");
  const ours = execFileSync("oc-memory-worker", ["--files", workspace, "--stream"], { input, maxBuffer: 1 << 30 }).toString().split("\n");
  /** @param {string} reply */
  const parse = (reply) => JSON.parse(reply, (key, value) => (key === "message" ? undefined : value));
  for (const [i, request] of requests.entries()) {
    let theirs = "";
    const output = new Writable({ write: (chunk, _, done) => ((theirs += chunk), done()) });
    await serveMemoryFiles({ workspace, input: Readable.from([request]), output });
    assert.deepEqual({ request, reply: parse(ours[i]) }, { request, reply: parse(theirs) });
  }
}

/** @param {string[]} moreNames @param {string[]} morePieces */
function comparePatterns(moreNames, morePieces) {
  const names = ["a", "b", "ab", "a-b", "A", "7", "10", "é", "～", "a.b", "[a]", "!a", "draft", ...moreNames];
  const files = Object.fromEntries(times(150, () => [`n/${times(pick([1, 1, 2, 3]), () => pick(names)).join("/")}.md`, ""]));
  const pieces = [...names, "*", "*", "?", "??", "[a-b]", "[!a]", "[^7]", "[.]", "{a,b}", "{,a}", "{7..10}", "{a,{b,.h}}", ...morePieces];
  const part = () => times(pick([1, 1, 2]), () => pick(pieces)).join("");
  const pattern = () => [...times(pick([0, 0, 1, 2]), () => pick(["**", "*", part()])), pick(["**", `${part()}.md`, `${part()}*`])].join("/");
  return compare(files, () => times(700, () => ({ operation: "list", extraPaths: [{ path: "n", pattern: pattern() }] })));
}

test("list: order and patterns", () => comparePatterns([".h", "😀"], []));

// These have no dot names, which minimatch lets a wildcard match after an extglob that matched nothing.
test("list: extglobs", () => comparePatterns([], ["@(a|b)", "+(a|b)", "*(a|7)", "?(a)", "!(a)b", "!(draft|a*).md", "@(a|+(b|7))"]));

test("read, inspect and readForIndexing: lines, budgets and bad bytes", () => {
  const pieces = [...["a", "word ", "\n", "\n", "\r\n", "汉", "😀", "\ufeff", "\0", "\u2028"].map((s) => Buffer.from(s))];
  pieces.push(...["\xe2\x82", "\xc0\xaf", "\xed\xa0\x80", "\xf0\x9f", "\xff"].map(bytes));
  const files = Object.fromEntries(times(60, (i) => [`memory/${i}.md`, Buffer.concat(times(i, () => pick(pieces)))]));
  const number = () => pick([undefined, undefined, null, "2", -1, 0, 1, 2, 2.9, 3, 5, 8, 13, 1e9]);
  const names = Object.keys(files);
  return compare(files, (ws) => [
    ...names.flatMap((name) => ["inspect", "readForIndexing"].map((operation) => ({ operation, filePath: `${ws}/${name}` }))),
    ...times(2000, () => ({
      operation: "read",
      params: { relPath: pick(names), from: number(), lines: number(), defaultLines: number(), maxChars: number() },
    })),
  ]);
});

test("read: which paths are notes", () => {
  const files = Object.fromEntries(["MEMORY.md", "Dreams.md", "AGENTS.md", "memory/a.md", "memory/a.txt", "n/a.md", "n/d/b.md"].map((n) => [n, n]));
  const paths = [...Object.keys(files), "USER.md", "memory.md", "memory", "memory/", "memory/x/y.md", "memory\\a.md", "memory/../n/a.md"];
  paths.push(" ./memory//a.md ", "n/none.md", "n/x/none.md", "n", "../a.md", "", "memory/a.MD");
  const extras = [[], ["n"], ["."], ["n/a.md"], ["n/none.md"], [{ path: "n", pattern: "d/*" }], [{ path: "n/a.md", pattern: "x" }], [" "]];
  return compare(files, () => paths.flatMap((relPath) => extras.map((extraPaths) => ({ operation: "read", params: { relPath, extraPaths } }))));
});

test("inspect: media types", () => {
  const ogg = "OggS".padEnd(28, "\0");
  const heads = ["", "text", "\xff\xd8\xff\xe0", "\x89PNG\r\n\x1a\n\0\0\0\x0dIHDR" + "\0".repeat(21) + "IDAT", "GIF89a", "RIFF\0\0\0\0WEBP", "BM"];
  heads.push("RIFF\0\0\0\0WAVE", "RIFF\0\0\0\0AVI ", "fLaC", "FORM", "MThd", "#!AMR", "caff", "wvpk", "MAC ", "8BPS", "icns", "\xff\x0a");
  heads.push("\xff\xfb", "\xff\xf1", "\xff\xf9", "\xff\xf3", "\xff\xe3", "\xff\xfd", "\0\0\x01\0", "II*\0\x08\0\0\0", "MM\0*\0\0\0\x08");
  heads.push("ID3\x03\0\0\0\0\x7f\x7f", "ID3\x03\0\0\0\0\0\x02..fLaC", "ID3\x03\0\0\0\0\0\x02..\xff\xfb", "\xef\xbb\xbf<?xml ");
  heads.push(ogg, `${ogg}OpusHead`, `${ogg}\x01vorbis`, `${ogg}\x7fFLAC`, `${ogg}\x80theora`);
  heads.push("%PDF-1.7", "<?xml ", "PK\x03\x04", "\x1f\x8b\x08", "MZ", "\x7fELF", "{\\rtf", "BZh", "<svg>", "<html>");
  heads.push(...["heic", "heix", "hevc", "mif1", "msf1", "avif", "M4A ", "M4B ", "M4V ", "isom", "mp42", "qt  ", "3gp4"].map((b) => `\0\0\0\x18ftyp${b}`));
  const extensions = ["png", "JPG", "heic", "mp3", "ogg", "opus", "m4a", "aac"];
  const files = Object.fromEntries(heads.flatMap((head, i) => extensions.map((ext) => [`m/${i}.${ext}`, bytes(head && head.padEnd(80, "\0"))])));
  const multimodal = { enabled: true, modalities: ["image", "audio"], maxFileBytes: 1000 };
  return compare(files, (ws) => Object.keys(files).map((name) => ({ operation: "inspect", filePath: `${ws}/${name}`, multimodal })));
});
