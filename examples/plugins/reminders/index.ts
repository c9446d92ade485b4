// An OpenClaw plugin: a tool that stores reminders, and a slash command and a gateway method that list them.
import { definePluginEntry } from "openclaw/plugin-sdk/plugin-entry";

interface Reminder {
  text: string;
}

export default definePluginEntry({
  id: "reminders",
  name: "Reminders",
  description: "Keeps short reminders.",
  register(api) {
    const store = api.runtime.state.openKeyedStore<Reminder>({ namespace: "reminders", maxEntries: Number(api.pluginConfig?.keep) });
    const list = async () => (await store.entries()).map((entry) => entry.value.text);

    api.registerTool({
      name: "remind",
      label: "Remind",
      description: "Store a reminder for the user.",
      parameters: { type: "object", required: ["text"], properties: { text: { type: "string" } } },
      async execute(toolCallId, params) {
        const { text } = params as Reminder;
        await store.register(toolCallId, { text });
        return { content: [{ type: "text", text: "Stored." }], details: { text } };
      },
    });

    api.registerCommand({
      name: "reminders",
      description: "List the reminders.",
      agentPromptGuidance: ["The user can list reminders with /reminders."],
      handler: async () => ({ text: (await list()).join("\n") || "There are none." }),
    });

    api.registerGatewayMethod("reminders.list", async ({ respond }) => respond(true, { reminders: await list() }), { scope: "operator.read" });
  },
});
