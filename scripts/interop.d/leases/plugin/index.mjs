// @ts-check
// A provider whose profile holds the lease to return, or names the error to throw.
import { WorkerProviderError } from "openclaw/plugin-sdk/plugin-entry";

/** @param {any} api */
export default function register(api) {
  api.registerWorkerProvider({
    id: "given",
    resolveAllocation: async () => ({ leaseId: "resolved", sharedHost: false }),
    /** @param {any} profile @param {string} leaseId */
    async provision({ ssh, fault, errorsFrom }, leaseId) {
      /** @type {typeof WorkerProviderError} */
      const Refusal = errorsFrom ? (await import(errorsFrom)).WorkerProviderError : WorkerProviderError;
      if (fault === "profile") throw new Refusal("no such size");
      if (fault === "complete") throw Refusal.cleanupComplete(leaseId, new Error("no boot"));
      if (fault === "indeterminate") throw Refusal.cleanupIndeterminate(leaseId, new Error("no boot"), new Error("no answer"));
      return { leaseId, ssh };
    },
    inspect: async () => ({ status: "active" }),
    destroy: async () => {},
  });
}
