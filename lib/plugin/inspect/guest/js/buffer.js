// @ts-check
// Buffer and the text codecs, enough to read an asset of the package.
"use strict";
const { inert, isInert, touch } = require("./inert.js");

/** @type {any} */
const Bytes = Uint8Array; // with fromBase64, toBase64, fromHex and toHex

/** @param {string} text @param {string} encoding @returns {Uint8Array} */
function encode(text, encoding) {
  if (encoding === "hex") return Bytes.fromHex(/^(?:[\da-f]{2})*/i.exec(text)?.[0]);
  if (encoding.startsWith("base64")) return Bytes.fromBase64(text.replaceAll("-", "+").replaceAll("_", "/").replace(/[^a-z\d+/]/gi, ""));
  const units = encoding.startsWith("utf") ? unescape(encodeURIComponent(text.toWellFormed())) : text;
  return Uint8Array.from({ length: units.length }, (_, i) => units.charCodeAt(i));
}

/** @param {any} bytes @param {string} encoding @returns {string} */
function decode(bytes, encoding) {
  if (encoding === "hex") return bytes.toHex();
  if (encoding.startsWith("base64")) return bytes.toBase64(encoding === "base64" ? {} : { alphabet: "base64url", omitPadding: true });
  let units = "";
  for (let i = 0; i < bytes.length; i += 8192) units += String.fromCharCode.apply(null, bytes.subarray(i, i + 8192));
  if (!encoding.startsWith("utf")) return units;
  return units.replace(/[\x80-\xff]+/g, (run) => {
    try {
      return decodeURIComponent(escape(run));
    } catch {
      return "\ufffd";
    }
  });
}

class Buffer extends Uint8Array {
  /** @param {any} value @param {any} [encoding] or an offset @param {number} [length] @returns {Buffer} */
  static from(value, encoding, length) {
    if (isInert(value)) return inert("Buffer.from")();
    return typeof value === "string" ? new Buffer(encode(value, encoding ?? "utf8")) : new Buffer(value, encoding, length);
  }
  static alloc = (/** @type {number} */ size) => new Buffer(size);
  static allocUnsafe = Buffer.alloc;
  static isBuffer = (/** @type {unknown} */ value) => value instanceof Buffer;
  static byteLength = (/** @type {any} */ value, /** @type {string} */ encoding) => Buffer.from(value, encoding).length;
  static concat = (/** @type {Uint8Array[]} */ list) => new Buffer(list.flatMap((bytes) => [...bytes]));

  toString(encoding = "utf8", start = 0, end = this.length) {
    return decode(this.subarray(start, end), encoding);
  }
  /** @param {Uint8Array} other */
  equals(other) {
    return this.length === other.length && this.every((byte, i) => byte === other[i]);
  }
}

/** @param {Buffer} bytes @returns {any} */
const view = (bytes) => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

for (const [name, type] of [["UInt8", "Uint8"], ["UInt16", "Uint16"], ["UInt32", "Uint32"], ["Int32", "Int32"]]) {
  for (const order of name === "UInt8" ? [""] : ["BE", "LE"]) {
    /** @this {Buffer} */
    function read(offset = 0) {
      return view(this)[`get${type}`](offset, order === "LE");
    }
    /** @this {Buffer} @param {number} value */
    function write(value, offset = 0) {
      view(this)[`set${type}`](offset, value, order === "LE");
      return offset + Number(name.replace(/\D+/, "")) / 8;
    }
    Object.assign(Buffer.prototype, { [`read${name}${order}`]: read, [`write${name}${order}`]: write });
  }
}
// A method that is missing here is no fault of the plugin's.
Object.setPrototypeOf(Buffer.prototype, new Proxy(Uint8Array.prototype, {
  get: (target, key, receiver) => (key in target || touch(`Buffer.${String(key)}`), Reflect.get(target, key, receiver)),
}));

class TextEncoder {
  encode(text = "") {
    return encode(String(text), "utf8");
  }
}

class TextDecoder {
  /** @param {Uint8Array} [bytes] */
  decode(bytes) {
    return Buffer.from(bytes ?? "").toString();
  }
}

module.exports = { Buffer, TextEncoder, TextDecoder };
