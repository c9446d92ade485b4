// @ts-check
// A blob store, as a keyed store whose values hold the bytes.
"use strict";
const { complete } = require("../api.js");
const openStore = require("./store.js");

/** @param {{maxBytesPerEntry?: number, maxBytesPerNamespace?: number}} options @param {InstanceType<typeof import("../peer.js").Peer>} peer */
module.exports = (options, peer) => {
  const store = /** @type {Record<string, (...args: any[]) => Promise<any>>} */ (openStore({ options, style: "" }, peer));
  const limit = Math.min(options.maxBytesPerEntry ?? Infinity, options.maxBytesPerNamespace ?? Infinity);
  /** @param {string} method */
  const writer = (method) => async (/** @type {string} */ key, /** @type {Uint8Array} */ bytes, /** @type {unknown} */ metadata, /** @type {unknown} */ expiry) => {
    if (bytes.length > limit) throw new RangeError(`a blob of ${bytes.length} bytes is over the store's limit of ${limit}`);
    return store[method](key, { metadata, sizeBytes: bytes.length, base64: Buffer.from(bytes).toString("base64") }, expiry);
  };
  /** @returns {Promise<{key: string}[]>} */
  const entries = async () => (await store.entries()).map((/** @type {any} */ { value, ...entry }) => ({ ...entry, ...value }));
  return complete("a blob store", {
    register: writer("register"),
    registerIfAbsent: writer("registerIfAbsent"),
    delete: store.delete,
    clear: store.clear,
    entries,
    async lookup(/** @type {string} */ key) {
      const [value, all] = await Promise.all([store.lookup(key), entries()]);
      if (!value) return undefined;
      const { base64, ...facts } = value;
      return { ...all.find((entry) => entry.key === key), ...facts, key, bytes: Buffer.from(base64, "base64") };
    },
  });
};
