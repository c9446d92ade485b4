// @ts-check
// api.logger.
"use strict";

module.exports = () => require("../api.js").logger;
