// Package sdk knows what a release of OpenClaw offers to plugins: subpaths and their exports, api methods and hooks.
package sdk

import (
	_ "embed"
	"maps"
	"slices"
	"strings"
	"sync"
)

//go:generate sh -c "go run ockit/scripts/sdk-table \"$OPENCLAW_DIR/node_modules/openclaw\" >table.txt"
//go:embed table.txt
var embedded string

// Prefix starts the specifier of every subpath.
const Prefix = "openclaw/plugin-sdk/"

// A Table describes one release. Its text is a line for each fact: a key, a colon, and words.
type Table struct{ rows map[string]string }

// Embedded returns the table of the release that ockit is built for.
var Embedded = sync.OnceValue(func() *Table { return Parse(embedded) })

// Parse reads what String wrote.
func Parse(text string) *Table {
	t := &Table{make(map[string]string, 512)}
	for line := range strings.Lines(text) {
		key, words, _ := strings.Cut(strings.TrimSpace(line), ":")
		t.rows[key] = words + " "
	}
	return t
}

func (t *Table) String() string {
	var b strings.Builder
	for _, key := range slices.Sorted(maps.Keys(t.rows)) {
		b.WriteString(key + ":" + strings.TrimRight(t.rows[key], " ") + "\n")
	}
	return b.String()
}

func (t *Table) set(key string, words ...string) { t.rows[key] = " " + strings.Join(words, " ") + " " }

func (t *Table) has(key, word string) bool {
	return !strings.Contains(word, " ") && strings.Contains(t.rows[key], " "+word+" ")
}

// Version returns the release, such as "2026.9.6".
func (t *Table) Version() string { return strings.TrimSpace(t.rows["version"]) }

// Methods returns the names of the flat methods of api.
func (t *Table) Methods() []string { return strings.Fields(t.rows["methods"]) }

// IsMethod reports whether api has a flat method of that name.
func (t *Table) IsMethod(name string) bool { return t.has("methods", name) }

// Hooks returns the names of the typed hooks.
func (t *Table) Hooks() []string { return strings.Fields(t.rows["hooks"]) }

// IsHook reports whether name is a typed hook.
func (t *Table) IsHook(name string) bool { return t.has("hooks", name) }

// ReadsConversation reports whether a hook needs allowConversationAccess.
func (t *Table) ReadsConversation(hook string) bool { return t.has("hooks.conversation", hook) }

// InjectsPrompt reports whether allowPromptInjection can refuse a hook.
func (t *Table) InjectsPrompt(hook string) bool { return t.has("hooks.prompt", hook) }

// Bundled returns the ids of the plugins that come with the release.
func (t *Table) Bundled() []string { return strings.Fields(t.rows["bundled"]) }

// IsModule reports whether the openclaw package exports a specifier.
func (t *Table) IsModule(specifier string) bool { return t.rows[specifier] != "" }

// IsPrivate reports whether a module is exported without types, for OpenClaw's own plugins.
func (t *Table) IsPrivate(specifier string) bool { return t.has("private", specifier) }

// Exports reports whether a module may export name. One whose exports are not all known may export any.
func (t *Table) Exports(specifier, name string) bool {
	return t.has(specifier, name) || t.has(specifier, "*")
}

// ExportNames returns the exports of a module, or nil if they are not all known.
func (t *Table) ExportNames(specifier string) []string {
	if t.has(specifier, "*") {
		return nil
	}
	return strings.Fields(t.rows[specifier])
}

// Exporter returns a public subpath that exports name, or "". Of several it takes the one with the fewest exports.
func (t *Table) Exporter(name string) (best string) {
	for _, key := range slices.Sorted(maps.Keys(t.rows)) {
		if strings.HasPrefix(key, Prefix) && t.has(key, name) && !t.IsPrivate(key) && (best == "" || len(t.rows[key]) < len(t.rows[best])) {
			best = key
		}
	}
	return best
}
