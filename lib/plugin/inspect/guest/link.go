package guest

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"ockit/lib/plugin"
	"ockit/lib/plugin/finding"
	"ockit/lib/plugin/jsscan"
)

const noExport = "SyntaxError: The requested module '%s' does not provide an export named '%s'"

// A linker follows import statements, as Node does before it runs anything.
type linker struct {
	*child
	// Node finds every file before it looks at any export.
	unresolved, unexported *plugin.Failure
}

// link returns why the file at path cannot load, or nil.
func (c *child) link(path string) *plugin.Failure {
	m, refusal := c.open(path)
	if m == nil {
		return c.job.Lost(fmt.Errorf("%s is %s", filepath.Base(path), refusal))
	}
	l := linker{child: c}
	l.visit(m)
	return cmp.Or(l.unresolved, l.unexported)
}

func (l *linker) visit(m *module) {
	if m.linked {
		return
	}
	m.linked = true
	if m.transform(); m.syntax != nil {
		l.refuse(m.syntax)
		return
	}
	if m.isNative() && l.isCommonJS(m.path) {
		l.refuse(finding.SyntaxError.At(m.site(1), "SyntaxError: Cannot use import statement outside a module").Fixed(`name the file .mjs, or set "type": "module" in package.json`))
	}
	for _, imp := range m.Imports {
		if imp.Form != jsscan.Static || !m.keeps(imp) {
			continue
		}
		t := l.follow(m, imp)
		l.unresolved = cmp.Or(l.unresolved, t.failure())
		if missing := l.missingExports(m, imp, t); len(missing) > 0 && m.isNative() && l.unexported == nil {
			cause := fmt.Sprintf(noExport, imp.Specifier, missing[0].Name)
			l.unexported = &plugin.Failure{Finding: *l.missingExport(m, t, missing[0]), Error: l.blameSDK(t.name, cause), Phase: "load"}
		}
		if t.module == nil {
			continue
		}
		if m.isNative() {
			l.checkForm(m, imp, t.module)
		}
		l.visit(t.module)
		for _, name := range imp.Names {
			if m.isNative() && t.module.lacks(name.Name) {
				f := finding.SyntaxError.At(m.site(name.Line), noExport, imp.Specifier, name.Name).Fixed("export it, or correct the import")
				l.add(f)
				l.unexported = cmp.Or(l.unexported, &plugin.Failure{Finding: *f, Phase: "load"})
			}
		}
	}
}

// checkForm refuses the ways to import a file that CommonJS and TypeScript have, and an ES module has not.
func (l *linker) checkForm(m *module, imp jsscan.Import, imported *module) {
	site := m.site(imp.Line)
	folder := filepath.Join(filepath.Dir(m.path), imp.Specifier) + "/"
	if file, inside := strings.CutPrefix(imported.path, folder); inside && strings.HasPrefix(imp.Specifier, ".") {
		f := finding.MissingModule.At(site, "Error [ERR_UNSUPPORTED_DIR_IMPORT]: Directory import '%s' is not supported", imp.Specifier)
		l.refuse(f.Fixed("name the file: %s/%s", strings.TrimSuffix(imp.Specifier, "/"), file))
	}
	if imported.isJSON() && !imp.Attributes {
		f := finding.SyntaxError.At(site, `TypeError [ERR_IMPORT_ATTRIBUTE_MISSING]: Module "%s" needs an import attribute of "type: json"`, imp.Specifier)
		l.refuse(f.Fixed(`add with { type: "json" }`))
	}
}

func (l *linker) refuse(f *finding.Finding) {
	l.add(f)
	l.unresolved = cmp.Or(l.unresolved, &plugin.Failure{Finding: *f, Phase: "load"})
}

// follow resolves an import, and says where the names from a removed subpath are now.
func (c *child) follow(m *module, imp jsscan.Import) target {
	t := c.resolve(imp.Specifier, m.site(imp.Line))
	if t.fault == nil || t.fault.Code != finding.RemovedSubpath.Code || !m.keeps(imp) {
		return t
	}
	homes := map[string][]string{}
	for _, name := range imp.Names {
		if m.uses(name.Name) {
			home := c.host.Exporter(name.Name)
			homes[home] = append(homes[home], name.Name)
		}
	}
	var advice []string
	for _, home := range slices.Backward(slices.Sorted(maps.Keys(homes))) {
		if names := strings.Join(homes[home], ", "); home == "" {
			advice = append(advice, "no public subpath has "+names)
		} else {
			advice = append(advice, fmt.Sprintf("import { %s } from %q", names, home))
		}
	}
	t.fault.Fix = cmp.Or(strings.Join(advice, "; "), t.fault.Fix)
	return t
}

func (c *child) missingExports(m *module, imp jsscan.Import, t target) []jsscan.Name {
	if !c.host.IsModule(t.name) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(imp.Names), func(name jsscan.Name) bool {
		return c.host.Exports(t.name, name.Name) || !m.keeps(imp) || !m.uses(name.Name)
	})
}

func (c *child) missingExport(m *module, t target, name jsscan.Name) *finding.Finding {
	f := finding.MissingExport.At(m.site(name.Line), "%s does not export %s", t.name, name.Name)
	if home := c.host.Exporter(name.Name); home != "" {
		f.Fixed("import it from %q", home)
	}
	return f
}

// survey reports the faults of every file that the plugin may ever load, whether or not it has done so.
func (c *child) survey() {
	for _, path := range []string{c.job.Entry, c.job.SetupEntry} {
		if path == "" {
			continue
		}
		if m, _ := c.open(path); m != nil {
			c.surveyModule(m)
		}
	}
}

func (c *child) surveyModule(m *module) {
	if m.surveyed {
		return
	}
	m.surveyed = true
	c.surveyMethods(m)
	for _, imp := range m.Imports {
		t := c.follow(m, imp)
		for _, name := range c.missingExports(m, imp, t) {
			c.add(c.missingExport(m, t, name))
		}
		switch {
		case t.module != nil:
			c.surveyModule(t.module)
		case t.fault == nil || !m.keeps(imp):
		case imp.Form == jsscan.Static || t.fault.Code == finding.ImportEscape.Code || t.fault.Code == finding.ExtensionImport.Code:
			c.add(t.fault)
		case imp.Form == jsscan.Dynamic || strings.HasPrefix(t.name, "openclaw"):
			c.add(t.fault.As(finding.Warning)) // the plugin may catch it; for a require of a package, that is the rule
		}
	}
}

func (c *child) surveyMethods(m *module) {
	for _, use := range m.API {
		site := m.site(use.Line)
		if f := plugin.DeprecatedAlias(use.Name, site); f != nil && use.Called {
			c.add(f)
		}
		if !use.Called || plugin.Successor(use.Name) == "" || c.host.IsMethod(use.Name) {
			continue
		}
		f := plugin.RemovedMethod(use.Name, site)
		if slices.ContainsFunc(m.API, func(other jsscan.Member) bool { return other.Name == use.Name && !other.Called }) {
			f.As(finding.Warning) // the plugin tests for it first
		}
		c.add(f)
	}
}
