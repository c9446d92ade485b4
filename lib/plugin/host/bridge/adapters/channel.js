// @ts-check
// api.runtime.channel, for an account's ctx.channelRuntime.
"use strict";
const { createRuntime } = require("../api.js");

/** @param {unknown} _ @param {InstanceType<typeof import("../peer.js").Peer>} peer */
module.exports = (_, peer) => createRuntime(peer).channel;
