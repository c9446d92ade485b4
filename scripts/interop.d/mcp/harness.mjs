// @ts-check
import { spawn } from "node:child_process";
import { once } from "node:events";

export const dir = import.meta.dirname;
/** The Go SDK's conformance server, which speaks both eras on stdio. */
export const everything = `${dir}/everything`;

/**
 * Starts "oc-mcp-proxy serve" for the length of a test, and returns its URL.
 * @param {import("node:test").TestContext} t
 * @param {string[]} args
 */
export async function serve(t, ...args) {
  const proxy = spawn("oc-mcp-proxy", ["serve", "--listen", "127.0.0.1:0", ...args], { stdio: ["ignore", "ignore", "pipe"] });
  t.after(() => (proxy.kill(), once(proxy, "exit")));
  const [line] = await once(proxy.stderr, "data");
  return /http\S+/.exec(String(line))?.[0] ?? Promise.reject(new Error(String(line)));
}
