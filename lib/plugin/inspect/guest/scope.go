package guest

import (
	"path/filepath"
	"strings"

	"ockit/lib/jsonrpc"
)

// A scope is a package.json, which decides how the files below it load and what they may import by name.
type scope struct {
	dir  string
	text jsonrpc.Raw
}

// scopeOf returns the nearest package.json of the package, from dir upwards. It has no text if there is none.
func (c *child) scopeOf(dir string) scope {
	s, known := c.scopes[dir]
	if known {
		return s
	}
	if m, _ := c.open(dir + "/package.json"); m != nil {
		s = scope{dir, jsonrpc.Raw(m.source)}
	} else if len(dir) > len(c.job.Root) {
		s = c.scopeOf(filepath.Dir(dir))
	}
	c.scopes[dir] = s
	return s
}

func (s scope) field(key string) string { return jsonrpc.Text(jsonrpc.Get(s.text, key)) }

// isCommonJS reports whether a file's name, or its scope, rules out ES module syntax.
func (c *child) isCommonJS(path string) bool {
	ext := filepath.Ext(path)
	return ext == ".cjs" || ext == ".js" && c.scopeOf(filepath.Dir(path)).field("type") == "commonjs"
}

// alias returns what "imports" makes of "#name", or "exports" of the package's own name: the path of a file,
// or another package. For any other specifier it returns "". condition is "import" or "require".
func (s scope) alias(specifier, condition string) string {
	table, key := jsonrpc.Get(s.text, "imports"), specifier
	if name := packageName(specifier); name == s.field("name") {
		table, key = jsonrpc.Get(s.text, "exports"), "."+strings.TrimPrefix(specifier, name)
	}
	value, star := lookUp(table, key)
	if value == nil && key == "." { // the whole table may be that one entry
		value = table
	}
	target := strings.ReplaceAll(choose(value, condition), "*", star)
	if strings.HasPrefix(target, "./") {
		return filepath.Join(s.dir, target)
	}
	return target
}

// lookUp returns the entry for key, or else that of the longest pattern that matches it, with what its "*" stands for.
func lookUp(table jsonrpc.Raw, key string) (value jsonrpc.Raw, star string) {
	longest := 0
	for pattern, entry := range jsonrpc.Members(table) {
		if pattern == key {
			return entry, ""
		}
		prefix, suffix, isPattern := strings.Cut(pattern, "*")
		rest, starts := strings.CutPrefix(key, prefix)
		middle, ends := strings.CutSuffix(rest, suffix)
		if isPattern && starts && ends && len(prefix) > longest {
			longest, value, star = len(prefix), entry, middle
		}
	}
	return value, star
}

// choose returns the first target that a list of choices, or an object of conditions, has for Node.
func choose(value jsonrpc.Raw, condition string) string {
	for choice := range jsonrpc.Elements(value) {
		if target := choose(choice, condition); target != "" {
			return target
		}
	}
	for name, choice := range jsonrpc.Members(value) {
		if name != condition && name != "node" && name != "default" {
			continue
		}
		if target := choose(choice, condition); target != "" {
			return target
		}
	}
	return jsonrpc.Text(value)
}
