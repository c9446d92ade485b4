// @ts-check
// A function that returns one value, without asking the host.
"use strict";

/** @param {unknown} value */
module.exports = (value) => () => value;
