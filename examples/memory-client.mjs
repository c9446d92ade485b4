// @ts-check
// Drives oc-memory-worker with OpenClaw's own client, as a plugin that serves a remote workspace would.
// Put "ssh", "host" or "docker", "exec", "-i", "box" in front of the worker's name to reach another machine.
//
//   npm install openclaw && node memory-client.mjs WORKSPACE
import { spawn } from "node:child_process";
import { once } from "node:events";
import path from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { createWorkspaceMemoryFileClient } from "openclaw/plugin-sdk/agent-workspace-runtime";

/**
 * @param {string} workspaceDir where the Gateway believes the workspace to be
 * @param {string} remoteWorkspaceDir where it is for the worker
 */
export function connect(workspaceDir, remoteWorkspaceDir) {
  /** @param {string} form @param {AbortSignal} signal */
  const start = (form, signal) =>
    spawn("oc-memory-worker", [form, remoteWorkspaceDir], { signal, stdio: ["pipe", "pipe", "inherit"] });

  return createWorkspaceMemoryFileClient({
    workspaceDir,
    remoteWorkspaceDir,
    signal: new AbortController().signal,
    /** @param {string} request @param {AbortSignal} signal */
    async request(request, signal) {
      const worker = start("--files", signal);
      worker.stdin.end(request);
      const [reply, [code]] = await Promise.all([text(worker.stdout), once(worker, "close")]);
      if (code !== 0) throw new Error(`oc-memory-worker exited with ${code}`);
      return reply;
    },
    /** @param {string} request @param {(line: string) => void} onLine @param {AbortSignal} signal */
    async subscribe(request, onLine, signal) {
      const worker = start("--watch-files", signal);
      worker.stdin.write(request); // closing stdin would end the watch
      createInterface(worker.stdout).on("line", onLine);
      await once(worker, "close").catch((error) => signal.aborted || Promise.reject(error));
    },
  });
}

if (import.meta.main) {
  const workspaceDir = path.resolve(process.argv[2] ?? ".");
  const client = connect(workspaceDir, workspaceDir);
  console.log(await client.listFiles(workspaceDir));
  console.log(await client.readFile({ workspaceDir, relPath: "MEMORY.md" }));
}
