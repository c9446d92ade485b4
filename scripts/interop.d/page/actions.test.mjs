// @ts-check
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import { furnishedMachine, launch, look, newLink, open, rowOf } from "./harness.mjs";

/** Starts a model that reads a note and then answers, and returns its configuration. @param {import("node:test").TestContext} t */
async function startModel(t) {
  const call = { index: 0, id: "1", type: "function", function: { name: "memory_get", arguments: `{"path":"MEMORY.md"}` } };
  const choices = [{ delta: { tool_calls: [call] }, finish_reason: "tool_calls" }, { delta: { content: "Done." }, finish_reason: "stop" }];
  const server = createServer((_, response) => {
    response.writeHead(200, { "Content-Type": "text/event-stream" }).end(`data: ${JSON.stringify({ choices: [choices.shift()] })}\n\ndata: [DONE]\n\n`);
  });
  await once(server.listen(18800, "127.0.0.1"), "listening");
  t.after(() => server.close());
  const mock = { baseUrl: "http://127.0.0.1:18800/v1", api: "openai-completions", models: [{ id: "model" }] };
  return { models: { providers: { mock } }, agents: { defaults: { model: "mock/model" } } };
}

test("session actions appear where their descriptors say", async (t) => {
  const machine = furnishedMachine(["planner"], await startModel(t));
  await machine.serve(t);
  const browser = await launch(t);
  const page = await open(t, browser, await newLink(machine));
  await page.getByText("No session yet").waitFor();
  await machine.tool("memory_search", { query: "backup" });
  await machine.must("agent", "When is the backup?");

  /** @type {[string, string, string[]][]} */
  const places = [
    ["Sessions", "agent:main:main", ["Approve plan"]],
    ["Recent tool calls", "memory_get", ["Flag call", "Rate run"]],
    ["Recent tool calls", "memory_search", ["Flag call"]],
  ];
  for (const [card, text, labels] of places) {
    const buttons = rowOf(page, card, text).getByRole("button");
    await buttons.last().click();
    await page.getByText(`${labels.at(-1)}: {"sessionKey":"agent:main:main"}`).waitFor();
    assert.deepEqual(await buttons.allTextContents(), labels);
  }
  await look(page, "actions");

  await rowOf(page, "Plugins", "Planner").getByRole("button", { name: "Prune" }).click();
  const run = page.getByRole("button", { name: "Run", exact: true });
  await run.click();
  await page.getByRole("alert").getByText("does not match schema").waitFor();
  await look(page, "payload");
  await page.getByLabel("Payload").fill(`{"days": 3}`);
  await run.click();
  await page.getByText(`Prune: {"payload":{"days":3}}`).waitFor();

  const reader = await open(t, browser, await newLink(machine, "--scopes", "operator.read"));
  await rowOf(reader, "Plugins", "Planner").waitFor();
  await rowOf(reader, "Recent tool calls", "memory_get").waitFor();
  assert.equal(await reader.getByRole("main").getByRole("button").count(), 0);
});
