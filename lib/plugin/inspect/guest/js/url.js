// @ts-check
// URL, for well-formed ones.
"use strict";
const { inert, isInert } = require("./inert.js");
const path = require("./path.js");

const PARTS = /^([a-z][a-z\d+.-]*:)?(?:\/\/(?:([^:@/?#]*)(?::([^@/?#]*))?@)?(\[[^\]]*\]|[^:/?#]*)(?::(\d*))?)?([^?#]*)(\?[^#]*)?(#.*)?$/is;

class URL {
  /** @param {unknown} input @param {unknown} [base] */
  constructor(input, base) {
    const [, protocol, username = "", password = "", hostname, port = "", pathname = "", search = "", hash = ""] = PARTS.exec(String(input).trim()) ?? [];
    const parent = protocol || base === undefined ? undefined : new URL(base);
    /** @type {string} */
    this.protocol = protocol?.toLowerCase() ?? parent?.protocol;
    const origin = hostname === undefined && parent ? parent : { username, password, hostname: hostname?.toLowerCase() ?? "", port };
    /** @type {string} */ this.username = origin.username;
    /** @type {string} */ this.password = origin.password;
    /** @type {string} */ this.hostname = origin.hostname;
    /** @type {string} */ this.port = ["http:80", "https:443"].includes(this.protocol + origin.port) ? "" : origin.port;
    const folder = origin === parent && !pathname.startsWith("/") ? parent.pathname.replace(pathname ? /[^/]*$/ : /$/, "") : "";
    /** @type {string} */
    this.pathname = path.normalize((folder + pathname || "/").replace(/(?<=\/\.\.?)$/, "/"));
    this.search = search;
    this.hash = hash;
    if (isInert(String(input))) return inert("a URL");
    if (!this.protocol) throw Object.assign(new TypeError("Invalid URL"), { code: "ERR_INVALID_URL" });
  }
  get host() {
    return this.hostname + (this.port && `:${this.port}`);
  }
  get origin() {
    return `${this.protocol}//${this.host}`;
  }
  get href() {
    return this.origin + this.pathname + this.search + this.hash;
  }
  get searchParams() {
    return inert("URL.searchParams");
  }
  toString() {
    return this.href;
  }
  toJSON() {
    return this.href;
  }
  /** @param {unknown} input @param {unknown} [base] */
  static parse(input, base) {
    return URL.canParse(input, base) ? new URL(input, base) : null;
  }
  /** @param {unknown} input @param {unknown} [base] */
  static canParse(input, base) {
    return /^[a-z][a-z\d+.-]*:/i.test(String(base ?? input).trim());
  }
}

module.exports = { URL };
