package guest

import (
	"path/filepath"
	"strconv"
	"strings"

	esbuild "github.com/evanw/esbuild/pkg/api"
	"github.com/go-sourcemap/sourcemap"

	"ockit/lib/jscompat"
	"ockit/lib/plugin"
	"ockit/lib/plugin/finding"
	"ockit/lib/plugin/jsscan"
)

// importMeta is the parameter of a module that holds its import.meta.
const importMeta = "__importMeta"

const wordBytes = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$"

// A module is a file of the package. It is transformed when its code is first needed.
type module struct {
	path, source string
	jsscan.File
	bundled bool // generated code, whose lines are of no use to anyone

	code      string
	bodies    []string // the functions that code has only stubs of
	syntax    *finding.Finding
	rawMap    []byte
	sourceMap *sourcemap.Consumer

	linked, surveyed bool
}

// open returns the first of paths that is a file, or why there is none.
func (c *child) open(paths ...string) (m *module, refusal string) {
	if m = c.modules[paths[0]]; m != nil {
		return m, ""
	}
	answer := c.ask(Message{Read: paths})
	if answer.Error != "" {
		return nil, answer.Error
	}
	if m = c.modules[answer.Path]; m == nil {
		m = &module{path: answer.Path, source: strings.TrimPrefix(jscompat.Decode(answer.Data), "\ufeff")}
		if m.bundled = c.job.Bundled; m.bundled {
			m.source = strings.ReplaceAll(withoutInlined(m.source), "import.meta", importMeta)
		}
		if !m.isJSON() {
			m.File = jsscan.Scan(m.source)
		}
	}
	c.modules[paths[0]], c.modules[m.path] = m, m
	return m, ""
}

func (m *module) isJSON() bool { return filepath.Ext(m.path) == ".json" }

// isNative reports whether OpenClaw leaves m to Node's strict rules for ES modules. It makes CommonJS of TypeScript.
func (m *module) isNative() bool { return m.Module && !plugin.IsTypeScript(m.path) }

func (m *module) site(line int) finding.Site { return finding.Site{File: m.path, Line: line} }

// transform makes code, the body of a CommonJS module, or else syntax.
func (m *module) transform() {
	if m.code != "" || m.syntax != nil {
		return
	}
	opts := esbuild.TransformOptions{
		Loader: esbuild.LoaderJS, Format: esbuild.FormatCommonJS, LegalComments: esbuild.LegalCommentsNone,
		Supported: map[string]bool{"using": false, "decorators": false, "dynamic-import": false, "import-attributes": false, "hashbang": false},
		Define:    map[string]string{"import.meta": importMeta},
	}
	switch {
	case m.isJSON():
		opts.Loader = esbuild.LoaderJSON
	case m.isNative():
		for _, name := range []string{"require", "module"} { // esbuild's own code needs them
			opts.Define[name] = "globalThis." + name // which is undefined
		}
	case filepath.Ext(m.path) == ".tsx":
		opts.Loader = esbuild.LoaderTSX
	case plugin.IsTypeScript(m.path):
		opts.Loader, opts.TsconfigRaw = esbuild.LoaderTS, `{"compilerOptions":{"experimentalDecorators":true}}`
	}
	if m.bundled {
		opts.Supported["template-literal"], opts.Define = false, nil // esbuild is slow to set any definition up
	} else {
		opts.Sourcemap, opts.SourcesContent = esbuild.SourceMapExternal, esbuild.SourcesContentExclude
	}
	source := m.source
	if m.isNative() && !m.bundled {
		source += "\n;export {};" // or esbuild would let a file without exports use module.exports
	}
	out := esbuild.Transform(source, opts)
	if len(out.Errors) > 0 {
		m.syntax = m.syntaxError(out.Errors[0])
		return
	}
	m.code, m.rawMap = string(out.Code)+"\n", out.Map
	if strings.HasPrefix(m.code, "#!") {
		m.code = "//" + m.code[2:]
	}
	if m.bundled {
		m.code, m.bodies = deferFunctions(m.code)
	}
}

func (m *module) syntaxError(e esbuild.Message) *finding.Finding {
	site := m.site(0)
	if e.Location != nil {
		site.Line = e.Location.Line
	}
	if strings.HasPrefix(e.Text, "Top-level await") {
		return finding.SyntaxError.At(site, "SyntaxError: OpenClaw loads plugins synchronously, so top-level await fails").Fixed("move the await into a service or handler")
	}
	return finding.SyntaxError.At(site, "SyntaxError: %s", e.Text)
}

// keeps reports whether an import is left once TypeScript's types are gone.
func (m *module) keeps(imp jsscan.Import) bool {
	if !plugin.IsTypeScript(m.path) || imp.Form == jsscan.Entry {
		return true
	}
	m.transform()
	return strings.Contains(m.code, "require("+strconv.Quote(imp.Specifier)+")")
}

// uses reports whether an imported name is more than a type. Such a name has become import_x.name.
func (m *module) uses(name string) bool {
	if !plugin.IsTypeScript(m.path) {
		return true
	}
	for _, after := range strings.Split(m.code, "import_")[1:] {
		if rest, ok := strings.CutPrefix(strings.TrimLeft(after, wordBytes), "."+name); ok && strings.IndexAny(rest, wordBytes) != 0 {
			return true
		}
	}
	return false
}

// lacks reports whether m surely does not export name. esbuild lists each export as "name: () => value".
func (m *module) lacks(name string) bool {
	return m.isNative() && !m.ExportsAll && m.syntax == nil && strings.Trim(name, wordBytes) == "" && !strings.Contains(m.code, "\n  "+name+": () => ")
}

// locate returns the innermost place of a stack trace that lies in the plugin's own files.
func (c *child) locate(stack string) finding.Site {
	for frame := range strings.Lines(stack) {
		_, place, _ := strings.Cut(strings.TrimSuffix(strings.TrimSpace(frame), ")"), "/")
		place, column := cutNumber(place)
		place, line := cutNumber(place)
		if m := c.modules["/"+place]; m != nil && !m.bundled {
			return m.site(m.originalLine(line-1, column-1)) // the wrapper has the first line
		}
	}
	return c.job.site()
}

func cutNumber(s string) (rest string, n int) {
	at := max(strings.LastIndexByte(s, ':'), 0)
	n, _ = strconv.Atoi(strings.TrimPrefix(s[at:], ":")) // a native frame has none
	return s[:at], n
}

func (m *module) originalLine(line, column int) int {
	if m.sourceMap == nil {
		var err error
		if m.sourceMap, err = sourcemap.Parse("", m.rawMap); err != nil {
			return 0
		}
	}
	_, _, original, _, _ := m.sourceMap.Source(line, column)
	return original
}
