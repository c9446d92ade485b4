// @ts-check
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { read, until } from "../node/harness.mjs";
import { Machine, release } from "../plugins/harness.mjs";

const [here, there] = ["10.9.0.1", "10.9.0.2"];

/** Makes a second network namespace with a cable to this one, and listens there. @param {import("node:test").TestContext} t */
async function neighbour(t) {
  const holder = spawn("unshare", ["--net", "sh", "-c", "echo && exec cat"]);
  await once(holder.stdout, "data");
  const inside = ["--target", String(holder.pid), "--net"];
  // The plugin passes over a veth interface, so the cable ends in a bridge.
  const steps = ["link add lan type bridge", `link add near master lan type veth peer name far netns ${holder.pid}`, `address add ${here}/24 dev lan`];
  execFileSync("ip", ["-batch", "-"], { input: [...steps, "link set near up", "link set lan up"].join("\n") });
  execFileSync("nsenter", [...inside, "sh", "-ec", `ip address add ${there}/24 dev far; ip link set far up`]);
  const listener = spawn("nsenter", [...inside, process.execPath, `${import.meta.dirname}/neighbour.mjs`, there], { stdio: ["ignore", "pipe", "inherit"] });
  t.after(() => [listener, holder].forEach((child) => child.kill()));
  /** @type {{from: string, ttl: number, port?: number, ipAddress?: string, txt?: string[]}[]} */
  const heard = [];
  createInterface(listener.stdout).on("line", (line) => heard.push(JSON.parse(line)));
  return { heard, inside };
}

test("OpenClaw's bonjour plugin announces the gateway to another machine", async (t) => {
  const { heard, inside } = await neighbour(t);
  /** @param {string} [mode] */
  const config = (mode) => ({
    gateway: { bind: "lan" },
    discovery: { mdns: { mode } },
    plugins: { load: { paths: [`${release}/dist/extensions/bonjour`] }, entries: { bonjour: { enabled: true } } },
  });
  const machine = new Machine(config("off"));
  Object.assign(machine.env, { OPENCLAW_DISABLE_BONJOUR: "0" }); // or the plugin stays silent in a container
  const stop = await machine.serve(t, "18790");


  await t.test("not while discovery is off", async () => {
    await until(async () => (await machine.plugins())[0].state === "running");
    await sleep(5000);
    assert.deepEqual(heard, []);
  });

  await t.test("with hints that lead to it, and hold no secret", async () => {
    machine.write({ ".openclaw/openclaw.json": JSON.stringify(config()) });
    const txt = await until(() => heard.find((record) => record.txt)?.txt ?? assert.fail(machine.log));
    assert.deepEqual(txt.map((hint) => hint.split("=")[0]).sort(), ["displayName", "gatewayDirectReachable", "gatewayPort", "lanHost", "role", "transport"]);
    assert.ok(!txt.join().includes(read(`${machine.root}/.local/state/ockit/serve/token`).trim()));
    const port = await until(() => heard.find((record) => record.port)?.port);
    await until(() => heard.some((record) => record.ipAddress === here));
    assert.equal(port, 18790);
  });

  await t.test("which grant no trust", async () => {
    const { status, stderr } = await machine.run("nsenter", ...inside, "oc-gateway", "call", "health", "--url", `ws://${here}:18790`, "--state-dir", "stranger");
    assert.equal(status, 1);
    assert.match(stderr, /gateway token missing/);
  });

  await t.test("and says goodbye when the gateway stops", async () => {
    assert.ok(heard.every((record) => record.ttl > 0));
    await stop();
    await until(() => heard.some((record) => record.port && record.ttl === 0));
  });
});
