// Package schema checks a plugin's configuration against its configSchema. A schema can make that take
// any length of time, so one that is not trusted belongs in a sandbox.
package schema

import (
	"bytes"
	"cmp"
	"encoding/json" // the validator makes its json.Number
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
)

// A Schema is a compiled JSON Schema.
type Schema struct {
	root *jsonschema.Schema
	// Unchecked lists the patterns that Apply has met and Go cannot match, such as those that look ahead.
	Unchecked []string
}

const location = "plugin:///schema"

// Compile reads a schema. It is draft 2020-12 or draft 7, whatever it says, and may refer to nothing outside itself.
func Compile(text []byte) (*Schema, error) {
	doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	if object, ok := doc.(map[string]any); ok {
		delete(object, "$schema")
	}
	allowNulls(doc)
	s := &Schema{}
	var failures []error
	for _, draft := range []*jsonschema.Draft{jsonschema.Draft2020, jsonschema.Draft7} {
		c := jsonschema.NewCompiler()
		c.DefaultDraft(draft)
		c.UseLoader(jsonschema.SchemeURLLoader{})
		c.UseRegexpEngine(s.compilePattern)
		if err = c.AddResource(location, doc); err == nil {
			s.root, err = c.Compile(location)
		}
		if err == nil {
			return s, nil
		}
		failures = append(failures, err)
	}
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](failures[0]); ok {
		return nil, errors.New(strings.Join(faults(invalid.Err), ", "))
	}
	return nil, errors.New(strings.ReplaceAll(failures[0].Error(), location, ""))
}

// allowNulls rewrites OpenAPI's "nullable", which OpenClaw knows, as a second type.
func allowNulls(node any) {
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			allowNulls(item)
		}
	case map[string]any:
		if name, ok := node["type"].(string); ok && node["nullable"] == true && name != "null" {
			node["type"] = []any{name, "null"}
		}
		for _, field := range node {
			allowNulls(field)
		}
	}
}

// foreignPattern is valid in JavaScript, for all we know. It matches everything.
type foreignPattern struct {
	source string
	schema *Schema
}

func (p foreignPattern) String() string { return p.source }

func (p foreignPattern) MatchString(string) bool {
	p.schema.Unchecked = append(p.schema.Unchecked, p.source)
	return true
}

func (s *Schema) compilePattern(source string) (jsonschema.Regexp, error) {
	re, err := regexp.Compile(source)
	if err != nil && (strings.Contains(source, "(?") || strings.ContainsAny(source, `\{`) || strings.Contains(source, "[^]")) {
		return foreignPattern{source, s}, nil
	}
	return re, err
}

// Apply fills in the defaults of a configuration, which may be empty, and says what is wrong with it.
// No fault quotes a value, since that may be a secret.
func (s *Schema) Apply(config []byte) (filled []byte, wrong []string, err error) {
	var value any = map[string]any{}
	if len(config) > 0 {
		if value, err = jsonschema.UnmarshalJSON(bytes.NewReader(config)); err != nil {
			return nil, nil, err
		}
	}
	fill(s.root, value, 0)
	filled, err = json.Marshal(value)
	return filled, faults(s.root.Validate(value)), err
}

// maxDefaultDepth ends the defaults of a schema that refers to itself.
const maxDefaultDepth = 32

func fill(s *jsonschema.Schema, value any, depth int) {
	if s == nil || depth > maxDefaultDepth {
		return
	}
	for _, part := range append([]*jsonschema.Schema{s.Ref}, s.AllOf...) {
		fill(part, value, depth+1)
	}
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			fill(s.Items2020, item, depth+1)
		}
	case map[string]any:
		for key, property := range s.Properties {
			if _, given := value[key]; !given && property.Default != nil {
				value[key] = clone(*property.Default)
			}
			fill(property, value[key], depth+1)
		}
	}
}

// clone copies a default, which fill may go on to change.
func clone(value any) any {
	object, ok := value.(map[string]any)
	if !ok {
		return value
	}
	copied := make(map[string]any, len(object))
	for key, field := range object {
		copied[key] = clone(field)
	}
	return copied
}

// faults returns the innermost causes of a failed validation.
func faults(err error) (list []string) {
	e, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return nil
	}
	for _, cause := range e.Causes {
		list = append(list, faults(cause)...)
	}
	if len(e.Causes) == 0 {
		list = append(list, cmp.Or(strings.Join(e.InstanceLocation, "."), "<root>")+": "+explain(e.ErrorKind))
	}
	slices.Sort(list)
	return slices.Compact(list)
}

func explain(fault jsonschema.ErrorKind) string {
	switch fault := fault.(type) {
	case *kind.Required:
		return "must have required property '" + strings.Join(fault.Missing, "', '") + "'"
	case *kind.AdditionalProperties:
		return "must not have additional properties: " + strings.Join(slices.Sorted(slices.Values(fault.Properties)), ", ")
	case *kind.Type:
		return "must be " + strings.Join(fault.Want, " or ")
	case *kind.Enum:
		return fmt.Sprint("must be one of ", fault.Want)
	case *kind.Pattern:
		return "must match " + fault.Want
	}
	return "must satisfy " + cmp.Or(strings.Join(fault.KeywordPath(), "."), "its schema")
}
