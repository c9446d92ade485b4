package guest

import (
	"regexp"
	"sort"
	"strings"

	esbuild "github.com/evanw/esbuild/pkg/api"

	"ockit/lib/jscompat"
)

// withoutTypeImports blanks the statements that a TypeScript file has only for its editor. They cannot stand in a function.
func withoutTypeImports(source string) string {
	if !strings.Contains(source, "import type") && !strings.Contains(source, "export") {
		return source
	}
	text := []byte(source)
	for _, at := range regexp.MustCompile(`(?m)^(import type [\w$\s{},*]+ from ["'][^"'\n]*["']|export ?\{ ?\})`).FindAllIndex(text, -1) {
		inTemplate := strings.Count(source[:at[0]], "`")%2 == 1
		for i := at[0]; i < at[1] && !inTemplate; i++ {
			if text[i] != '\n' {
				text[i] = ' '
			}
		}
	}
	return string(text)
}

// transpile rewrites wrapped code as JavaScript that the engine knows, and keeps the way back in o.
func (o *origin) transpile(code string, typescript bool) (string, error) {
	loader := esbuild.LoaderJS
	if typescript {
		loader = esbuild.LoaderTS
	}
	out := esbuild.Transform(code, esbuild.TransformOptions{
		Loader:         loader,
		Supported:      map[string]bool{"using": false, "decorators": false},
		Sourcemap:      esbuild.SourceMapExternal,
		SourcesContent: esbuild.SourcesContentExclude,
	})
	if len(out.Errors) > 0 {
		var at position
		if l := out.Errors[0].Location; l != nil {
			at = position{l.Line, 1}.after(l.LineText[:min(l.Column, len(l.LineText))])
		}
		return "", o.syntaxError(at, out.Errors[0].Text)
	}
	var file struct {
		Mappings string `json:"mappings"`
	}
	err := jscompat.Parse(out.Map, &file)
	o.sourceMap = parseMappings(file.Mappings)
	return string(out.Code), err
}

// A sourceMap lists, in order, where each piece of generated code came from. Nil means that nothing was generated.
type sourceMap []mapping

type mapping struct{ generated, original position }

// resolve returns the original position of p, or the zero position for code that has none.
func (m sourceMap) resolve(p position) position {
	if m == nil {
		return p
	}
	i := sort.Search(len(m), func(i int) bool { return p.before(m[i].generated) })
	if i == 0 || m[i-1].generated.line != p.line {
		return position{}
	}
	return m[i-1].original
}

// parseMappings reads the field of that name in a source map of one file (ECMA-426).
func parseMappings(mappings string) sourceMap {
	m := sourceMap{}
	at := mapping{original: position{1, 1}}
	for line := range strings.SplitSeq(mappings, ";") {
		at.generated = position{at.generated.line + 1, 1}
		for segment := range strings.SplitSeq(line, ",") {
			if d := decodeVLQ(segment); len(d) >= 4 {
				at.generated.column += d[0]
				at.original = position{at.original.line + d[2], at.original.column + d[3]}
				m = append(m, at)
			}
		}
	}
	return m
}

// decodeVLQ reads numbers of five bits a digit, lowest first, whose lowest bit is the sign.
func decodeVLQ(segment string) (numbers []int) {
	const digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
	value, shift := 0, 0
	for i := range len(segment) {
		digit := strings.IndexByte(digits, segment[i])
		value |= digit & 31 << shift
		if shift += 5; digit&32 == 0 {
			numbers = append(numbers, value>>1*(1-value&1*2))
			value, shift = 0, 0
		}
	}
	return numbers
}
