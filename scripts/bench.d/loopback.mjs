// @ts-check
// Preloaded into supergateway, which has no option for its address and would listen on all of them.
import net from "node:net";

const listen = net.Server.prototype.listen;
/** @this {net.Server} @param {any[]} args */
net.Server.prototype.listen = function (...args) {
  return listen.call(this, { port: args[0], host: "127.0.0.1" }, args[1]);
};
