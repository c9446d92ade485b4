// @ts-check
// What a worker provider throws. The host goes by an error's code, so the installed package's class works too.
"use strict";

/** @param {unknown} error */
const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** A profile that can never work. Nothing was allocated for it. */
class WorkerProviderError extends Error {
  name = "WorkerProviderError";
  code = "invalid_profile";

  /** A failed provision that has left nothing behind. @param {string} leaseId @param {unknown} provisionError */
  static cleanupComplete(leaseId, provisionError) {
    const error = new Error(messageOf(provisionError), { cause: provisionError });
    return Object.assign(error, { code: "cleanup_complete", leaseId, provisionError });
  }

  /** One that may have left a machine. @param {string} leaseId @param {unknown} provisionError @param {unknown} cleanupError */
  static cleanupIndeterminate(leaseId, provisionError, cleanupError) {
    const error = new AggregateError([provisionError, cleanupError], messageOf(provisionError), { cause: provisionError });
    return Object.assign(error, { code: "cleanup_indeterminate", leaseId, provisionError, cleanupError });
  }

  /** @param {any} error */
  static isCleanupComplete = (error) => error?.code === "cleanup_complete";
  /** @param {any} error */
  static isCleanupIndeterminate = (error) => error?.code === "cleanup_indeterminate";
}

module.exports = { WorkerProviderError };
