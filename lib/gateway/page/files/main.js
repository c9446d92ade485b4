// @ts-check
// The page's frame: signing in, the navigation, and which view is open.
import { approvalEvents, approvals } from "./approvals.js";
import { button, code, el, fill, heading, notices } from "./dom.js";
import { call, connect, follow, on, token } from "./gateway.js";
import { icon } from "./icons.js";
import { memory } from "./memory.js";
import { nodes, pairingEvents } from "./nodes.js";
import { overview } from "./overview.js";
import { tabView } from "./tab.js";

/**
 * @typedef {import("./gateway.js").Tab} Tab
 * @typedef {(signal: AbortSignal) => import("./dom.js").Child[]} View lasts until its signal fires
 * @typedef {{hash: string, label: string, icon: string, group: string, view: View, tab?: Tab}} Place
 */

/** @type {Place[]} */
const ownPlaces = [
  { hash: "#/", label: "Overview", icon: "activity", group: "control", view: overview },
  { hash: "#/nodes", label: "Nodes", icon: "server", group: "control", view: nodes },
  { hash: "#/approvals", label: "Approvals", icon: "shield", group: "control", view: approvals },
  { hash: "#/memory", label: "Memory", icon: "search", group: "agent", view: memory },
];

/** @param {Tab} tab @returns {Place} */
const placeOf = (tab) => ({
  hash: `#/tabs/${encodeURIComponent(tab.pluginId)}/${encodeURIComponent(tab.id)}`,
  label: tab.label,
  icon: tab.icon ?? "",
  group: tab.group ?? "control",
  view: (signal) => tabView(tab, signal),
  tab,
});

const main = el("main", { tabIndex: -1 });
const groups = { control: el("ul", { "aria-label": "Control" }), agent: el("ul", { "aria-label": "Agent" }) };
const connection = el("p.connection", { role: "status" });
const signedIn = new AbortController();

let places = ownPlaces;
/** How many requests wait in each place. @type {Record<string, number>} */
const waiting = {};
/** @type {{key?: string, life?: AbortController}} */
let open = {};

function draw() {
  const here = places.find(({ hash }) => hash === (location.hash || "#/"));
  for (const [group, list] of Object.entries(groups)) {
    const members = places.filter((place) => place.group === group);
    fill(list, members, (place) => el("li", {}, el("a", { href: place.hash }, icon(place.icon), el("span", {}, place.label))));
    for (const link of list.querySelectorAll("a")) {
      link.ariaCurrent = link.hash === here?.hash ? "page" : null;
      link.dataset.waiting = String(waiting[link.hash] || "");
    }
  }
  const total = Object.values(waiting).reduce((sum, count) => sum + count, 0);
  document.title = `${total ? `(${total}) ` : ""}${here?.label ?? "Not found"} · ockit`;

  const key = JSON.stringify(here ?? null);
  if (key === open.key) return;
  open.life?.abort();
  notices.replaceChildren();
  const life = new AbortController();
  open = { key, life };
  const content = here?.view(life.signal) ?? [heading("Nothing is here", "The plugin of this tab may have been turned off.")];
  main.replaceChildren(el(here?.tab ? "div.view.wide" : "div.view", {}, ...content));
  scrollTo(0, 0);
}

/** @param {Tab[]} tabs */
function setTabs(tabs) {
  places = [...ownPlaces, ...tabs.map(placeOf)];
  draw();
}

/** @param {string} hash @param {string[]} methods @param {string[]} events */
function countWaiting(hash, methods, events) {
  const count = async () => {
    const lists = await Promise.all(methods.map((method) => call(method)));
    waiting[hash] = lists.flatMap((list) => list.pending ?? list).length;
    draw();
  };
  follow(signedIn.signal, count, { events, everyMs: 15_000 });
}

const brand = () => el("p.brand", {}, el("img", { src: "_ockit/logo.svg", alt: "" }), "ockit");

/** @param {import("./gateway.js").Hello} hello */
function enter(hello) {
  connection.textContent = "Connected";
  connection.title = `oc-gateway ${hello.server.version}`;
  document.body.classList.remove("offline");
  if (!main.isConnected) {
    // The gateway closes the connection as it answers, and the next one is refused.
    const signOut = button("Sign out", () => call("dashboard.signOut").catch(() => {}), "quiet");
    const skip = el("button.skip", { onclick: () => main.focus() }, "Skip to the content");
    const sidebar = el("aside", {}, brand(), el("nav", {}, groups.control, groups.agent), el("footer", {}, connection, signOut));
    document.body.replaceChildren(skip, sidebar, main, notices);
    countWaiting("#/nodes", ["device.pair.list", "node.pair.list"], pairingEvents);
    countWaiting("#/approvals", ["plugin.approval.list"], approvalEvents);
    follow(signedIn.signal, async () => setTabs((await call("plugins.uiDescriptors")).controlUiTabs));
  }
  setTabs(hello.controlUiTabs ?? []);
}

/** @param {string} title @param {import("./dom.js").Child[]} text */
function gate(title, ...text) {
  document.title = "ockit";
  document.body.replaceChildren(el("main.gate", {}, brand(), el("h1", {}, title), ...text));
}

/** @param {string} [reason] */
function askToSignIn(reason) {
  signedIn.abort();
  open.life?.abort();
  document.body.classList.remove("offline");
  const why = reason && el("p.reason", {}, `${reason[0].toUpperCase()}${reason.slice(1)}.`);
  gate("Sign in", why, el("p", {}, "Run this on the gateway's machine, and open the link that it prints."), el("pre", {}, code("oc-gateway dashboard")));
}

on("online", enter);
on("refused", askToSignIn);
on("offline", () => {
  connection.textContent = "Reconnecting…";
  document.body.classList.add("offline");
  if (!main.isConnected) gate("Connecting…", el("p", {}, "The gateway has not let this page in yet. Its log may say why."));
});

const linkCode = () => new URLSearchParams(location.hash.slice(1)).get("link") ?? undefined;

addEventListener("hashchange", () => {
  if (linkCode()) location.reload();
  else if (main.isConnected) draw();
});

const link = linkCode();
if (link) history.replaceState(null, "", "#/");
if (link || token()) connect(link);
else askToSignIn();
