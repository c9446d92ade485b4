// @ts-check
import assert from "node:assert/strict";
import { test } from "node:test";
import { read, until } from "../node/harness.mjs";
import { furnishedMachine, go, launch, look, markup, newLink, open, rowOf, startNode } from "./harness.mjs";

test("the control page", async (t) => {
  const machine = furnishedMachine(["logbook", "guard", "status"]);
  const stop = await machine.serve(t);
  const link = await newLink(machine);
  const { origin, port } = new URL(link);
  const browser = await launch(t);
  const page = await open(t, browser, link);
  /** @param {string} name */
  const press = (name) => page.getByRole("button", { name, exact: true }).click();
  /** @param {string} words */
  async function search(words) {
    await page.getByRole("searchbox").fill(words);
    await page.keyboard.press("Enter");
  }

  await t.test("a link signs one browser in, and leaves no secret in its address", async (t) => {
    await page.getByText("No tool has been called").waitFor();
    assert.equal(page.url(), `${origin}/#/`);
    await page.reload();
    await page.getByText("Connected", { exact: true }).waitFor();
    const second = await open(t, browser, link);
    await second.getByText("This link has expired or was used already.").waitFor();
    await look(second, "sign-in");
    const sibling = await page.context().newPage();
    await sibling.goto(`${origin}/status`);
    assert.equal(await sibling.evaluate(() => localStorage.length + sessionStorage.length), 0, "a plugin's own page finds no token");
    await sibling.close();
    await page.goto(link);
    await page.getByText("No tool has been called").waitFor();
  });

  await t.test("it searches memory, and shows a note's markup as text", async () => {
    await go(page, "Memory");
    await search("kettle");
    await rowOf(page, "Passages", `A kettle from the web: ${markup}`).waitFor();
    assert.equal(await page.locator("main img, main b").count(), 0);
    await assert.rejects(page.evaluate((text) => (document.body.innerHTML = text), markup), /TrustedHTML/);
    await search("zeppelin");
    await page.getByText("No note matches “zeppelin”").waitFor();
    await search("backup");
    await rowOf(page, "Passages", "MEMORY.md").getByRole("button", { name: "Show more" }).click();
    await rowOf(page, "Passages", "forty minutes").locator("mark", { hasText: "backup" }).waitFor();
    await look(page, "memory");
  });

  await t.test("it pairs a real node, and removes it", async (t) => {
    await go(page, "Nodes");
    await page.getByText("No node is paired").waitFor();
    await look(page, "nodes-empty");
    startNode(t, machine, origin);
    await press("Approve device");
    await rowOf(page, "Waiting for approval", "workspace.memory").waitFor();
    await rowOf(page, "Nodes", "pantry-pi").waitFor();
    await look(page, "nodes");
    await press("Approve commands");
    await rowOf(page, "Nodes", "workspace.memory").getByText("connected").waitFor();
    const [node] = (await machine.call("node.list")).nodes;
    assert.deepEqual([node.displayName, node.approvalState, node.connected], ["pantry-pi", "approved", true]);
    await press("Remove");
    await page.getByRole("dialog").getByRole("button", { name: "Remove" }).click();
    await page.getByText("No node is paired").waitFor();
  });

  await t.test("it allows one tool call by keyboard, and denies another", async () => {
    await go(page, "Approvals");
    /** @param {string} text */
    const append = (text) => machine.must("call", "tools.invoke", "--params", JSON.stringify({ name: "memory_append", args: { path: "MEMORY.md", text }, confirm: true }));
    const allowed = append("The backup now runs on Sunday.");
    await rowOf(page, "Waiting for a decision", "on Sunday").getByRole("button", { name: "Allow once" }).focus();
    const denied = assert.rejects(append(markup));
    await rowOf(page, "Waiting for a decision", markup).waitFor();
    await page.locator(`a[href="#/approvals"][data-waiting="2"]`).waitFor();
    await look(page, "approvals");
    await page.keyboard.press("Enter"); // the focus has outlasted the second request
    await allowed;
    await rowOf(page, "Waiting for a decision", "on Sunday").waitFor({ state: "detached" });
    await page.getByRole("button", { name: "Allow once" }).dispatchEvent("click", { detail: 2 }); // the rest of a double click
    await press("Deny");
    await denied;
    await page.getByText("Nothing is waiting").waitFor();
    assert.match(read(`${machine.root}/ws/MEMORY.md`), /minutes\.\nThe backup now runs on Sunday\.\n$/);
  });

  await t.test("the overview has calls as they end, children, and the reason that a skill is not ready", async () => {
    await go(page, "Overview");
    await rowOf(page, "Recent tool calls", "blocked").getByText("approval").waitFor();
    await machine.tool("memory_get", { path: "MEMORY.md" });
    await until(async () => (await rowOf(page, "Recent tool calls", "memory_get").count()) === 2);
    await rowOf(page, "Processes", "guard").waitFor();
    await rowOf(page, "Plugins", "Write guard").getByText("running").waitFor();
    await rowOf(page, "Skills", "It needs the program pg_restore_17 and the variable RESTORE_URL.").waitFor();
    await look(page, "overview");
  });

  await t.test("it comes back after a restart, and signs out", async (t) => {
    await stop();
    await page.getByText("Reconnecting…").waitFor();
    await machine.serve(t, port);
    await page.getByText("No tool has been called").waitFor();
    await press("Sign out");
    await page.getByRole("heading", { name: "Sign in" }).waitFor();
    assert.equal(await page.evaluate(() => sessionStorage.length), 0);
  });
});
