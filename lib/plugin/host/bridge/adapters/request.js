// @ts-check
// A request to one of the plugin's HTTP routes.
"use strict";
const { IncomingMessage } = require("node:http");
const { Duplex } = require("node:stream");
const { opaque } = require("../handles.js");

/** @type {IncomingMessage[]} for the response to take, which is the next argument of the same call */
const arrived = [];

/**
 * @param {{method: string, url: string, headers: Record<string, string[]>, remoteAddress: string, encrypted: boolean,
 *   body: string, more?: () => Promise<string>}} request
 */
module.exports = ({ method, url, headers, remoteAddress, encrypted, body, more }) => {
  const unchanged = () => socket;
  /** @type {any} what has its place; the bytes of a response go elsewhere */
  const socket = Object.assign(new Duplex({ read() {} }), { remoteAddress, encrypted, setTimeout: unchanged, setNoDelay: unchanged, setKeepAlive: unchanged });
  socket.on("error", () => {}); // the request reports it too
  const req = Object.assign(new IncomingMessage(socket), { method, url, httpVersion: "1.1", httpVersionMajor: 1, httpVersionMinor: 1 });
  for (const [name, values] of Object.entries(headers)) {
    req.rawHeaders.push(...values.flatMap((value) => [name, value]));
    req.headers[name.toLowerCase()] = values.join(name === "Cookie" ? "; " : ", ");
    req.headersDistinct[name.toLowerCase()] = values;
  }
  const take = (/** @type {string} */ part) => {
    req.complete = !part;
    req.push(part ? Buffer.from(part, "base64") : null);
  };
  req._read = () => void more?.().then(take, (error) => req.destroy(error));
  take(body);
  if (body && !more) take("");
  opaque.add(req);
  arrived.push(req);
  return req;
};

module.exports.arrived = arrived;
