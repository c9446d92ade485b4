// @ts-check
// The RuntimeEnv of a channel's account. Its exit ends only the account, which the host starts again.
"use strict";
const { logger } = require("../api.js");

/** @param {number} code */
function exit(code) {
  throw new Error(`the account exited with status ${code}`);
}

module.exports = () => ({ log: logger.info, error: logger.error, exit });
