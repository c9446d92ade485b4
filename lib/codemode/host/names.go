package host

import (
	"slices"
	"strconv"
	"strings"

	"ockit/lib/codemode/dts"
	"ockit/lib/jscompat"
)

// The names below and the rules that avoid them are OpenClaw's, so that a cell finds a tool under the same name.
const (
	keywords = " break case catch class const continue debugger default delete do else enum export extends false finally" +
		" for function if import in instanceof new null return super switch this throw true try typeof var void while with"
	guestGlobals = " ALL_TOOLS API Array Boolean Date Error JSON MCP Map Math Number Object Promise Set String agents catalog" +
		" clearTimeout globalThis json log namespaces nodes phase setTimeout skills text tools yield_control"
	// reservedMembers cannot name an MCP server or tool.
	reservedMembers = keywords + guestGlobals + " constructor prototype then "
	// reservedGlobals cannot name a command.
	reservedGlobals = keywords + guestGlobals + " await implements interface package private protected public static yield" +
		" AggregateError ArrayBuffer Atomics BigInt BigInt64Array BigUint64Array DataView EvalError FinalizationRegistry" +
		" Float32Array Float64Array Function Infinity Int16Array Int32Array Int8Array Intl NaN Proxy RangeError ReferenceError" +
		" Reflect RegExp SharedArrayBuffer Symbol SyntaxError TextDecoder TextEncoder TypeError URIError Uint16Array" +
		" Uint32Array Uint8Array Uint8ClampedArray WeakMap WeakRef WeakSet WebAssembly console decodeURI decodeURIComponent" +
		" encodeURI encodeURIComponent escape eval input isFinite isNaN parseFloat parseInt results undefined unescape "
)

// names hands out identifiers, each once.
type names map[string]bool

func (n names) claim(name, reserved string) bool {
	if n[name] || strings.Contains(reserved, " "+name+" ") {
		return false
	}
	n[name] = true
	return true
}

// global returns the identifier of a command: my-tool is my_tool, and text is text_75f1813b.
func (n names) global(name string) string {
	base := strings.Map(func(r rune) rune {
		if dts.IsIdentifier("_" + string(r)) {
			return r
		}
		return '_'
	}, name)
	if !dts.IsIdentifier(base) || strings.HasPrefix(base, "__openclaw") {
		base = "tool_" + base
	}
	id := base
	for digits := 8; !n.claim(id, reservedGlobals); digits += 2 {
		id = base + "_" + jscompat.Hash([]byte("openclaw:core:" + name))[:digits]
	}
	return id
}

// member returns the identifier of an MCP server or tool: read_file is readFile, and the next readFile2.
func (n names) member(name, fallback string) string {
	parts := strings.FieldsFunc(name, func(r rune) bool { return r == '_' || r == '$' || !dts.IsIdentifier("_"+string(r)) })
	for i, part := range parts {
		initial := strings.ToUpper(part[:1])
		if i == 0 {
			initial = strings.ToLower(initial)
		}
		parts[i] = initial + part[1:]
	}
	base := strings.TrimLeft(strings.Join(parts, ""), "0123456789")
	if base == "" {
		base = fallback
	}
	id := base
	for i := 2; !n.claim(id, reservedMembers); i++ {
		id = base + strconv.Itoa(i)
	}
	return id
}

// commandTools names the commands, and returns them in the order of those names.
func commandTools(commands []Command) []*tool {
	tools := make([]*tool, len(commands))
	for i, c := range commands {
		tools[i] = &tool{
			binding: binding{Name: c.Name, Label: c.Name, Source: "openclaw", Description: commandDescription, Input: "unknown"},
			command: c.Line,
		}
	}
	taken := names{}
	for _, exact := range []bool{true, false} { // a name that is an identifier already has the first claim on it
		for _, t := range tools {
			if dts.IsIdentifier(t.Name) == exact {
				t.CallableName = taken.global(t.Name)
			}
		}
	}
	slices.SortFunc(tools, func(a, b *tool) int { return strings.Compare(a.CallableName, b.CallableName) })
	return tools
}
