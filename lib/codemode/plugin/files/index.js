// @ts-check
// There is nothing to register: OpenClaw loads code-mode-executor-api.js when a cell needs the executor.
export default { id: "oc-codemode", register() {} };
