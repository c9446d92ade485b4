// @ts-check
// The OpenAI-compatible backend, beside OpenAI's own SDK.
import assert from "node:assert/strict";
import OpenAI from "openai";
import { check, scratch, writeTree } from "../node/harness.mjs";
import { modelUrl, requests } from "./model.mjs";
import { modules, note, ours, run, turn } from "./serve.mjs";

/** Has the compiler compare requests with the SDK's type, in which an unknown key is an error too. @param {unknown[]} bodies */
function typeCheck(bodies) {
  const source = `import type OpenAI from "openai";
    export const sent: OpenAI.ChatCompletionCreateParamsStreaming[] = ${JSON.stringify(bodies, null, 1)};`;
  writeTree(scratch, { "sent.mts": source });
  const flags = ["--noEmit", "--strict", "--skipLibCheck", "--target", "esnext", "--module", "nodenext", "--types", "node"];
  return run("operator", process.execPath, [`${modules}/typescript/bin/tsc`, ...flags, "--typeRoots", `${modules}/@types`, `${scratch}/sent.mts`]);
}

export async function checkOpenAI() {
  const first = requests.length;
  await check("a model behind OpenAI's API calls our tool", async () => {
    const { text, called, usage } = await turn("local/scripted", "Please read the note.");
    assert.deepEqual({ text, called, usage }, { text: note, called: ["memory_get"], usage: { input: 200, output: 14 } });
    await ours("agent", "--session", "local/scripted", "--thinking", "low", "Thanks.");
    await ours("agent", "--session", "local/scripted", "/compact");
  });
  const sent = requests.slice(first);
  await check("each of our requests has the type that OpenAI's SDK gives it", async () => {
    assert.ok(sent.length >= 5);
    await typeCheck(sent).catch((error) => assert.fail(error.stdout));
    await assert.rejects(typeCheck([{ ...sent[0], max_token: 1 }]), { stdout: /max_token/ });
  });
  await check("OpenAI's SDK makes the same message of a stream as we do", async () => {
    const client = new OpenAI({ baseURL: `${modelUrl}/v1`, apiKey: "scripted" });
    for (const [asked, next] of [sent.slice(0, 2), sent.slice(1, 3)]) {
      const { role, content, tool_calls } = (await client.chat.completions.stream(asked).finalChatCompletion()).choices[0].message;
      assert.deepEqual(next.messages[asked.messages.length], { role, content, ...(tool_calls && { tool_calls }) });
    }
  });
}
