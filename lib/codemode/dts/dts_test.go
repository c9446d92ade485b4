package dts_test

import (
	"fmt"
	"strings"
	"testing"

	"ockit/lib/codemode/dts"
)

func TestType(t *testing.T) {
	for schema, want := range map[string]string{
		`{}`:                                   "unknown",
		`true`:                                 "unknown",
		`false`:                                "never",
		`{"type":["integer","number","null"]}`: "number | null",
		`{"type":"string","nullable":true}`:    "string | null",
		`{"type":"string","enum":["a","b"]}`:   `"a" | "b"`,
		`{"const":1}`:                          "1",
		`{"type":"array"}`:                     "Array<unknown>",
		`{"type":"array","prefixItems":[{"type":"string"},{"type":"number"}]}`:                    "[string, number]",
		`{"type":"object","additionalProperties":{"type":"boolean"}}`:                             "Record<string, boolean>",
		`{"properties":{"a-b":{"type":"string"},"c":{"default":1}},"required":["c","a-b","d"]}`:   `{ "a-b": string; c?: unknown; d: unknown }`,
		`{"anyOf":[{"type":"string"},{"type":"array","items":{"type":"string"}}]}`:                "string | Array<string>",
		`{"allOf":[{"properties":{"a":false}},{"oneOf":[{"const":1},{"const":2}]}]}`:              "({ a?: never }) & (1 | 2)",
		`{"$ref":"#/$defs/a~1b","$defs":{"a/b":{"properties":{"next":{"$ref":"#/$defs/a~1b"}}}}}`: "{ next?: unknown }",
		`{"$ref":"other.json#/a"}`: "unknown",
	} {
		if got := dts.Type([]byte(schema)); got != want {
			t.Errorf("%s\n got %s\nwant %s", schema, got, want)
		}
	}
}

func TestReferencesCannotExplode(t *testing.T) {
	var defs []string
	for i := range 6 {
		next := fmt.Sprintf(`{"$ref":"#/d/%d"}`, i+1)
		defs = append(defs, fmt.Sprintf(`"%d":{"type":"array","prefixItems":[%s]}`, i, strings.Repeat(next+",", 49)+next))
	}
	if got := dts.Type([]byte(`{"$ref":"#/d/0","d":{` + strings.Join(defs, ",") + `}}`)); len(got) > 100_000 {
		t.Errorf("%d bytes", len(got))
	}
}

func TestFunction(t *testing.T) {
	got := dts.Function("find", "Finds **/*.go files.\n\n  Fast.",
		[]byte(`{"type":"object","properties":{"glob":{"type":"string","description":"What\nto find."},"max":{"type":"integer","default":5}},"required":["glob"]}`), "string")
	const want = `/**
 * Finds ** /*.go files.
 * Fast.
 * @param glob What to find.
 * @param max? Default: 5.
 */
function find(input: { glob: string; max?: number }): Promise<string>;
`
	if got != want {
		t.Errorf("got\n%s", got)
	}
}
