// @ts-check
// Calls between the plugin's functions and the host's.
"use strict";
const { Group, describeError, invoke, release } = require("./handles.js");
const { Wire } = require("./wire.js");

/** @typedef {import("./wire.js").Message} Message */

const INTERNAL_ERROR = -32603;

class Peer {
  /** @type {Record<string, any>} what the host has told the plugin */
  setup = {};
  /** @type {Map<number | undefined, AbortController>} of the calls under way that have a signal, by request */
  #calls = new Map();
  /** @type {Map<number, AbortController>} */
  #signals = new Map();

  /** @param {(peer: Peer) => Promise<unknown>} register @param {() => void} onEnd */
  constructor(register, onEnd) {
    this.register = register;
    this.wire = new Wire((message) => this.#serve(message), onEnd);
  }

  /** @param {Message} message */
  async #serve({ id, method, params }) {
    if (method === "release") return void release(params.group);
    if (method === "cancel") {
      (params.signal ? this.#signals.get(params.signal) : this.#calls.get(params.id))?.abort();
      return void this.#signals.delete(params.signal);
    }
    try {
      this.wire.send({ id, result: await this.#answer(id, method, params) });
    } catch (error) {
      const failure = { code: INTERNAL_ERROR, message: error instanceof Error ? error.message : String(error), data: describeError(error) };
      this.wire.send({ id, error: failure });
    } finally {
      this.#calls.delete(id);
    }
  }

  /** @param {number | undefined} id @param {string | undefined} method @param {any} params */
  async #answer(id, method, params) {
    if (method === "register") {
      this.setup = params;
      return this.register(this);
    }
    if (method !== "call") return {};
    const result = await invoke(params.fn, this.#revive(params.args, id));
    const group = new Group();
    return { value: group.encode(result), group: group.name };
  }

  /** Replaces the host's references in a value. @param {any} value @param {number} [call] @returns {any} */
  #revive(value, call) {
    if (value === null || typeof value !== "object") return value;
    for (const key of Object.keys(value)) value[key] = this.#revive(value[key], call);
    if (value.$host !== this.setup.mark) return value;
    if (value.kind === "callback") return this.remote("callback", { id: value.id }, value.style);
    if (value.kind !== "signal") return require(`./adapters/${value.kind}.js`)(value.value, this);
    if (value.value) return AbortSignal.abort();
    const controller = (value.id ? undefined : this.#calls.get(call)) ?? new AbortController();
    if (value.id) this.#signals.set(value.id, controller);
    else this.#calls.set(call, controller);
    return controller.signal;
  }

  /** Returns a function of the host's. @param {"api" | "callback"} method @param {object} target @param {string} [style] */
  remote(method, target, style) {
    return (/** @type {unknown[]} */ ...args) => {
      const group = new Group();
      const params = { ...target, args: args.map((arg) => group.encode(arg)), group: group.name };
      if (style === "notice") return this.wire.send({ method, params });
      if (style === "blocking") return this.#revive(this.wire.requestSync(method, params).value);
      return this.wire.request(method, params).then((result) => this.#revive(result.value));
    };
  }

  /** Returns a member of api or of the SDK, if the host implements it. @param {string} name */
  served(name) {
    return Object.hasOwn(this.setup.served, name) ? this.remote("api", { name }, this.setup.served[name]) : undefined;
  }
}

module.exports = { Peer };
