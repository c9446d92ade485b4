package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"ockit/lib/plugin/sdk"
)

const samplePlugin = `import { definePluginEntry, type OpenClawPluginApi } from "openclaw/plugin-sdk/plugin-entry";
import { readFileSync } from "node:fs";
import { join } from "node:path";

export default definePluginEntry({
  id: "sample",
  register(api: OpenClawPluginApi) {
    const read = (name: string): string => readFileSync(join(api.rootDir, name), "utf8");
    api.registerTool({ name: "read_note", parameters: { type: "object" }, execute: async () => read("note.md") });
    api.registerCommand({ name: "note", description: "Show the note", handler: () => ({ text: read("note.md") }) });
    api.on("session_start", () => api.logger.info("a session has started"));
  },
});
`

func inspectSuite(dir string) error {
	release := filepath.Join(os.Getenv("OPENCLAW_DIR"), "node_modules", "openclaw")
	sample := filepath.Join(dir, "sample")
	var enabled []string
	for _, id := range sdk.Embedded().Bundled() {
		enabled = append(enabled, fmt.Sprintf("%q: {enabled: true}", id))
	}
	for path, text := range map[string]string{
		sample + "/index.ts":             samplePlugin,
		sample + "/openclaw.plugin.json": `{"id": "sample", "configSchema": {"type": "object"}, "contracts": {"tools": ["read_note"]}}`,
		dir + "/sample.json":             fmt.Sprintf("{plugins: {load: {paths: [%q]}}}", sample),
		dir + "/bundled.json":            "{plugins: {entries: {" + strings.Join(enabled, ", ") + "}}}",
	} {
		if err := writeFile(path, text); err != nil {
			return err
		}
	}
	inspection := func(work, path, id, config, want string) comparison {
		return comparison{
			work,
			command{argv: []string{"oc-inspect", "--mode", "tool-discovery", "--json", path}, want: want},
			command{
				argv: node("openclaw/openclaw.mjs", "plugins", "inspect", id, "--runtime", "--json"),
				env:  []string{"OPENCLAW_CONFIG_PATH=" + filepath.Join(dir, config)}, want: want,
			},
		}
	}
	return compare("`openclaw plugins inspect --runtime`",
		inspection("one small TypeScript plugin", sample, "sample", "sample.json", "session_start"),
		inspection("one large bundled plugin, `memory-wiki`", release+"/dist/extensions/memory-wiki", "memory-wiki", "bundled.json", "wiki.obsidian.daily"),
		inspection(fmt.Sprintf("all %d bundled plugins", len(enabled)), release, "--all", "bundled.json", "workboard.cards.create"),
	)
}
