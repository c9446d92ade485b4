// @ts-check
// undefined, which JSON lacks, for an argument that others follow.
"use strict";

module.exports = () => undefined;
