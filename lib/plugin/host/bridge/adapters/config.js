// @ts-check
// api.config, which the process has already.
"use strict";

/** @param {unknown} _ @param {InstanceType<typeof import("../peer.js").Peer>} peer */
module.exports = (_, peer) => peer.setup.config;
