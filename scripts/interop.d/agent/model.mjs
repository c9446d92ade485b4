// @ts-check
// One scripted model behind four APIs. Asked to "read the note", it calls our memory_get, and then repeats the result.
import { once } from "node:events";
import http from "node:http";
import { text as readText } from "node:stream/consumers";

export const modelUrl = "http://127.0.0.1:18700";
const noteArgs = { path: "memory/kettle.md" };

/** Every request for an answer, oldest first. @type {any[]} */
export const requests = [];

/** @typedef {{text?: string, tool?: string, namespace?: string}} Move */

/** @param {unknown} latest what has come since the model last spoke @param {{name: string, namespace?: string}[]} tools @returns {Move} */
function decide(latest, tools) {
  const said = JSON.stringify(latest);
  const note = said.match(/The kettle is \w+/);
  const tool = tools.find(({ name }) => name?.endsWith("memory_get"));
  if (note) return { text: `The note says: ${note[0]}.` };
  return tool && said.includes("read the note") ? { tool: tool.name, namespace: tool.namespace } : { text: "Nothing to read, 茶." };
}

/** @param {any[]} messages @param {(message: any) => boolean} isOwn */
const sinceOwn = (messages, isOwn) => messages.slice(messages.findLastIndex(isOwn) + 1);
const callId = () => `call_${requests.length}`;

/** @param {any} request @returns {Generator<import("openai").OpenAI.ChatCompletionChunk>} */
function* chatCompletion({ model, messages, tools = [] }) {
  const move = decide(sinceOwn(messages, (m) => m.role === "assistant"), tools.map((/** @type {any} */ t) => t.function));
  const head = /** @type {const} */ ({ id: "chatcmpl-1", object: "chat.completion.chunk", created: 1 });
  /** @type {import("openai").OpenAI.ChatCompletionChunk.Choice.Delta[]} */
  const deltas = [{ role: "assistant" }, ...[...(move.text ?? "Looking.")].map((content) => ({ content }))];
  if (move.tool) {
    deltas.push({ tool_calls: [{ index: 0, id: `call_${messages.length}`, type: "function", function: { name: move.tool, arguments: "" } }] });
    for (const piece of JSON.stringify(noteArgs)) deltas.push({ tool_calls: [{ index: 0, function: { arguments: piece } }] });
  }
  for (const delta of deltas) yield { ...head, model, choices: [{ index: 0, delta, finish_reason: null }] };
  yield { ...head, model, choices: [{ index: 0, delta: {}, finish_reason: move.tool ? "tool_calls" : "stop" }] };
  yield { ...head, model, choices: [], usage: { prompt_tokens: 100, completion_tokens: 7, total_tokens: 107 } };
}

/** @param {any} request */
function* anthropicMessage({ model, messages, tools = [] }) {
  const move = decide(sinceOwn(messages, (m) => m.role === "assistant"), tools);
  const usage = { input_tokens: 100, output_tokens: 7 };
  yield { type: "message_start", message: { id: `msg_${requests.length}`, type: "message", role: "assistant", model, content: [], usage } };
  const block = move.tool ? { type: "tool_use", id: callId(), name: move.tool, input: {} } : { type: "text", text: "" };
  const delta = move.tool ? { type: "input_json_delta", partial_json: JSON.stringify(noteArgs) } : { type: "text_delta", text: move.text };
  yield { type: "content_block_start", index: 0, content_block: block };
  yield { type: "content_block_delta", index: 0, delta };
  yield { type: "content_block_stop", index: 0 };
  yield { type: "message_delta", delta: { stop_reason: move.tool ? "tool_use" : "end_turn" }, usage };
  yield { type: "message_stop" };
}

/** @param {any} request */
function* response({ input, tools = [] }) {
  const flat = tools.flatMap((/** @type {any} */ t) => t.tools?.map((/** @type {any} */ inner) => ({ ...inner, namespace: t.name })) ?? t);
  const move = decide(sinceOwn(input, (item) => item.role === "assistant" || item.type === "function_call"), flat);
  const item = move.tool
    ? { type: "function_call", call_id: callId(), name: move.tool, namespace: move.namespace, arguments: JSON.stringify(noteArgs) }
    : { type: "message", role: "assistant", content: [{ type: "output_text", text: move.text }] };
  yield { type: "response.created", response: { id: "resp_1" } };
  yield { type: "response.output_item.done", item };
  yield { type: "response.completed", response: { id: "resp_1", usage: { input_tokens: 100, output_tokens: 7, total_tokens: 107 } } };
}

/** @param {any} request */
function* geminiContent({ contents, tools = [] }) {
  const move = decide(sinceOwn(contents, (c) => c.role === "model"), tools.flatMap((/** @type {any} */ t) => t.functionDeclarations ?? []));
  const part = move.tool ? { functionCall: { name: move.tool, args: noteArgs } } : { text: move.text };
  const usageMetadata = { promptTokenCount: 100, candidatesTokenCount: 7, totalTokenCount: 107 };
  yield { candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }], usageMetadata };
}

/** @type {Record<string, (request: any) => Iterable<any>>} by the end of the path */
const apis = { "/chat/completions": chatCompletion, "/messages": anthropicMessage, "/responses": response, ":streamGenerateContent": geminiContent };

export async function startModel() {
  const server = http.createServer(async (request, reply) => {
    const body = await readText(request);
    const { pathname } = new URL(request.url ?? "", modelUrl);
    const api = Object.entries(apis).find(([end]) => request.method === "POST" && pathname.endsWith(end))?.[1];
    if (!api) return reply.writeHead(404).end();
    requests.push(JSON.parse(body));
    reply.writeHead(200, { "content-type": "text/event-stream" });
    for (const event of api(requests.at(-1))) reply.write(`${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`);
    return reply.end(api === chatCompletion ? "data: [DONE]\n\n" : "");
  });
  await once(server.listen(Number(new URL(modelUrl).port), "127.0.0.1"), "listening");
}
