// @ts-check
import { summarize } from "../node/harness.mjs";
import { leave } from "../node/processes.mjs";
import { checkGateways } from "./gateways.mjs";
import { checkMerges } from "./merges.mjs";

await checkMerges();
await checkGateways();
await leave(summarize());
