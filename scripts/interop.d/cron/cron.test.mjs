// @ts-check
import assert from "node:assert/strict";
import fs from "node:fs";
import { createRequire } from "node:module";
import { test } from "node:test";
import { until } from "../node/harness.mjs";
import { Machine, release } from "../plugins/harness.mjs";

const { Cron } = createRequire(`${release}/`)("croner");

const config = {
  gateway: { auth: { mode: "token", token: "interop" } },
  plugins: { load: { paths: [`${import.meta.dirname}/plugin`] }, entries: { diary: { hooks: { allowConversationAccess: true } } } },
};

test("openclaw cron manages our jobs", async (t) => {
  const [machine, operator] = [new Machine(config), new Machine({ update: { checkOnStart: false } }, { openclaw: true })];
  await machine.serve(t);
  const url = String(/ws:\S+/.exec(machine.log));
  const attempt = (/** @type {string[]} */ ...args) => operator.run("openclaw", "cron", ...args, "--url", url, "--token", "interop");
  const cron = async (/** @type {string[]} */ ...args) => {
    const { status, stdout, stderr } = await attempt(...args);
    assert.equal(status, 0, `${args.join(" ")}: ${stdout}${stderr}`);
    return stdout;
  };

  const { id } = JSON.parse(await cron("add", "--name", "brief", "--cron", "0 7 1 1 *", "--tz", "Asia/Tokyo", "--message", "sum up", "--json"));
  await cron("add", "--name", "tea", "--at", "2d", "--session", "main", "--system-event", "tea");
  assert.match(await cron("list"), /brief.*0 7 1 1 \*/);
  await cron("edit", id, "--message", "sum up briefly", "--every", "12h");
  const { run } = JSON.parse(await cron("run", id, "--wait", "--poll-interval", "200ms"));
  assert.equal(run.summary, "noted: sum up briefly");
  assert.equal(JSON.parse(await cron("runs", id)).entries[0].runId, run.runId);
  assert.equal(JSON.parse(await cron("disable", id)).enabled, false);
  assert.match(await cron("show", "brief"), /every 12h/);
  await cron("rm", id);
  assert.equal(JSON.parse(await cron("status", "--json")).jobs, 1);
  const refused = await attempt("add", "--name", "shell", "--every", "1h", "--command", "true");
  assert.match(refused.stdout + refused.stderr, /does not support/);
});

test("an expression means what it means to croner", async (t) => {
  const machine = new Machine({ cron: { enabled: false } });
  await machine.serve(t);
  // With the year and the month given, the answer does not depend on today. These months change the clocks.
  const days = ["8-14 3 +0", "25-31 3 +0", "25-31 10 +0", "1-7 11 +0", "1-7 4 +0", "1-7 10 +0", "L 2 *", "15W 8 *", "* 5 5L", "* 5 FRI#2", "20 jun mon", "*/9 7 7"];
  for (const tz of ["America/New_York", "Europe/Berlin", "Australia/Sydney", "Asia/Kathmandu"]) {
    for (const expr of days.flatMap((day) => [`0 30 1 ${day} 2060`, `15 30 2 ${day} 2060`])) {
      const job = await machine.call("cron.add", { name: expr, schedule: { kind: "cron", expr, tz }, payload: { kind: "systemEvent", text: "x" } });
      const [ours, theirs] = [new Date(job.state.nextRunAtMs), new Cron(expr, { timezone: tz }).nextRun()];
      const wall = (/** @type {Date} */ date) => date.toLocaleString("en", { timeZone: tz });
      // Of a time that occurs twice we take the first, and croner either.
      assert.ok(wall(ours) === wall(theirs) && ours <= theirs, `${expr} in ${tz}: ${ours.toISOString()}, not ${theirs.toISOString()}`);
    }
  }
});

test("a plugin keeps the reconciled scheduler until the gateway stops", async (t) => {
  const machine = new Machine(config);
  const stop = await machine.serve(t);
  await until(async () => (await machine.call("diary.snapshots")).length);
  const { jobs, removed } = await machine.call("diary.schedule");
  assert.deepEqual([jobs[0].schedule.at, jobs[0].description, removed], ["2099-01-01T00:00:00.000Z", "seen", 1]);

  machine.write({ next: JSON.stringify({ ...config, cron: { enabled: false } }) });
  fs.renameSync(`${machine.root}/next`, `${machine.root}/.openclaw/openclaw.json`);
  const latest = async () => (await machine.call("diary.snapshots")).at(-1);
  await until(async () => (await latest())?.reason === "reload");
  assert.equal((await latest()).enabled, false);
  machine.log = "";
  await stop();
  assert.match(machine.log, /the snapshot has ended/);
});
