// @ts-check
// A Set of the items of a list.
"use strict";

/** @param {unknown[]} items */
module.exports = (items) => new Set(items);
