// @ts-check
// A gateway with notes, skills and plugins, and browsers that sign in to it.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { chromium } from "playwright-core";
import { patience, writeTree } from "../node/harness.mjs";
import { Machine } from "../plugins/harness.mjs";

/** @typedef {import("node:test").TestContext} TestContext @typedef {import("playwright-core").Page} Page */

export const markup = `<img src=x onerror="document.title='run'"><b>bold</b>`;

/** @param {string} name @param {string} description @param {object} [requires] */
const skill = (name, description, requires = {}) => ({
  [`ws/skills/${name}/SKILL.md`]: `---\nname: ${name}\ndescription: ${description}\nmetadata: ${JSON.stringify({ openclaw: { requires } })}\n---\nSteps.\n`,
});

/** @param {string[]} plugins folders of ours @param {object} [more] further keys of the configuration */
export function furnishedMachine(plugins, more) {
  const machine = new Machine({
    gateway: { bind: "lan", nodes: { pairing: { autoApproveLocal: false }, commands: { allow: ["workspace.memory", "workspace.skills", "file.fetch"] } } },
    plugins: { load: { paths: plugins.map((name) => `${import.meta.dirname}/plugins/${name}`) } },
    ...more,
  });
  machine.write({
    "ws/MEMORY.md": "# Operations\n\nThe backup runs on Friday at 02:00, and goes to the cold store.\nA restore takes about forty minutes.\n",
    "ws/memory/2027-01-02.md": "# Saturday\n\nThe backup failed: the disk was full. Old snapshots are now pruned first.\n",
    "ws/memory/clipping.md": `A kettle from the web: ${markup}\n`,
    "remote/MEMORY.md": "Notes on the node.\n",
    ...skill("db-restore", "Restore a database.", { bins: ["pg_restore_17"], env: ["RESTORE_URL"] }),
    ...skill("disk-report", "Find what fills a disk."),
    ...skill("release-notes", "Write release notes from merged changes."),
  });
  return machine;
}

const options = { executablePath: process.env.CHROMIUM, timeout: patience };

/** @param {TestContext} t */
export async function launch(t) {
  const browser = await chromium.launch(options);
  t.after(() => browser.close());
  return browser;
}

/** Starts a browser whose user has set it to block every cookie. @param {string} profile its folder */
export function launchWithoutCookies(profile) {
  writeTree(profile, { "Default/Preferences": JSON.stringify({ profile: { default_content_setting_values: { cookies: 2 } } }) });
  return chromium.launchPersistentContext(profile, options);
}

/**
 * Opens a link in a profile of its own. The test fails if a script throws, or the page breaks its own policy.
 * @param {TestContext} t @param {import("playwright-core").Browser | import("playwright-core").BrowserContext} browser @param {string} link
 */
export async function open(t, browser, link) {
  const context = "newContext" in browser ? await browser.newContext() : browser;
  context.setDefaultTimeout(patience / 2);
  const page = await context.newPage();
  /** @type {string[]} */
  const faults = [];
  page.on("pageerror", (error) => faults.push(String(error)));
  page.on("console", (message) => /Content Security Policy/.test(message.text()) && faults.push(message.text()));
  t.after(() => context.close().then(() => assert.deepEqual(faults, [])));
  await page.goto(link);
  return page;
}

/** @param {Machine} machine @param {string[]} args */
export const newLink = async (machine, ...args) => (await machine.must("dashboard", ...args)).trim();

/** @param {Page} page @param {string} name */
export const go = (page, name) => page.getByRole("link", { name }).click();

/** Finds the rows of a card that have some text. @param {Page} page @param {string} card @param {string} text */
export const rowOf = (page, card, text) => page.getByRole("region", { name: card, exact: true }).getByRole("listitem").filter({ hasText: text });

/** Runs a real node until the test ends. @param {TestContext} t @param {Machine} machine @param {string} origin */
export function startNode(t, machine, origin) {
  const token = `${machine.root}/.local/state/ockit/serve/token`;
  const args = ["node", "--url", origin.replace("http", "ws"), "--workspace", "remote", "--token-file", token, "--state-dir", "node", "--name", "pantry-pi"];
  const node = spawn("oc-gateway", args, { env: machine.env, cwd: machine.root, stdio: "ignore" });
  const ended = once(node, "close");
  t.after(() => (node.kill(), ended));
}

/** Checks that a view fits a phone, and saves its pictures if SCREENSHOTS is set. @param {Page} page @param {string} name */
export async function look(page, name) {
  const folder = process.env.SCREENSHOTS;
  for (const [device, width] of Object.entries({ phone: 375, desktop: 1200 })) {
    await page.setViewportSize({ width, height: 720 });
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), width, `${name} scrolls sideways on a ${device}`);
    for (const colorScheme of folder ? /** @type {const} */ (["dark", "light"]) : []) {
      await page.emulateMedia({ colorScheme });
      fs.writeFileSync(`${folder}/${name}-${device}-${colorScheme}.png`, await page.screenshot({ fullPage: device === "phone" }));
    }
  }
}
