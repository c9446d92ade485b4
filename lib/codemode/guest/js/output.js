// @ts-check
// How a cell's values leave it: text, json, console and the value that it returns.
(function () {
  "use strict";
  const { Error, Map, Promise, TypeError } = globalThis; // a cell may replace them
  const { stringify } = JSON;
  const { isArray } = Array;
  const { getPrototypeOf, keys, setPrototypeOf } = Object;
  const unawaited = "[Unawaited Promise: use await or Promise.all(...) before emitting or returning values.]";
  /** What a tool's handle stands for as JSON. @type {WeakMap<object, object>} */
  const handles = new WeakMap();
  /** The entries since the last step, as JSON. @type {string[]} */
  let entries = [];

  /**
   * Copies a value into plain data, in which errors and handles keep their fields. A final copy leaves
   * out every toJSON; any other keeps instances of classes, such as dates, for stringify to ask.
   * @type {(value: any, final: boolean, copies: Map<object, object>) => unknown}
   */
  const plain = (value, final, copies) => {
    if (typeof value === "function") return handles.get(value) ?? (final ? undefined : value);
    if (typeof value !== "object" || value === null) return value;
    if (value instanceof Promise) return unawaited;
    /** @type {any} */
    let copy = copies.get(value);
    if (copy) return copy; // a cycle stays one, for stringify to refuse
    if (isArray(value)) {
      copies.set(value, (copy = []));
      for (let i = 0; i < value.length; i++) copy[i] = plain(value[i], final, copies);
      return final && "toJSON" in copy ? setPrototypeOf(copy, null) : copy;
    }
    const failure = value instanceof Error;
    const proto = getPrototypeOf(value);
    if (!final && !failure && proto !== Object.prototype && proto !== null) return value;
    copies.set(value, (copy = { __proto__: null }));
    const names = failure ? ["name", "message", ...keys(value).filter((key) => key !== "toJSON")] : keys(value);
    for (let i = 0; i < names.length; i++) {
      const field = value[names[i]];
      copy[names[i]] = typeof field === "object" || typeof field === "function" ? plain(field, final, copies) : field;
    }
    return copy;
  };

  /** @param {unknown} value */
  const returned = (value) => {
    const copy = plain(value, true, new Map());
    try {
      return stringify(typeof copy === "bigint" ? String(copy) : copy) ?? "null";
    } catch (error) {
      if (!(error instanceof TypeError)) throw error;
      return isArray(copy) ? '"[object Array]"' : '"[object Object]"'; // it has a cycle or a BigInt
    }
  };

  /** @param {unknown} value */
  const emitted = (value) => {
    if (value === undefined) return "null";
    try {
      const json = stringify(plain(value, false, new Map()));
      if (json !== undefined) return json;
    } catch (error) {
      if (error === null || /** @type {Error} */ (error).name === "InternalError") throw error; // a limit, not the value's fault
    }
    return stringify(value instanceof Error ? { name: value.name, message: value.message } : String(value));
  };

  /** @param {string} text */
  const textEntry = (text) => '{"type":"text","text":' + stringify(text) + "}";

  /** Returns a console that stays within a model's means, or with full set, one that leaves nothing out. @param {boolean} full */
  const makeConsole = (full) => {
    const scale = full ? Infinity : 1;
    const most = { depth: 4 * scale, keys: 50 * scale, values: 100 * scale, string: 512 * scale, call: 4096 * scale };
    let room = (16384 - 100) * scale;
    let values = 0;

    /** @type {(text: string, limit: number) => string} */
    const clip = (text, limit) =>
      text.length <= limit ? text : text.slice(0, text.charCodeAt(limit - 1) >> 10 === 0x36 ? limit - 1 : limit) + "…[truncated]";

    /** Describes a value without running any of its code. @type {(value: any, parents: object[]) => unknown} */
    const inspect = (value, parents) => {
      if (++values > most.values) return "[truncated]";
      switch (typeof value) {
        case "boolean":
        case "number":
          return value;
        case "function":
          return "[Function]";
        case "object":
          if (value === null) return null;
          if (parents.includes(value)) return "[Circular]";
          if (parents.length >= most.depth) return "[truncated]";
          return value instanceof Promise ? unawaited : inspectFields(value, [...parents, value]);
        default:
          return clip(String(value), most.string) + (typeof value === "bigint" ? "n" : "");
      }
    };

    /** @type {(object: object, parents: object[]) => unknown} */
    const inspectFields = (object, parents) => {
      /** @param {string} key */
      const field = (key) => {
        const descriptor = Object.getOwnPropertyDescriptor(object, key);
        return descriptor && "value" in descriptor ? inspect(descriptor.value, parents) : "[Accessor]";
      };
      /** @type {[string, unknown][]} */
      const fields = [];
      for (const key of keys(object)) {
        const cut = fields.length >= most.keys || values >= most.values;
        fields.push(cut ? ["…", "[truncated]"] : [clip(key, most.string), field(key)]);
        if (cut) break;
      }
      if (object instanceof Error) fields.push(["message", field("message")]);
      return isArray(object) ? fields.map(([, value]) => value) : Object.fromEntries(fields);
    };

    /** @param {unknown} value */
    const word = (value) => {
      try {
        const seen = inspect(value, []);
        return typeof seen === "string" ? seen : stringify(seen);
      } catch {
        return "[Unserializable]";
      }
    };

    /** @type {(label: string) => (...args: unknown[]) => void} */
    const writer = (label) => (...args) => {
      if (room < 0) return;
      values = 0;
      let line = label;
      for (let i = 0; i < args.length; i++) {
        if (i > 0) line += " ";
        const cut = values >= most.values || line.length >= most.call;
        line += cut ? "[truncated]" : word(args[i]);
        if (cut) break;
      }
      const entry = textEntry(clip(line, most.call));
      room -= entry.length;
      entries.push(room < 0 ? textEntry("[console output truncated]") : entry);
    };

    return Object.freeze({
      log: writer(""), info: writer("[info] "), warn: writer("[warn] "), error: writer("[error] "), debug: writer("[debug] "),
    });
  };

  return {
    handles,
    makeConsole,
    /** @param {unknown} value */
    text(value) {
      const entry = textEntry(typeof value === "string" ? value : emitted(value));
      return entries.push(entry);
    },
    /** @param {unknown} value */
    json(value) {
      const entry = '{"type":"json","value":' + emitted(value) + "}";
      return entries.push(entry);
    },
    hooks: {
      /** @param {() => Promise<unknown>} cell */
      __openclawRunCell: async (cell) => returned(await cell()),
      __openclawTakeOutputJson() {
        if (entries.length === 0) return "[]";
        const json = "[" + entries.join() + "]";
        entries = [];
        return json;
      },
    },
  };
})
