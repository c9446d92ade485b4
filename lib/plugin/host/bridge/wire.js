// @ts-check
// JSON-RPC lines to and from the host, on descriptors 3 and 4. A request can also block until it is
// answered, for the members of api that return no promise.
"use strict";
const { readSync, writeSync } = require("node:fs");
const { Socket } = require("node:net");

/** @typedef {{id?: number, method?: string, params?: any, result?: any, error?: {message: string, data?: any}}} Message */

const INPUT = 3;
const OUTPUT = 4;
const MAX_MESSAGE_BYTES = 32 << 20;
const MAX_NAP_MS = 5;
const { parse, stringify } = JSON;
const napper = new Int32Array(new SharedArrayBuffer(4));

/** Runs io, and while that would block naps for longer each time. @param {() => number} io */
function blocking(io) {
  for (let ms = 0.02; ; ms = Math.min(ms * 1.5, MAX_NAP_MS)) {
    try {
      return io();
    } catch (error) {
      if (/** @type {NodeJS.ErrnoException} */ (error).code !== "EAGAIN") process.exit(1); // the host has gone
      Atomics.wait(napper, 0, 0, ms);
    }
  }
}

/** @param {Message} reply */
function resultOf({ result, error }) {
  if (error) throw Object.assign(new Error(error.message), error.data);
  return result;
}

class Wire {
  #buffer = Buffer.allocUnsafe(64 << 10);
  /** @type {Buffer[]} the start of a line */
  #partial = [];
  /** @type {Message[]} */
  #inbox = [];
  /** @type {Map<number, (reply: Message) => void>} */
  #waiting = new Map();
  #lastID = 0;

  /** @param {(message: Message) => void} serve takes requests and notifications @param {() => void} onEnd */
  constructor(serve, onEnd) {
    this.serve = serve;
    const callback = (/** @type {number} */ size) => {
      this.#take(size);
      this.#dispatch();
      return true;
    };
    new Socket({ fd: INPUT, writable: false, onread: { buffer: this.#buffer, callback } }).on("end", onEnd).resume();
  }

  /** @param {number} size how much of the buffer has been filled */
  #take(size) {
    let rest = this.#buffer.subarray(0, size);
    for (let end; (end = rest.indexOf("\n")) >= 0; rest = rest.subarray(end + 1)) {
      this.#inbox.push(parse(Buffer.concat([...this.#partial.splice(0), rest.subarray(0, end)]).toString()));
    }
    if (rest.length > 0) this.#partial.push(Buffer.from(rest));
  }

  #dispatch() {
    for (let message; (message = this.#inbox.shift()); ) {
      if (message.method) this.serve(message);
      else this.#waiting.get(Number(message.id))?.(message);
    }
  }

  /** @param {Message} message */
  send(message) {
    const line = Buffer.from(stringify({ jsonrpc: "2.0", ...message }) + "\n");
    if (line.length > MAX_MESSAGE_BYTES) throw new RangeError(`a message of ${line.length} bytes is over the limit of ${MAX_MESSAGE_BYTES >> 20} MiB`);
    for (let done = 0; done < line.length; ) done += blocking(() => writeSync(OUTPUT, line, done));
  }

  /** @param {string} method @param {unknown} params @returns {Promise<any>} */
  async request(method, params) {
    const id = ++this.#lastID;
    this.send({ id, method, params });
    const reply = await new Promise((resolve) => this.#waiting.set(id, resolve));
    this.#waiting.delete(id);
    return resultOf(reply);
  }

  /** @param {string} method @param {unknown} params */
  requestSync(method, params) {
    const id = ++this.#lastID;
    this.send({ id, method, params });
    for (;;) {
      const at = this.#inbox.findIndex((message) => message.id === id && !message.method);
      if (at >= 0) {
        const [reply] = this.#inbox.splice(at, 1);
        if (this.#inbox.length > 0) setImmediate(() => this.#dispatch());
        return resultOf(reply);
      }
      const size = blocking(() => readSync(INPUT, this.#buffer));
      if (size === 0) throw new Error("the host is stopping");
      this.#take(size);
    }
  }
}

module.exports = { Wire };
