// @ts-check
import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { until } from "../node/harness.mjs";
import { furnishedMachine, go, launch, launchWithoutCookies, look, newLink, open } from "./harness.mjs";

/** @typedef {import("playwright-core").Page} Page */

/** Waits until the logbook's frame has run the script that it loads with its grant. @param {Page} page */
const logbook = (page) => page.frameLocator("iframe:visible").getByText("The backup has run.").waitFor();

/** Returns the status of a request from the page, which has only its cookies. @param {Page} page @param {string} method @param {string} path */
const statusOf = (page, method, path) => page.evaluate(async ([method, path]) => (await fetch(path, { method })).status, [method, path]);

test("plugins' tabs", async (t) => {
  const machine = furnishedMachine(["logbook", "status"]);
  await machine.serve(t);
  const browser = await launch(t);
  /** @param {import("node:test").TestContext} t @param {string[]} args */
  const signIn = async (t, ...args) => open(t, browser, await newLink(machine, ...args));

  await t.test("they are listed by group, order and scope", async (t) => {
    for (const [scope, agent] of Object.entries({ "operator.write": ["Memory", "Audit", "Logbook"], "operator.read": ["Memory", "Logbook"] })) {
      const page = await signIn(t, "--scopes", scope);
      await go(page, "Approvals");
      await page.getByText("This sign-in lacks the scope operator.approvals.").waitFor();
      assert.deepEqual(await page.getByRole("list", { name: "Agent" }).getByRole("link").allTextContents(), agent);
      assert.deepEqual(await page.getByRole("list", { name: "Control" }).getByRole("link").allTextContents(), ["Overview", "Nodes", "Approvals", "Status"]);
    }
  });

  await t.test("the hello has them", async (t) => {
    const page = await signIn(t, "--scopes", "operator.read");
    await page.getByText("Connected", { exact: true }).waitFor();
    /** @type {any[]} */
    const frames = [];
    page.on("websocket", (socket) => socket.on("framereceived", ({ payload }) => frames.push(JSON.parse(String(payload)))));
    await page.reload();
    const hello = await until(() => frames.find((frame) => frame.payload?.type === "hello-ok")?.payload);
    assert.deepEqual(hello.controlUiTabs, [
      { pluginId: "status", id: "board", label: "Status", path: "/status" },
      { pluginId: "logbook", id: "today", label: "Logbook", description: "The day, as a timeline.", icon: "sun", path: "/plugins/logbook", group: "agent", order: 2, requiresGatewayAuth: true },
    ]);
  });

  await t.test("a frame is sandboxed, and its grant only reads its own plugin", async (t) => {
    const page = await signIn(t);
    await go(page, "Logbook");
    await logbook(page);
    await look(page, "tab");
    const [cookie, ...more] = await page.context().cookies();
    assert.deepEqual([cookie.path, cookie.httpOnly, cookie.secure, more], ["/plugins/logbook", true, true, []]);

    const frame = page.frames()[1];
    assert.equal(await frame.evaluate(() => origin), "null");
    await assert.rejects(frame.evaluate(() => parent.sessionStorage.length), /SecurityError/);
    /** @param {string} method */
    const fromFrame = (method) => frame.evaluate(async (method) => (await fetch("/plugins/logbook/data", { method, credentials: "include" })).text(), method);
    assert.equal(await fromFrame("GET"), "entries");
    await assert.rejects(fromFrame("POST"));

    assert.equal(await statusOf(page, "HEAD", "/plugins/logbook/data"), 200);
    assert.equal(await statusOf(page, "POST", "/plugins/logbook/data"), 401);
    assert.equal(await statusOf(page, "GET", "/plugins/logbook/status"), 401, "another plugin's route below the root");
    await page.context().addCookies([{ ...cookie, path: "/" }]);
    assert.equal(await statusOf(page, "GET", "/plugins/status"), 401, "another plugin's route");
  });

  await t.test("a grant is renewed while its tab is open, and then expires", async (t) => {
    const page = await signIn(t);
    const seconds = 8;
    let grants = 0;
    await page.route("**/_ockit/grant?*", (route) => {
      grants++;
      return route.continue({ url: route.request().url().replace(/seconds=\d+/, `seconds=${seconds}`) });
    });
    await go(page, "Logbook");
    await logbook(page);
    await sleep(seconds * 1000);
    await until(async () => grants > 2 && (await statusOf(page, "GET", "/plugins/logbook/data")) === 200);

    const cookie = await until(async () => (await page.context().cookies())[0]);
    await go(page, "Memory");
    await until(async () => (await page.context().cookies()).length === 0);
    await page.context().addCookies([{ ...cookie, expires: -1 }]); // the gateway does not rely on the browser to forget it
    assert.equal(await statusOf(page, "GET", "/plugins/logbook/data"), 401);
  });

  await t.test("a browser that wakes gets a new grant, and probes again", async (t) => {
    const page = await signIn(t);
    await go(page, "Logbook");
    await logbook(page);
    await page.context().clearCookies();
    await page.clock.setSystemTime(Date.now() + 3_600_000);
    const probed = page.waitForRequest(/probe=page/);
    await page.evaluate(() => document.dispatchEvent(new Event("visibilitychange")));
    await probed;
    await logbook(page);
  });

  await t.test("a tab with the plugin's own auth gets no grant", async (t) => {
    const page = await signIn(t);
    /** @type {string[]} */
    const asked = [];
    page.on("request", (request) => asked.push(request.url()));
    await go(page, "Status");
    await page.frameLocator("iframe").getByText("All is well.").waitFor();
    assert.deepEqual([asked.filter((url) => /grant|probe/.test(url)), await page.context().cookies()], [[], []]);
  });

  await t.test("plain HTTP on the LAN gives the secure-context error", async (t) => {
    const page = await open(t, browser, (await newLink(machine)).replace("127.0.0.1", "10.0.0.1"));
    await go(page, "Logbook");
    await page.getByText("This tab needs a secure context").waitFor();
    assert.equal(await page.locator("iframe").count(), 0);
    await go(page, "Status");
    await page.frameLocator("iframe").getByText("All is well.").waitFor();
  });

  await t.test("a browser that blocks cookies gets the unavailable panel", async (t) => {
    const page = await open(t, await launchWithoutCookies(`${machine.root}/profile`), await newLink(machine));
    await go(page, "Logbook");
    await page.getByText("Allow cookies for this site").waitFor();
    assert.equal(await page.locator("iframe").count(), 0);
    await look(page, "tab-unavailable");
  });
});
