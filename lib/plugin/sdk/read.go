package sdk

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/goccy/go-json/jsontext"

	"ockit/lib/jscompat"
	"ockit/lib/plugin/jsscan"
)

// Read makes the table of the openclaw package in dir. It reads the code and runs none of it.
func Read(dir string) (*Table, error) {
	var pkg struct {
		Name    string                    `json:"name"`
		Version string                    `json:"version"`
		Exports map[string]jsontext.Value `json:"exports"`
	}
	data, err := os.ReadFile(filepath.Join(dir, "package.json"))
	if err != nil {
		return nil, err
	}
	if jscompat.Parse(data, &pkg) != nil || pkg.Name != "openclaw" {
		return nil, fmt.Errorf("%s is not the openclaw package", dir)
	}
	t := Parse("")
	t.set("version", pkg.Version)
	if err := t.readModules(dir, pkg.Exports); err != nil {
		return nil, err
	}
	t.set("bundled", bundledIDs(dir)...)
	return t, t.readChunks(filepath.Join(dir, "dist"))
}

func (t *Table) readModules(dir string, exports map[string]jsontext.Value) error {
	var private []string
	for _, key := range slices.Sorted(maps.Keys(exports)) {
		specifier := path.Join("openclaw", key)
		var target struct {
			Types   string `json:"types"`
			Default string `json:"default"`
		}
		if !strings.HasPrefix(key, "./plugin-sdk") || jscompat.Parse(exports[key], &target) != nil {
			t.set(specifier, "*")
			continue
		}
		source, err := os.ReadFile(filepath.Join(dir, target.Default))
		if err != nil {
			return err
		}
		t.set(specifier, exportedNames(jsscan.Scan(string(source)))...)
		if target.Types == "" {
			private = append(private, specifier)
		}
	}
	t.set("private", private...)
	return nil
}

func bundledIDs(dir string) (ids []string) {
	entries, _ := os.ReadDir(filepath.Join(dir, "dist", "extensions")) // a release may have none
	for _, entry := range entries {
		var manifest struct {
			ID string `json:"id"`
		}
		data, err := os.ReadFile(filepath.Join(dir, "dist", "extensions", entry.Name(), "openclaw.plugin.json"))
		if err == nil && jscompat.Parse(data, &manifest) == nil {
			ids = append(ids, manifest.ID)
		}
	}
	return ids
}

func exportedNames(file jsscan.File) (names []string) {
	if file.ExportsAll || !file.Module {
		return []string{"*"}
	}
	for _, name := range file.Exports {
		names = append(names, name.Alias)
	}
	slices.Sort(names)
	return names
}

// A list is a row of the table that lies in some chunk of dist/.
type list struct {
	key    string
	marker string         // only that chunk has it
	block  *regexp.Regexp // its first group holds the items
	item   *regexp.Regexp
}

func lists() []list {
	hooks := func(key, marker, names string) list {
		return list{key, marker, regexp.MustCompile(`const (?:` + names + `) = [^\[;]*\[([^\]]*)\]`), regexp.MustCompile(`"(\w+)"`)}
	}
	return []list{
		hooks("hooks", "const isPluginHookName =", "PLUGIN_HOOK_NAMES|pluginHookNameSet"),
		hooks("hooks.conversation", "const isConversationHookName =", "CONVERSATION_HOOK_NAMES|conversationHookNameSet"),
		hooks("hooks.prompt", "const isPromptInjectionHookName =", "PROMPT_INJECTION_HOOK_NAMES|promptInjectionHookNameSet"),
		{
			"methods", "\nfunction buildPluginApi(",
			regexp.MustCompile(`(?s)((?:const noopEntries.*?)?\nfunction buildPluginApi\(.*?\n})`),
			regexp.MustCompile(`\n\t{1,2}(\w+): (?:async |\(|handlers\.)`),
		},
	}
}

// readChunks finds the hooks and methods.
func (t *Table) readChunks(dist string) error {
	entries, err := os.ReadDir(dist)
	if err != nil {
		return err
	}
	// There are thousands of chunks. Those with the names that past releases used come first.
	likely, rest := []string{}, []string{}
	for _, e := range entries {
		switch prefix, _, _ := strings.Cut(e.Name(), "-"); {
		case !strings.HasSuffix(e.Name(), "js") || e.IsDir():
		case slices.Contains([]string{"hooks", "setup", "api", "types"}, prefix):
			likely = append(likely, e.Name())
		default:
			rest = append(rest, e.Name())
		}
	}
	missing := lists()
	for _, name := range append(likely, rest...) {
		source, err := os.ReadFile(filepath.Join(dist, name))
		if err != nil {
			return err
		}
		if missing = slices.DeleteFunc(missing, func(l list) bool { return t.readList(l, source) }); len(missing) == 0 {
			return nil
		}
	}
	return fmt.Errorf("cannot find the %s in %s: its layout is not one that this ockit knows", missing[0].key, dist)
}

func (t *Table) readList(l list, source []byte) bool {
	if !bytes.Contains(source, []byte(l.marker)) {
		return false
	}
	var words []string
	if block := l.block.FindSubmatch(source); block != nil {
		for _, item := range l.item.FindAllSubmatch(block[1], -1) {
			words = append(words, string(item[1]))
		}
	}
	slices.Sort(words)
	t.set(l.key, words...)
	return len(words) > 0
}
