package schema

import (
	"fmt"
	"testing"

	"ockit/lib/jsonrpc"
)

func TestCheck(t *testing.T) {
	const tree = `{"$defs":{"t":{"properties":{"kids":{"items":{"$ref":"#/$defs/t"}},"n":{"type":"number"}}}},"$ref":"#/$defs/t"}`
	for _, c := range []struct{ schema, good, bad, fault string }{
		{`{"required":["a"]}`, `{"a":null}`, `{"A":1}`, "a is required"},
		{`{"type":"integer"}`, `2.0`, `2.5`, `the object must be of type "integer"`},
		{`{"type":["string","null"]}`, `null`, `1`, `the object must be of type ["string","null"]`},
		{`{"type":"string","nullable":true}`, `null`, `1`, `the object must be of type "string"`},
		{`{"enum":[1,{"a":1,"b":2}]}`, `{"b":2,"a":1.0}`, `"1"`, `the object must be one of [1,{"a":1,"b":2}]`},
		{`{"minimum":0,"exclusiveMaximum":1}`, `"any text"`, `1`, "the object must be below 1"},
		{`{"minimum":0,"exclusiveMinimum":true}`, `1`, `-1`, "the object must be at least 0"},
		{`{"maxLength":2}`, `"😀记"`, `"abc"`, "the object must have a length of at most 2"},
		{`{"properties":{"a":true},"additionalProperties":false}`, `{"a":1}`, `{"b":1}`, "b is not allowed"},
		{`{"prefixItems":[true],"items":false}`, `[1]`, `[1,2]`, "[1] is not allowed"},
		{`{"items":[true],"additionalItems":false}`, `[1]`, `[1,2]`, "[1] is not allowed"},
		{`{"allOf":[{"minimum":1},{"maximum":2}]}`, `2`, `3`, "the object must be at most 2"},
		{`{"oneOf":[{"const":1},{"const":2}]}`, `2`, `3`, "the object fits none of its oneOf choices (the object must be 2)"},
		{tree, `{"kids":[{"kids":[{"n":1}]}]}`, `{"kids":[{},{"n":"x"}]}`, `kids[1].n must be of type "number"`},
		{`{"allOf":[{"$ref":"#"},{"$ref":"#"},{"$ref":"other.json"}],"required":["a"]}`, `{"a":1}`, `{}`, "a is required"},
	} {
		if err := Check(jsonrpc.Raw(c.schema), jsonrpc.Raw(c.good)); err != nil {
			t.Errorf("%s refuses %s: %v", c.schema, c.good, err)
		}
		if err := Check(jsonrpc.Raw(c.schema), jsonrpc.Raw(c.bad)); fmt.Sprint(err) != c.fault {
			t.Errorf("%s says of %s: %v", c.schema, c.bad, err)
		}
	}
}
