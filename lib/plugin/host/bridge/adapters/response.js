// @ts-check
// The response of an HTTP route. Node's own class writes it to a stream, which passes it on in parts.
"use strict";
const { ServerResponse } = require("node:http");
const { Writable } = require("node:stream");
const { opaque } = require("../handles.js");
const { arrived } = require("./request.js");

/** @typedef {{status?: number, headers?: Record<string, string[]>, body?: string, end?: boolean, abort?: boolean}} Part */

const END_OF_HEAD = "\r\n\r\n";
/** The most that one message carries. */
const PART_SIZE = 1 << 20;

/** @param {string} head @returns {Part} */
function parseHead(head) {
  const [statusLine, ...lines] = head.split("\r\n");
  /** @type {Record<string, string[]>} */
  const headers = Object.create(null);
  for (const line of lines) {
    const colon = line.indexOf(":");
    (headers[line.slice(0, colon).toLowerCase()] ??= []).push(line.slice(colon + 1).trim());
  }
  return { status: Number(statusLine.split(" ")[1]), headers };
}

/** @param {{send: (part: Part) => Promise<void>, closed: AbortSignal}} host */
module.exports = ({ send, closed }) => {
  const [req] = arrived.splice(0);
  const res = new ServerResponse(req);
  Object.defineProperty(res, "chunkedEncoding", { get: () => false, set() {} }); // the gateway frames the body
  let started = false;
  /** @type {Promise<void> | undefined} */
  let ending;

  /** @param {Buffer[]} chunks */
  async function pass(chunks) {
    await null; // by now res.end has returned, if that is the writer
    let bytes = Buffer.concat(chunks);
    const last = res.writableEnded && stream.writableLength === bytes.length;
    /** @type {Part} */
    let part = {};
    if (!started) {
      const at = bytes.indexOf(END_OF_HEAD);
      [started, part, bytes] = [true, parseHead(bytes.toString("latin1", 0, at)), bytes.subarray(at + END_OF_HEAD.length)];
    }
    for (; bytes.length > PART_SIZE; [part, bytes] = [{}, bytes.subarray(PART_SIZE)]) {
      await send({ ...part, body: bytes.toString("base64", 0, PART_SIZE) });
    }
    part.body = bytes.toString("base64");
    await (last ? (ending ??= send({ ...part, end: true })) : send(part));
  }

  const stream = new Writable({ writev: (writes, done) => void pass(writes.map(({ chunk }) => chunk)).then(() => done(), done) });
  const close = () => void stream.destroy();
  stream.on("error", close).on("drain", () => res.emit("drain"));
  stream.on("close", () => {
    ending ??= send({ abort: true }).catch(() => {}); // the client may have left first
    req.socket.destroy();
  });
  req.socket.on("close", close);
  res.assignSocket(Object.assign(/** @type {any} */ (stream), { setTimeout: () => stream, setNoDelay: () => stream }));
  res.on("finish", () => (ending ??= send({ end: true })).then(close, close));
  closed.addEventListener("abort", () => ending || close());
  opaque.add(res);
  return res;
};
