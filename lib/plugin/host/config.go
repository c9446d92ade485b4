package host

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"ockit/lib/jsonrpc"
	"ockit/lib/plugin"
	"ockit/lib/tools/schema"
)

// configure fills in the defaults of a plugin's own configuration, and checks it.
func configure(m *plugin.Manifest, given jsonrpc.Raw) (jsonrpc.Raw, error) {
	if given == nil {
		given = jsonrpc.Raw("{}")
	}
	rules := jsonrpc.Encode(m.ConfigSchema)
	w := walker{root: rules}
	filled := w.walk(rules, given, "", 0)
	if err := cmp.Or(schema.Check(rules, filled), w.fault); err != nil {
		return nil, fmt.Errorf("invalid config: %w", err)
	}
	return filled, nil
}

// maxSchemaDepth ends the defaults of a schema that refers to itself.
const maxSchemaDepth = 32

// A walker does the part of JSON Schema that package schema leaves out: defaults and patterns.
type walker struct {
	root  jsonrpc.Raw
	fault error
}

// walk returns value with its defaults.
func (w *walker) walk(rules, value jsonrpc.Raw, path string, depth int) jsonrpc.Raw {
	if rules == nil || depth > maxSchemaDepth {
		return value
	}
	if pointer, local := strings.CutPrefix(jsonrpc.Text(jsonrpc.Get(rules, "$ref")), "#/"); local {
		value = w.walk(jsonrpc.Get(w.root, strings.Split(pointer, "/")...), value, path, depth+1)
	}
	for part := range jsonrpc.Elements(jsonrpc.Get(rules, "allOf")) {
		value = w.walk(part, value, path, depth+1)
	}
	switch value.Kind() {
	case '"':
		w.match(jsonrpc.Get(rules, "pattern"), jsonrpc.Text(value), path)
	case '[':
		items := []jsonrpc.Raw{}
		for item := range jsonrpc.Elements(value) {
			items = append(items, w.walk(jsonrpc.Get(rules, "items"), item, fmt.Sprintf("%s[%d]", path, len(items)), depth+1))
		}
		return jsonrpc.Encode(items)
	case '{':
		for key, property := range jsonrpc.Members(jsonrpc.Get(rules, "properties")) {
			field := jsonrpc.Get(value, key)
			if field == nil {
				field = jsonrpc.Get(property, "default")
			}
			if field != nil {
				value = jsonrpc.Set(value, w.walk(property, field, path+"."+key, depth+1), key)
			}
		}
	}
	return value
}

// match passes over a pattern that only JavaScript knows, such as one that looks ahead.
func (w *walker) match(pattern jsonrpc.Raw, text, path string) {
	if pattern == nil || w.fault != nil {
		return
	}
	if matches, err := regexp.MatchString(jsonrpc.Text(pattern), text); err == nil && !matches {
		w.fault = fmt.Errorf("%s must match %s", strings.TrimPrefix(path, "."), pattern)
	}
}
