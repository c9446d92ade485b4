// @ts-check
// The few web APIs that a cell has.
(
/**
 * @param {(text: string) => ArrayBuffer} encodeUTF8
 * @param {(bytes: ArrayBufferLike) => string} decodeUTF8 puts U+FFFD for what is not valid
 * @param {() => number} now milliseconds since the cell started
 */
function (encodeUTF8, decodeUTF8, now) {
  "use strict";
  /** @type {any} */
  const Bytes = Uint8Array; // with fromBase64 and toBase64
  /** @type {(text: any) => string} */
  const wellFormed = (text) => text.toWellFormed();
  /** @type {(units: Uint8Array | Uint16Array) => string} */
  const fromUnits = (units) => {
    let text = "";
    for (let i = 0; i < units.length; i += 8192) text += Reflect.apply(String.fromCharCode, null, units.subarray(i, i + 8192));
    return text;
  };

  /** @type {Record<string, number>} */
  const legacyCodes = {
    IndexSizeError: 1, InvalidCharacterError: 5, NotFoundError: 8, NotSupportedError: 9, InvalidStateError: 11,
    SyntaxError: 12, SecurityError: 18, NetworkError: 19, AbortError: 20, QuotaExceededError: 22, TimeoutError: 23, DataCloneError: 25,
  };
  class DOMException extends Error {
    constructor(message = "", name = "Error") {
      super(message);
      Object.defineProperty(this, "name", { value: String(name), configurable: true });
    }
    get code() {
      return legacyCodes[this.name] ?? 0;
    }
  }

  class TextEncoder {
    get encoding() {
      return "utf-8";
    }
    encode(text = "") {
      return new Uint8Array(encodeUTF8(wellFormed(String(text))));
    }
    /** @param {string} text @param {Uint8Array} target */
    encodeInto(text, target) {
      const bytes = this.encode(text);
      let written = Math.min(bytes.length, target.length);
      while (written < bytes.length && bytes[written] >> 6 === 2) written--;
      target.set(bytes.subarray(0, written));
      return { read: decodeUTF8(bytes.buffer.slice(0, written)).length, written };
    }
  }

  /** @type {Record<string, string>} */
  const encodings = {
    "utf-8": "utf-8", utf8: "utf-8", "unicode-1-1-utf-8": "utf-8", "utf-16": "utf-16le", "utf-16le": "utf-16le", "utf-16be": "utf-16be",
  };

  class TextDecoder {
    #encoding;
    #fatal;
    #ignoreBOM;
    #held = new Uint8Array(); // the start of a character whose rest is still to come
    #begun = false;
    constructor(label = "utf-8", { fatal = false, ignoreBOM = false } = {}) {
      this.#encoding = encodings[String(label).trim().toLowerCase()];
      if (typeof this.#encoding !== "string") throw new RangeError("The encoding label provided is not supported.");
      this.#fatal = Boolean(fatal);
      this.#ignoreBOM = Boolean(ignoreBOM);
    }
    get encoding() {
      return this.#encoding;
    }
    get fatal() {
      return this.#fatal;
    }
    get ignoreBOM() {
      return this.#ignoreBOM;
    }
    /** @param {ArrayBufferView | ArrayBuffer} input */
    decode(input = new Uint8Array(), { stream = false } = {}) {
      if (!ArrayBuffer.isView(input) && !(input instanceof ArrayBuffer)) throw new TypeError("not an ArrayBuffer or a view of one");
      const all = new Uint8Array(this.#held.length + input.byteLength);
      all.set(this.#held);
      all.set(ArrayBuffer.isView(input) ? new Uint8Array(input.buffer, input.byteOffset, input.byteLength) : new Uint8Array(input), this.#held.length);
      const end = stream ? this.#lastBoundary(all) : all.length;
      const skipBOM = !this.#begun && !this.#ignoreBOM;
      this.#held = all.slice(end);
      this.#begun = stream && (this.#begun || end > 0);
      const text = this.#convert(end < all.length ? all.slice(0, end) : all);
      return skipBOM && text[0] === "\ufeff" ? text.slice(1) : text;
    }
    /** Returns where the last whole character ends. @param {Uint8Array} bytes */
    #lastBoundary(bytes) {
      if (this.#encoding !== "utf-8") {
        const end = bytes.length & ~1;
        return bytes[end - (this.#encoding === "utf-16le" ? 1 : 2)] >> 2 === 0x36 ? end - 2 : end;
      }
      let lead = bytes.length - 1;
      while (lead > bytes.length - 3 && bytes[lead] >> 6 === 2) lead--;
      const width = Math.clz32(~bytes[lead] << 24);
      return width > bytes.length - lead && width <= 4 && width >= 2 ? lead : bytes.length;
    }
    /** @param {Uint8Array} bytes */
    #convert(bytes) {
      let text, valid;
      if (this.#encoding === "utf-8") {
        text = decodeUTF8(bytes.buffer);
        const again = this.#fatal && text.includes("\ufffd") && new Uint8Array(encodeUTF8(text));
        valid = !again || (again.length === bytes.length && again.every((byte, i) => byte === bytes[i]));
      } else {
        const view = new DataView(bytes.buffer);
        const raw = fromUnits(new Uint16Array(bytes.length >> 1).map((_, i) => view.getUint16(2 * i, this.#encoding === "utf-16le")));
        text = wellFormed(raw) + (bytes.length & 1 ? "\ufffd" : "");
        valid = text === raw;
      }
      if (this.#fatal && !valid) throw new TypeError("The encoded data was not valid.");
      return text;
    }
  }

  const globals = {
    DOMException,
    TextEncoder,
    TextDecoder,
    performance: {
      now,
      get timeOrigin() {
        return Date.now() - now();
      },
    },
    /** @param {string} text */
    atob(text) {
      try {
        return fromUnits(Bytes.fromBase64(String(text)));
      } catch (error) {
        throw error instanceof SyntaxError ? new DOMException("the text is not valid base64", "InvalidCharacterError") : error;
      }
    },
    /** @param {string} text */
    btoa(text) {
      text = String(text);
      if (/[^\0-\xff]/.test(text)) throw new DOMException("the text has a character above U+00FF", "InvalidCharacterError");
      const bytes = new Bytes(text.length);
      for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
      return bytes.toBase64();
    },
    /** @param {() => void} callback */
    queueMicrotask(callback) {
      if (typeof callback !== "function") throw new TypeError("not a function");
      Promise.resolve().then(() => void callback());
    },
  };
  for (const [name, value] of Object.entries(globals)) {
    Object.defineProperty(globalThis, name, { value, writable: true, configurable: true });
  }
})
