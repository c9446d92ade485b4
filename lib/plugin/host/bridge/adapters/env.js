// @ts-check
// process.env.
"use strict";

module.exports = () => process.env;
