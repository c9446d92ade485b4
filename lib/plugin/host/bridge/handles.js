// @ts-check
// Turns a plugin's values into JSON, with a handle in place of each function.
"use strict";

const MAX_DEPTH = 200;

/** @type {Map<string, {fn: Function, self: unknown}[]>} by group */
const groups = new Map();
/** @type {WeakSet<object>} what is ours, and which a plugin's object may merely point to */
const opaque = new WeakSet();
let lastGroup = 0;

/** @param {object} object */
const isPlain = (object) => [Object.prototype, null].includes(Object.getPrototypeOf(object));

/** The keys of an object's data and of its methods, inherited ones too. @param {object} object */
function keysOf(object) {
  const keys = new Set(Object.keys(object));
  for (let from = Object.getPrototypeOf(object); from && from !== Object.prototype; from = Object.getPrototypeOf(from)) {
    for (const key of Object.getOwnPropertyNames(from)) if (key !== "constructor") keys.add(key);
  }
  return keys;
}

/** The functions of one message. */
class Group {
  /** @type {string | undefined} set once there is a function */
  name;
  /** @type {Set<object>} the objects around the one in hand */
  #around = new Set();

  /** @param {Function} fn @param {unknown} self */
  #handle(fn, self) {
    if (!this.name) groups.set((this.name = String(++lastGroup)), []);
    const members = groups.get(this.name) ?? [];
    return { $fn: `${this.name}.${members.push({ fn, self }) - 1}` };
  }

  /**
   * An instance of a class inside another is left out: that is how a service reaches its sockets and databases.
   * @param {any} value @param {unknown} [self] the object that has it @returns {unknown}
   */
  encode(value, self, inInstance = false) {
    if (typeof value === "bigint") return String(value);
    if (value === null || (typeof value !== "object" && typeof value !== "function")) return value;
    if (opaque.has(value) || this.#around.has(value)) return undefined;
    if (typeof value === "function") return this.#handle(value, self);
    if (value instanceof Uint8Array) return { $bytes: Buffer.from(value.buffer, value.byteOffset, value.length).toString("base64") };
    if (value instanceof Error) return { ...describeError(value), message: value.message };
    if (this.#around.size > MAX_DEPTH) throw new RangeError(`a value is nested more than ${MAX_DEPTH} deep`);
    this.#around.add(value);
    try {
      return this.#encodeObject(value, inInstance);
    } finally {
      this.#around.delete(value);
    }
  }

  /** @param {any} object @param {boolean} inInstance */
  #encodeObject(object, inInstance) {
    if (Array.isArray(object) || object instanceof Set || ArrayBuffer.isView(object)) {
      return Array.from(/** @type {any[]} */ (object), (item) => this.encode(item, object, inInstance));
    }
    if (typeof object.toJSON === "function") return this.encode(object.toJSON(), undefined, inInstance);
    if (object instanceof Map) return this.encode(Object.fromEntries(object), undefined, inInstance);
    if (inInstance && !isPlain(object)) return undefined;
    /** @type {Record<string, unknown>} */
    const fields = Object.create(null);
    for (const key of keysOf(object)) fields[key] = this.encode(read(object, key), object, inInstance || !isPlain(object));
    return fields;
  }
}

/** A getter may need something that has not started yet. @param {any} object @param {string} key */
function read(object, key) {
  try {
    return object[key];
  } catch {
    return undefined;
  }
}

/** What the host learns of an error, beside its message. @param {any} error */
const describeError = (error) => ({ name: error?.name, code: ["string", "number"].includes(typeof error?.code) ? error.code : undefined });

/** @param {string} handle @param {unknown[]} args */
function invoke(handle, args) {
  const [group, index] = handle.split(".");
  const member = groups.get(group)?.[Number(index)];
  if (!member) throw new Error(`no function has the handle ${handle}`);
  return member.fn.apply(member.self, args);
}

/** @param {string} group */
const release = (group) => groups.delete(group);

module.exports = { Group, describeError, invoke, opaque, release };
