// Package dts turns JSON Schemas into TypeScript declarations, for a model to read.
// What TypeScript cannot say is left out, and what we cannot read is "unknown".
package dts

import (
	"slices"
	"strings"

	"ockit/lib/jsonrpc"
)

// Limits on one type. References can make a small schema endless.
const (
	maxDepth = 12
	maxNodes = 2000
)

// Function declares a function of one input, with a comment made of its description and those of its
// parameters. A parameter that has a default is optional.
func Function(name, description string, input jsonrpc.Raw, result string) string {
	doc := lines(description)
	mark := "?"
	for _, p := range properties(input) {
		if !p.optional {
			mark = ""
		}
		text := strings.Join(lines(jsonrpc.Text(jsonrpc.Get(p.schema, "description"))), " ")
		if value := jsonrpc.Get(p.schema, "default"); value != nil {
			text = strings.TrimSpace(text + " Default: " + string(jsonrpc.OneLine(value)) + ".")
		}
		if text != "" {
			doc = append(doc, "@param "+p.key()+" "+text)
		}
	}
	return comment(doc) + "function " + name + "(input" + mark + ": " + Type(input) + "): Promise<" + result + ">;\n"
}

// Type returns the type of the values that schema allows.
func Type(schema jsonrpc.Raw) string {
	w := walker{root: schema}
	return w.typeOf(schema, 0)
}

func lines(text string) (out []string) {
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" {
			out = append(out, line)
		}
	}
	return out
}

func comment(lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return "/**\n * " + strings.ReplaceAll(strings.Join(lines, "\n * "), "*/", "* /") + "\n */\n"
}

type property struct {
	name     string
	schema   jsonrpc.Raw
	optional bool
}

// properties returns those of an object's schema, in its order, and then any that it only requires.
func properties(schema jsonrpc.Raw) (all []property) {
	var required []string
	for name := range jsonrpc.Elements(jsonrpc.Get(schema, "required")) {
		required = append(required, jsonrpc.Text(name))
	}
	for name, p := range jsonrpc.Members(jsonrpc.Get(schema, "properties")) {
		all = append(all, property{name, p, !slices.Contains(required, name) || jsonrpc.Get(p, "default") != nil})
		required = slices.DeleteFunc(required, func(r string) bool { return r == name })
	}
	for _, name := range required {
		all = append(all, property{name: name})
	}
	return all
}

// key returns the property's name as a type writes it.
func (p property) key() string {
	key := p.name
	if !IsIdentifier(key) {
		key = string(jsonrpc.Quote(key))
	}
	if p.optional {
		key += "?"
	}
	return key
}

// IsIdentifier reports whether name is an ASCII identifier, or a reserved word.
func IsIdentifier(name string) bool {
	return name != "" && (name[0] < '0' || name[0] > '9') && !strings.ContainsFunc(name, func(r rune) bool {
		return r != '_' && r != '$' && (r < '0' || r > '9') && (r|0x20 < 'a' || r|0x20 > 'z')
	})
}

type walker struct {
	root  jsonrpc.Raw
	open  []string // the references that are being expanded
	nodes int
}

func (w *walker) typeOf(schema jsonrpc.Raw, depth int) string {
	if w.nodes++; string(schema) == "false" {
		return "never"
	}
	if depth > maxDepth || w.nodes > maxNodes {
		return "unknown"
	}
	parts := []string{w.own(schema, depth), w.reference(jsonrpc.Text(jsonrpc.Get(schema, "$ref")), depth)}
	for _, keyword := range []string{"anyOf", "oneOf"} {
		parts = append(parts, union(w.each(jsonrpc.Get(schema, keyword), depth)))
	}
	t := intersection(append(parts, w.each(jsonrpc.Get(schema, "allOf"), depth)...))
	if string(jsonrpc.Get(schema, "nullable")) == "true" {
		return union([]string{t, "null"})
	}
	return t
}

func (w *walker) each(schemas jsonrpc.Raw, depth int) (types []string) {
	for schema := range jsonrpc.Elements(schemas) {
		types = append(types, w.typeOf(schema, depth+1))
	}
	return types
}

// own returns the type that a schema gives without the schemas that it combines.
func (w *walker) own(schema jsonrpc.Raw, depth int) string {
	if value := jsonrpc.Get(schema, "const"); value != nil {
		return string(jsonrpc.OneLine(value))
	}
	var types []string
	for value := range jsonrpc.Elements(jsonrpc.Get(schema, "enum")) {
		types = append(types, string(jsonrpc.OneLine(value)))
	}
	if types != nil {
		return union(types)
	}
	names := jsonrpc.Get(schema, "type")
	switch {
	case names == nil && jsonrpc.Get(schema, "properties") != nil:
		return w.object(schema, depth)
	case names.Kind() == '"':
		return w.named(jsonrpc.Text(names), schema, depth)
	}
	for name := range jsonrpc.Elements(names) {
		types = append(types, w.named(jsonrpc.Text(name), schema, depth))
	}
	return union(types)
}

func (w *walker) named(name string, schema jsonrpc.Raw, depth int) string {
	switch name {
	case "string", "number", "boolean", "null":
		return name
	case "integer":
		return "number"
	case "object":
		return w.object(schema, depth)
	case "array":
		items := jsonrpc.Get(schema, "items")
		if tuple := append(w.each(jsonrpc.Get(schema, "prefixItems"), depth), w.each(items, depth)...); tuple != nil {
			return "[" + strings.Join(tuple, ", ") + "]"
		}
		return "Array<" + w.typeOf(items, depth+1) + ">"
	}
	return "unknown"
}

func (w *walker) object(schema jsonrpc.Raw, depth int) string {
	var fields []string
	for _, p := range properties(schema) {
		fields = append(fields, p.key()+": "+w.typeOf(p.schema, depth+1))
	}
	extra := jsonrpc.Get(schema, "additionalProperties")
	if fields == nil {
		return "Record<string, " + w.typeOf(extra, depth+1) + ">"
	}
	if extra != nil && string(extra) != "false" {
		fields = append(fields, "[key: string]: unknown")
	}
	return "{ " + strings.Join(fields, "; ") + " }"
}

// reference expands a pointer into the root schema, unless it is inside its own expansion.
func (w *walker) reference(ref string, depth int) string {
	pointer, local := strings.CutPrefix(ref, "#/")
	if !local || slices.Contains(w.open, ref) {
		return "unknown"
	}
	target := w.root
	for key := range strings.SplitSeq(pointer, "/") {
		target = jsonrpc.Get(target, strings.ReplaceAll(strings.ReplaceAll(key, "~1", "/"), "~0", "~"))
	}
	w.open = append(w.open, ref)
	defer func() { w.open = w.open[:len(w.open)-1] }()
	return w.typeOf(target, depth+1)
}

func union(types []string) string {
	if types == nil || slices.Contains(types, "unknown") {
		return "unknown"
	}
	return strings.Join(slices.Compact(types), " | ")
}

func intersection(types []string) string {
	switch types = slices.DeleteFunc(types, func(t string) bool { return t == "unknown" }); len(types) {
	case 0:
		return "unknown"
	case 1:
		return types[0]
	}
	return "(" + strings.Join(types, ") & (") + ")"
}
