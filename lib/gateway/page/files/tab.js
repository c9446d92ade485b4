// @ts-check
// A plugin's tab: its page in a sandboxed frame, and the grant with which that loads.
import { button, el, heading } from "./dom.js";
import { on, token } from "./gateway.js";

/** @typedef {import("./gateway.js").Tab} Tab */

const grantSeconds = 300;
const probeMs = 10_000;
/** How long after the probe's frame has loaded its message may still arrive. */
const lateMs = 1500;

/** @param {string} title @param {string} text @param {import("./dom.js").Child} [more] */
const panel = (title, text, more) => el("div.panel", { role: "alert" }, el("h2", {}, title), el("p.note", {}, text), more);

/**
 * Without allow-same-origin, a frame can reach neither this page nor its token.
 * The second word has Chromium send the grant even where it blocks third-party cookies.
 */
const sandbox = "allow-scripts allow-same-site-none-cookies";

/** @param {Tab} tab @param {string} src */
const frame = (tab, src) => el("iframe", { sandbox, referrerPolicy: "no-referrer", title: tab.label, src });

/** @param {Tab} tab @param {AbortSignal} signal */
export function tabView(tab, signal) {
  const stage = el("div.card.stage");
  if (!tab.path) {
    stage.append(panel("This tab has no page", `The plugin ${tab.pluginId} gives it no path to show.`));
  } else if (!tab.requiresGatewayAuth) {
    stage.append(frame(tab, tab.path));
  } else if (!isSecureContext) {
    stage.append(panel("This tab needs a secure context", "Its cookie cannot be set over plain HTTP. Open the page over HTTPS, or at a loopback address."));
  } else {
    keepMounted(tab, tab.path, stage, signal);
  }
  return [heading(tab.label, tab.description), stage];
}

/**
 * Mounts the frame once its grant is known to arrive, and renews the grant until signal fires.
 * @param {Tab} tab @param {string} path @param {HTMLElement} stage @param {AbortSignal} signal
 */
function keepMounted(tab, path, stage, signal) {
  /** When the grant of the mounted frame ends. */
  let expires = 0;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  let timer;
  let renewing = false;

  async function renew() {
    if (renewing || signal.aborted) return;
    renewing = true;
    clearTimeout(timer);
    const asked = Date.now();
    const lapsed = asked >= expires;
    if (lapsed) stage.replaceChildren();
    try {
      const seconds = await requestGrant(tab, signal);
      if (lapsed) {
        await probe(tab, path, stage);
        stage.append(frame(tab, path));
      }
      expires = asked + seconds * 1000;
      timer = setTimeout(renew, (expires - Date.now()) / 2);
    } catch (error) {
      if (lapsed) stage.replaceChildren(panel("This tab is unavailable", /** @type {Error} */ (error).message, button("Try again", renew)));
      else timer = setTimeout(renew, Math.min(5000, expires - Date.now()));
    }
    renewing = false;
  }

  // Timers stand still in a browser that sleeps, and a gateway that has restarted knows no earlier grant.
  document.addEventListener("visibilitychange", () => document.hidden || renew(), { signal });
  addEventListener("pageshow", renew, { signal });
  on("online", renew, signal);
  renew();
}

/** Has the gateway set the cookie, and returns for how many seconds. @param {Tab} tab @param {AbortSignal} signal @returns {Promise<number>} */
async function requestGrant(tab, signal) {
  const query = new URLSearchParams({ plugin: tab.pluginId, tab: tab.id, seconds: String(grantSeconds) });
  const response = await fetch(`_ockit/grant?${query}`, {
    method: "POST",
    headers: { Authorization: `Bearer ${token()}` },
    signal: AbortSignal.any([signal, AbortSignal.timeout(probeMs)]),
  });
  if (!response.ok) throw new Error(`The gateway gave it no grant (HTTP ${response.status}).`);
  return (await response.json()).seconds;
}

/** Fails unless the cookie arrives from a frame in the same sandbox. @param {Tab} tab @param {string} path @param {HTMLElement} stage */
async function probe(tab, path, stage) {
  const hidden = /** @type {HTMLIFrameElement} */ (frame(tab, `${new URL(path, location.href).pathname}?__ockit_probe=page`));
  const { promise, resolve } = Promise.withResolvers();
  /** @param {MessageEvent} event */
  const hear = (event) => event.source === hidden.contentWindow && resolve(event.data === "granted");
  addEventListener("message", hear);
  hidden.hidden = true;
  hidden.onload = () => setTimeout(resolve, lateMs, false);
  setTimeout(resolve, probeMs, false);
  stage.append(hidden);
  const granted = await promise;
  hidden.remove();
  removeEventListener("message", hear);
  if (!granted) throw new Error("The browser keeps its cookie from the sandboxed frame. Allow cookies for this site, third-party ones too.");
}
