package plugin

import (
	"strconv"

	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/protocol"
)

// maxValueDepth is the deepest that a rule looks: a command's agentPromptGuidance[i].surfaces[j].
const maxValueDepth = 4

// Describe returns the Value of an argument that a running plugin has reported as JSON.
func Describe(plain jsonrpc.Raw) Value { return describe(plain, maxValueDepth) }

func describe(plain jsonrpc.Raw, depth int) Value {
	switch kind := plain.Kind(); {
	case kind == '"':
		return Value{Type: "string", Text: jsonrpc.Text(plain)}
	case kind == 't':
		return Value{Type: "boolean", Number: 1}
	case kind == 'f':
		return Value{Type: "boolean"}
	case kind == '0':
		number, _ := strconv.ParseFloat(string(plain), 64) // one out of range is infinite, as in JavaScript
		return Value{Type: "number", Number: number}
	case kind != '{' && kind != '[':
		return Value{}
	case jsonrpc.Get(plain, protocol.HandleKey) != nil:
		return Value{Type: "function"}
	case depth == 0:
		return Value{Type: "object", Open: true}
	case kind == '[':
		v := Value{Type: "array"}
		for item := range jsonrpc.Elements(plain) {
			v.Items = append(v.Items, describe(item, depth-1))
		}
		return v
	}
	v := Value{Type: "object", Fields: map[string]Value{}}
	for key, field := range jsonrpc.Members(plain) {
		v.Fields[key] = describe(field, depth-1)
	}
	return v
}
