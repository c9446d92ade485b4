// @ts-check
// The connection to the gateway, in the protocol that every client speaks.
import { setClock } from "./time.js";

const tokenKey = "ockit.token";
const client = { id: "ockit-page", displayName: "control page", mode: "ui", platform: "web", version: "1" };
const protocol = 4;
/** The gateway ticks every 30 seconds, so a longer silence is a dead connection. */
const silenceMs = 75_000;
const pollMs = 3000;

/**
 * @typedef {{pluginId: string, id: string, label: string, description?: string, icon?: string, group?: string,
 *   path?: string, requiresGatewayAuth?: boolean}} Tab
 * @typedef {{server: {version: string}, auth: {scopes: string[], deviceToken?: string}, controlUiTabs?: Tab[]}} Hello
 */

/** The gateway's answer to a request that it declines. */
class Refusal extends Error {
  /** @param {{code: string, message: string, details?: {missingScope?: string}}} error */
  constructor({ code, message, details }) {
    super(details?.missingScope ? `This sign-in lacks the scope ${details.missingScope}.` : message);
    this.final = code !== "UNAVAILABLE";
  }
}

/**
 * Plugins' routes have this page's origin, so the token is kept from the browser's other tabs.
 * Where storage is forbidden it lasts until a reload.
 * @type {Pick<Storage, "getItem" | "setItem" | "removeItem">}
 */
const storage = (() => {
  try {
    return sessionStorage;
  } catch {
    const kept = new Map();
    return { getItem: (key) => kept.get(key) ?? null, setItem: (key, value) => kept.set(key, value), removeItem: (key) => kept.delete(key) };
  }
})();

export const token = () => storage.getItem(tokenKey);

/** Has each of the gateway's events, and "online" with the hello, "offline", and "refused" with the reason. */
const events = new EventTarget();
/** @type {Map<string, PromiseWithResolvers<any>>} */
const waiting = new Map();
/** @type {WebSocket | undefined} */
let admitted;
let lastId = 0;

/** @param {string} name @param {unknown} [detail] */
const emit = (name, detail) => events.dispatchEvent(new CustomEvent(name, { detail }));

/** @param {string} name @param {(payload: any) => void} hear @param {AbortSignal} [signal] */
export function on(name, hear, signal) {
  events.addEventListener(name, (event) => hear(/** @type {CustomEvent} */ (event).detail), { signal });
}

/** @param {WebSocket} socket @param {string} method @param {object} params */
function request(socket, method, params) {
  const id = String(++lastId);
  const answer = Promise.withResolvers();
  waiting.set(id, answer);
  socket.send(JSON.stringify({ type: "req", id, method, params }));
  return answer.promise;
}

/** @param {string} method @param {object} [params] @returns {Promise<any>} */
export async function call(method, params = {}) {
  if (!admitted) throw new Error("The gateway is not connected.");
  return request(admitted, method, params);
}

/** Connects, and does so again after each loss until the gateway refuses. @param {string} [link] the code of a sign-in link */
export function connect(link, pauseMs = 500) {
  const socket = new WebSocket(new URL(".", location.href).href.replace("http", "ws"));
  let refused = false;
  let watchdog = setTimeout(() => socket.close(), silenceMs);

  async function introduce() {
    const auth = link ? { bootstrapToken: link } : { deviceToken: token() };
    try {
      /** @type {Hello} */
      const hello = await request(socket, "connect", { minProtocol: protocol, maxProtocol: protocol, client, caps: ["tool-calls"], auth });
      if (hello.auth.deviceToken) storage.setItem(tokenKey, hello.auth.deviceToken);
      [admitted, link, pauseMs] = [socket, undefined, 500];
      emit("online", hello);
    } catch (error) {
      if (!(error instanceof Refusal && error.final)) return;
      refused = !link || !token(); // a link that is opened again signs nobody out
      link = undefined;
      if (refused) forget(error.message);
    }
  }

  socket.onmessage = ({ data }) => {
    clearTimeout(watchdog);
    watchdog = setTimeout(() => socket.close(), silenceMs);
    const frame = JSON.parse(data);
    if (frame.type === "res") {
      const answer = waiting.get(frame.id);
      waiting.delete(frame.id);
      if (frame.ok) answer?.resolve(frame.payload);
      else answer?.reject(new Refusal(frame.error));
    } else if (frame.event === "connect.challenge") {
      setClock(frame.payload.ts);
      introduce();
    } else {
      emit(frame.event, frame.payload);
    }
  };
  socket.onclose = () => {
    clearTimeout(watchdog);
    admitted = undefined;
    for (const answer of waiting.values()) answer.reject(new Error("The connection to the gateway was lost."));
    waiting.clear();
    if (refused) return;
    emit("offline");
    setTimeout(() => connect(link, Math.min(2 * pauseMs, 5000)), pauseMs);
  };
}

/** @param {string} reason */
function forget(reason) {
  storage.removeItem(tokenKey);
  emit("refused", reason);
}

/**
 * Runs load now, after each of some events or a new connection, and every few seconds while the page is visible.
 * Runs never overlap. It returns the function that asks for one more.
 * @param {AbortSignal} signal @param {() => Promise<void>} load
 * @param {{events?: string[], everyMs?: number, fail?: (error: Error) => void}} [options]
 */
export function follow(signal, load, { events = [], everyMs = pollMs, fail } = {}) {
  let running = false;
  let stale = false;
  async function refresh() {
    stale = true;
    if (running) return;
    for (running = true; stale && admitted && !signal.aborted; ) {
      stale = false;
      await load().catch((error) => admitted && fail?.(error));
      await new Promise((resume) => setTimeout(resume, 100)); // a burst of events costs one more run
    }
    running = false;
  }
  const poll = () => document.hidden || refresh();
  const timer = setInterval(poll, everyMs);
  signal.addEventListener("abort", () => clearInterval(timer));
  document.addEventListener("visibilitychange", poll, { signal });
  for (const name of ["online", ...events]) on(name, refresh, signal);
  refresh();
  return refresh;
}
