package schema

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestApply(t *testing.T) {
	for _, c := range []struct{ schema, config, filled, faults, unchecked string }{
		{schema: `{"properties": {"a": {"default": {}, "properties": {"b": {"default": 1.50}}}}}`, filled: `{"a":{"b":1.50}}`},
		{schema: `{"$ref": "#/$defs/x", "$defs": {"x": {"properties": {"a": {"default": 1}}}}}`, config: `{"a": 2}`, filled: `{"a":2}`},
		{schema: `{"properties": {"a": {"type": "string", "nullable": true}}}`, config: `{"a": null}`, filled: `{"a":null}`},
		{schema: `{"$schema": "https://example.com/mine", "items": [{"type": "string"}]}`, config: `[1]`, filled: `[1]`, faults: "0: must be string"},
		{schema: `{"additionalProperties": false, "required": ["a"]}`, config: `{"b": 1}`, filled: `{"b":1}`, faults: "<root>: must have required property 'a'; <root>: must not have additional properties: b"},
		{schema: `{"pattern": "^(?!x)"}`, config: `"x"`, filled: `"x"`, unchecked: "^(?!x)"},
	} {
		s, err := Compile([]byte(c.schema))
		if err != nil {
			t.Fatalf("%s: %v", c.schema, err)
		}
		filled, faults, err := s.Apply([]byte(c.config))
		if err != nil || string(filled) != c.filled || strings.Join(faults, "; ") != c.faults || strings.Join(s.Unchecked, "") != c.unchecked {
			t.Errorf("%s: got %s, %q, %q, %v", c.schema, filled, faults, s.Unchecked, err)
		}
	}
}

func TestCompileRefuses(t *testing.T) {
	file := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(file, []byte("{}"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, schema := range []string{`{"required": true}`, `{"$ref": "#/nowhere"}`, `{"pattern": "("}`, `{"$ref": "file://` + file + `"}`} {
		if _, err := Compile([]byte(schema)); err == nil {
			t.Errorf("%s compiles", schema)
		}
	}
}
