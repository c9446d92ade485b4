package guest

import (
	"fmt"
	"strings"
)

// withoutInlined makes the packages that OpenClaw's bundler has copied into a file as inert as those that
// it imports. They are most of a bundled plugin's bytes.
func withoutInlined(source string) string {
	const start, end = "//#region node_modules/", "\n//#endregion"
	var out strings.Builder
	for {
		before, rest, _ := strings.Cut(source, start)
		region, after, ok := strings.Cut(rest, end)
		if !ok {
			return out.String() + source
		}
		path, code, _ := strings.Cut(region, "\n")
		if at := strings.LastIndex(path, "node_modules/"); at >= 0 {
			path = path[at+len("node_modules/"):]
		}
		out.WriteString(before)
		for _, name := range declaredNames(code) {
			fmt.Fprintf(&out, "var %s = __inlined(%q, %[1]q);", name, packageName(path))
		}
		source = after
	}
}

// declaredNames returns the top-level names of code in which only the top level is not indented.
func declaredNames(code string) (names []string) {
	for line := range strings.Lines(code) {
		keyword, rest, _ := strings.Cut(strings.TrimPrefix(line, "async "), " ")
		switch keyword {
		case "var", "let", "const":
			rest, _, _ = strings.Cut(rest, "=")
		case "function", "function*", "class":
			rest = rest[:len(rest)-len(strings.TrimLeft(rest, wordBytes))]
		default:
			continue
		}
		for part := range strings.SplitSeq(rest, ",") {
			name := strings.Trim(part[strings.IndexByte(part, ':')+1:], "{}[]; \n") // "{ key: name }" too
			if name != "" && strings.Trim(name, wordBytes) == "" {
				names = append(names, name)
			}
		}
	}
	return names
}

// deferFunctions takes the top-level functions out of esbuild's output, which must have no template
// literals, and leaves stubs that compile them on their first call. Few of them ever get one.
func deferFunctions(code string) (rest string, bodies []string) {
	const end = "\n}\n"
	var out strings.Builder
	out.WriteString("var __bodies = [], __body = (i) => __bodies[i] ??= eval(__source(i));")
	for code != "" {
		line, _, _ := strings.Cut(code, "\n")
		keyword, head, _ := strings.Cut(line, "function ")
		name, _, _ := strings.Cut(head, "(")
		size := min(len(line)+1, len(code))
		if name != "" && (keyword == "" || keyword == "async ") && strings.HasSuffix(line, ") {") && strings.Contains(code, end) {
			size = strings.Index(code, end) + len(end)
			fmt.Fprintf(&out, "function %s() { return __body(%d).apply(this, arguments); }\n", name, len(bodies))
			bodies = append(bodies, "("+strings.Replace(code[:size], "function "+name, "function ", 1)+")")
		} else {
			out.WriteString(code[:size])
		}
		code = code[size:]
	}
	return out.String(), bodies
}
