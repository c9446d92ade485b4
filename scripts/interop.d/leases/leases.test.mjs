// @ts-check
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import { test } from "node:test";
import { read } from "../node/harness.mjs";
import { Machine, release } from "../plugins/harness.mjs";

const { Server, utils } = createRequire(`${process.env.SUITE_DIR}/`)("ssh2");

/** @param {Record<string, object>} profiles their settings @param {object} [more] */
const machineWith = (profiles, more) =>
  new Machine({
    plugins: { load: { paths: [`${import.meta.dirname}/plugin`] } },
    cloudWorkers: { profiles: Object.fromEntries(Object.entries(profiles).map(([id, settings]) => [id, { provider: "given", settings }])) },
    ...more,
  });

/** @param {string} name */
function makeKey(name) {
  const path = `${process.env.SUITE_DIR}/${name}`;
  execFileSync("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-C", "", "-f", path]);
  return { path, secret: read(path), line: read(`${path}.pub`).trim() };
}

test("OpenSSH accepts the pinned host key, and no other", async (t) => {
  const [host, other, user] = ["host", "other", "user"].map(makeKey);
  let logins = 0;
  const server = new Server({ hostKeys: [host.secret] }, (/** @type {any} */ client) => {
    client.on("error", () => {}); // a client that leaves during the handshake
    client.on("authentication", (/** @type {any} */ login) => {
      logins++;
      if (login.method === "publickey" && login.key.data.equals(utils.parseKey(user.line).getPublicSSH())) login.accept();
      else login.reject();
    });
    client.on("session", (/** @type {any} */ accept) =>
      accept().on("exec", (/** @type {any} */ begin, /** @type {unknown} */ _, /** @type {any} */ { command }) => {
        const stream = begin();
        stream.write(`asked: ${command}`);
        stream.exit(3);
        stream.end();
      }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close());

  const ssh = { host: "127.0.0.1", port: server.address().port, user: "work", keyRef: { source: "file", provider: "key", id: "value" } };
  const secrets = { providers: { key: { source: "file", mode: "singleValue", path: user.path } } };
  const machine = machineWith({ right: { ssh: { ...ssh, hostKey: host.line } }, wrong: { ssh: { ...ssh, hostKey: other.line } } }, { secrets });
  machine.write({ "100% temporary/.keep": "" });
  machine.env.TMPDIR = `${machine.root}/100% temporary`;
  await machine.serve(t);
  const login = async (/** @type {string} */ profile) =>
    machine.run("oc-gateway", "lease", "ssh", (await machine.must("lease", "create", profile)).trim(), "uname", "-a");

  const refused = await login("wrong");
  assert.match(refused.stderr, /Host key verification failed/);
  assert.equal(logins, 0);
  assert.deepEqual(await login("right"), { status: 3, stdout: "asked: uname -a", stderr: "" });
});

for (const errorsFrom of [undefined, `${release}/dist/plugin-sdk/plugin-entry.js`]) {
  test(`${errorsFrom ? "OpenClaw's" : "our"} WorkerProviderError ends a lease`, async (t) => {
    const faults = ["profile", "complete", "indeterminate"];
    const machine = machineWith(Object.fromEntries(faults.map((fault) => [fault, { fault, errorsFrom }])));
    await machine.serve(t);
    for (const fault of faults) {
      const { worker } = await machine.call("environments.create", { profileId: fault, idempotencyKey: fault });
      assert.deepEqual([worker.state, worker.leaseId], ["failed", fault === "indeterminate" ? "resolved" : undefined], worker.error);
    }
  });
}
