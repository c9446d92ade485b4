// An OpenClaw plugin that makes three coding CLIs into backends, for models such as "claude/sonnet".
import { definePluginEntry } from "openclaw/plugin-sdk/plugin-entry";

const claude = ["-p", "--output-format", "stream-json", "--include-partial-messages", "--verbose", "--allowedTools", "mcp__openclaw__*"];
const codex = ["--json", "--skip-git-repo-check"];
const gemini = ["--skip-trust", "--output-format", "stream-json", "--prompt", "{prompt}"];

export default definePluginEntry({
  id: "coding-clis",
  name: "Coding CLIs",
  description: "Claude Code, Codex and Gemini CLI as backends.",
  register(api) {
    api.registerCliBackend({
      id: "claude",
      bundleMcp: true,
      bundleMcpMode: "claude-config-file",
      ownsNativeCompaction: true,
      nativeToolMode: "selectable",
      toolAvailabilityEnforcement: "execution-args",
      config: {
        command: "claude",
        args: claude,
        resumeArgs: [...claude, "--resume", "{sessionId}"],
        sessionArgs: ["--session-id", "{sessionId}"],
        input: "stdin",
        output: "jsonl",
        modelArg: "--model",
        systemPromptFileArg: "--append-system-prompt-file",
        systemPromptWhen: "always",
        freshSessionRecovery: "invalidated-only",
      },
      resolveExecutionArgs({ baseArgs, toolAvailability, executionMode }) {
        const args = [...baseArgs];
        // Settings can add hooks and plugins, which would act outside the list.
        if (toolAvailability) args.push("--tools", toolAvailability.native.join(","), "--setting-sources", "");
        if (executionMode === "side-question") args.push("--no-session-persistence");
        return args;
      },
      prepareExecution: ({ contextTokenBudget }) => ({ env: { CLAUDE_CODE_AUTO_COMPACT_WINDOW: String(contextTokenBudget) } }),
    });

    api.registerCliBackend({
      id: "codex",
      bundleMcp: true,
      bundleMcpMode: "codex-config-overrides",
      ownsNativeCompaction: true,
      nativeToolMode: "always-on",
      config: {
        command: "codex",
        args: ["exec", ...codex],
        resumeArgs: ["exec", "resume", "{sessionId}", ...codex],
        sessionMode: "existing",
        sessionIdFields: ["thread_id"],
        input: "stdin",
        output: "jsonl",
        modelArg: "--model",
      },
    });

    // Gemini CLI reads system settings only from a path that root owns, so this gives it none of the gateway's tools.
    // As an ACP agent ("gemini --acp") it has them all.
    api.registerCliBackend({
      id: "gemini",
      ownsNativeCompaction: true,
      nativeToolMode: "always-on",
      config: {
        command: "gemini",
        args: gemini,
        resumeArgs: ["--resume", "{sessionId}", ...gemini],
        sessionMode: "existing",
        output: "jsonl",
        modelArg: "--model",
      },
    });
  },
});
