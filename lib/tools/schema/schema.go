// Package schema checks a tool's arguments against its JSON Schema, where both lie, with nothing to compile.
// A full validator would add milliseconds to every start of the gateway and the node host.
//
// It knows the keywords for types, ranges, lengths, properties, items, choices and local references, in every
// draft. It passes what only another keyword, such as pattern or format, would refuse: that is left to the tool.
package schema

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
)

const (
	// maxDepth ends a schema that refers to itself in a circle.
	maxDepth = 64
	// maxBranches bounds the references and choices that are tried, which could otherwise multiply.
	maxBranches = 100_000
)

// Check returns the first fault of value, with its path. Both are valid JSON. No fault quotes a value.
func Check(schema, value jsonrpc.Raw) error {
	return (&checker{root: schema}).check(schema, value, "", 0)
}

type checker struct {
	root     jsonrpc.Raw
	branches int
}

func fault(path, format string, args ...any) error {
	return fmt.Errorf("%s %s", cmp.Or(strings.TrimPrefix(path, "."), "the object"), fmt.Sprintf(format, args...))
}

func (c *checker) check(schema, value jsonrpc.Raw, path string, depth int) error {
	if schema.Kind() == 'f' {
		return fault(path, "is not allowed")
	} else if depth > maxDepth {
		return nil
	}
	for keyword, rule := range jsonrpc.Members(schema) {
		var err error
		switch keyword {
		case "$ref", "allOf", "anyOf", "oneOf":
			err = c.branch(keyword, rule, value, path, depth+1)
		case "type":
			if !hasType(rule, value) && (value.Kind() != 'n' || jsonrpc.Get(schema, "nullable").Kind() != 't') {
				err = fault(path, "must be of type %s", rule)
			}
		default:
			if wanted := unmet(keyword, rule, value); wanted != "" {
				err = fault(path, "must %s %s", wanted, rule)
			}
		}
		if err != nil {
			return err
		}
	}
	if value.Kind() == '{' {
		return c.object(schema, value, path, depth+1)
	}
	return c.array(schema, value, path, depth+1)
}

// branch takes oneOf for anyOf, since a keyword that we pass may be all that tells its choices apart.
func (c *checker) branch(keyword string, rule, value jsonrpc.Raw, path string, depth int) (err error) {
	if c.branches++; c.branches > maxBranches {
		return nil
	} else if keyword == "$ref" {
		return c.check(c.resolve(jsonrpc.Text(rule)), value, path, depth)
	}
	for choice := range jsonrpc.Elements(rule) {
		if err = c.check(choice, value, path, depth); (err == nil) != (keyword == "allOf") {
			return err
		}
	}
	if err != nil {
		return fault(path, "fits none of its %s choices (%v)", keyword, err)
	}
	return nil
}

// resolve returns nil, which passes anything, for a reference that leaves the schema.
func (c *checker) resolve(ref string) jsonrpc.Raw {
	keys := strings.Split(ref, "/")
	if keys[0] != "#" {
		return nil
	}
	for i, key := range keys {
		keys[i] = strings.ReplaceAll(strings.ReplaceAll(key, "~1", "/"), "~0", "~")
	}
	return jsonrpc.Get(c.root, keys[1:]...)
}

func (c *checker) object(schema, value jsonrpc.Raw, path string, depth int) error {
	for name := range jsonrpc.Elements(jsonrpc.Get(schema, "required")) {
		if jsonrpc.Get(value, jsonrpc.Text(name)) == nil {
			return fault(path+"."+jsonrpc.Text(name), "is required")
		}
	}
	properties, others := jsonrpc.Get(schema, "properties"), jsonrpc.Get(schema, "additionalProperties")
	if jsonrpc.Get(schema, "patternProperties") != nil {
		others = nil
	}
	for name, member := range jsonrpc.Members(value) {
		rule := jsonrpc.Get(properties, name)
		if rule == nil {
			rule = others
		}
		if rule != nil {
			if err := c.check(rule, member, path+"."+name, depth); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *checker) array(schema, value jsonrpc.Raw, path string, depth int) error {
	if value.Kind() != '[' {
		return nil
	}
	first, rest := jsonrpc.Get(schema, "prefixItems"), jsonrpc.Get(schema, "items")
	if rest.Kind() == '[' {
		first, rest = rest, jsonrpc.Get(schema, "additionalItems")
	}
	rules, i := slices.Collect(jsonrpc.Elements(first)), 0
	for item := range jsonrpc.Elements(value) {
		rule := rest
		if i < len(rules) {
			rule = rules[i]
		}
		if rule != nil {
			if err := c.check(rule, item, path+"["+strconv.Itoa(i)+"]", depth); err != nil {
				return err
			}
		}
		i++
	}
	return nil
}

func hasType(rule, value jsonrpc.Raw) bool {
	if rule.Kind() == '[' {
		return slices.ContainsFunc(slices.Collect(jsonrpc.Elements(rule)), func(one jsonrpc.Raw) bool { return hasType(one, value) })
	}
	switch kind := value.Kind(); jsonrpc.Text(rule) {
	case "object":
		return kind == '{'
	case "array":
		return kind == '['
	case "string":
		return kind == '"'
	case "boolean":
		return kind == 't' || kind == 'f'
	case "null":
		return kind == 'n'
	case "number":
		return kind == '0'
	case "integer":
		return kind == '0' && number(value) == math.Trunc(number(value))
	}
	return true
}

// unmet says what a keyword that needs no other schema asks for, or "" if value meets it.
// A rule or value of another type gives NaN, with which every comparison is false.
func unmet(keyword string, rule, value jsonrpc.Raw) string {
	switch {
	case keyword == "const" && !equal(rule, value):
		return "be"
	case keyword == "enum" && !slices.ContainsFunc(slices.Collect(jsonrpc.Elements(rule)), func(v jsonrpc.Raw) bool { return equal(v, value) }):
		return "be one of"
	case keyword == "minimum" && number(value) < number(rule):
		return "be at least"
	case keyword == "maximum" && number(value) > number(rule):
		return "be at most"
	case keyword == "exclusiveMinimum" && number(value) <= number(rule):
		return "be above"
	case keyword == "exclusiveMaximum" && number(value) >= number(rule):
		return "be below"
	case keyword == "minLength" && characters(value) < number(rule), keyword == "minItems" && items(value) < number(rule):
		return "have a length of at least"
	case keyword == "maxLength" && characters(value) > number(rule), keyword == "maxItems" && items(value) > number(rule):
		return "have a length of at most"
	}
	return ""
}

func number(value jsonrpc.Raw) float64 {
	if value.Kind() != '0' {
		return math.NaN()
	}
	n, _ := strconv.ParseFloat(strings.TrimSpace(string(value)), 64) // one out of range is infinite
	return n
}

func characters(value jsonrpc.Raw) float64 {
	if value.Kind() != '"' {
		return math.NaN()
	}
	return float64(utf8.RuneCountInString(jsonrpc.Text(value)))
}

func items(value jsonrpc.Raw) (n float64) {
	if value.Kind() != '[' {
		return math.NaN()
	}
	for range jsonrpc.Elements(value) {
		n++
	}
	return n
}

func equal(a, b jsonrpc.Raw) bool {
	var x, y any
	return string(a) == string(b) || a.Kind() == b.Kind() && jscompat.Parse(a, &x) == nil && jscompat.Parse(b, &y) == nil && reflect.DeepEqual(x, y)
}
