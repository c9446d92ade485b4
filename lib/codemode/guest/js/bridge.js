// @ts-check
// A cell's requests to its host: their queue, their replies, and the rejections that nobody handled.
(function () {
  "use strict";
  /** Takes a global that the child has set for the controller alone. @type {(name: string) => any} */
  const take = (name) => {
    const value = Reflect.get(globalThis, "__openclaw" + name);
    Reflect.deleteProperty(globalThis, "__openclaw" + name);
    return value;
  };
  const send = take("HostRequest");
  const withdraw = take("HostCancelRequest");
  const locate = take("HostLocate");
  const stackKey = take("HostStackKey");
  const maxInFlight = take("MaxPendingToolCalls");
  const maxQueued = 128;
  const maxSites = 256;
  const { Error, Promise } = globalThis; // a cell may replace them
  const { parse, stringify } = JSON;

  /** @typedef {{method: string, args: string, stack: unknown, resolve: (value: any) => void, reject: (error: Error) => void}} Call */
  /** @type {Map<string, Call>} */
  const inFlight = new Map();
  /** @type {Map<string, Call>} */
  const queued = new Map();
  /** @type {Record<string, number>} */
  const counts = Object.create(null);
  /** @type {Set<Promise<unknown>>} */
  const unhandled = new Set();
  /** Once set it fails the cell, even if the cell catches the error. @type {string | undefined} */
  let refusal;

  /** The stack of each place that has made a request. Taking one costs as much as the rest of a call. @type {Map<number, unknown>} */
  const sites = new Map();

  /** @type {(id: string, call: Call) => void} */
  const dispatch = (id, call) => {
    send(call.method, call.args, id);
    call.args = "";
    inFlight.set(id, call);
  };

  /** @type {(method: string, values: unknown[]) => Promise<any>} */
  const request = (method, values) => {
    const args = stringify(values);
    const full = inFlight.size >= maxInFlight;
    if (full && queued.size >= maxQueued) {
      refusal = `code mode bridge queue limit exceeded (${maxInFlight} requests in flight and ${maxQueued} queued). Await smaller batches.`;
    }
    if (refusal) throw new Error(refusal);
    const id = "bridge:" + method + ":" + (counts[method] = (counts[method] ?? 0) + 1);
    const site = stackKey();
    let stack = sites.get(site);
    if (!stack) {
      if (sites.size >= maxSites) sites.clear();
      sites.set(site, (stack = new Error().stack));
    }
    return new Promise((resolve, reject) => {
      const call = { method, args, stack, resolve, reject };
      if (full) queued.set(id, call);
      else dispatch(id, call);
    });
  };

  /** @type {Map<number, string>} */
  const timers = new Map();

  return {
    take,
    request,
    /** @param {Function} callback @param {unknown} delay @param {unknown[]} args */
    setTimeout(callback, delay, ...args) {
      if (typeof callback !== "function") throw new TypeError("setTimeout callback must be a function");
      const ms = Math.floor(Number(delay));
      const slept = request("sleep", [ms > 0 && ms < Infinity ? ms : 0]);
      const timer = counts.sleep;
      timers.set(timer, "bridge:sleep:" + timer);
      slept.then(() => void (timers.delete(timer) && callback(...args)));
      return timer;
    },
    /** @param {unknown} timer */
    clearTimeout(timer) {
      const id = timers.get(Number(timer));
      timers.delete(Number(timer));
      if (id && !queued.delete(id) && inFlight.delete(id)) withdraw(id);
    },
    hooks: {
      /** @param {string} id @param {boolean} ok @param {string} json */
      __openclawSettleBridge(id, ok, json) {
        const call = inFlight.get(id);
        if (!call) return;
        inFlight.delete(id);
        let reply;
        try {
          reply = parse(json);
        } catch (error) {
          return call.reject(/** @type {Error} */ (error));
        }
        if (ok) return call.resolve(reply);
        const error = new Error(String(reply?.message ?? reply));
        Object.assign(error, { stack: call.stack, location: locate(call.stack) }, reply?.code && { code: reply.code, effectStatus: "unknown" });
        call.reject(error);
      },
      __openclawDrainQueuedRequests() {
        if (queued.size === 0) return;
        for (const [id, call] of queued) {
          if (inFlight.size >= maxInFlight) return;
          queued.delete(id);
          dispatch(id, call);
        }
      },
      __openclawAdmissionError: () => refusal,
      /** @param {Promise<unknown>} promise @param {unknown} _reason @param {boolean} handled */
      __openclawTrackRejection(promise, _reason, handled) {
        if (handled) unhandled.delete(promise);
        else unhandled.add(promise);
      },
      __openclawUnhandledRejection: () => unhandled.values().next().value,
    },
  };
})
