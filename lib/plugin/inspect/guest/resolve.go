package guest

import (
	"cmp"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"ockit/lib/plugin"
	"ockit/lib/plugin/finding"
	"ockit/lib/plugin/sdk"
	"ockit/lib/safefs"
)

var nodeBuiltins = []string{
	"assert", "async_hooks", "buffer", "child_process", "cluster", "console", "constants", "crypto", "dgram",
	"diagnostics_channel", "dns", "domain", "events", "fs", "http", "http2", "https", "inspector", "module", "net", "os",
	"path", "perf_hooks", "process", "punycode", "querystring", "readline", "repl", "stream", "string_decoder", "sys",
	"timers", "tls", "trace_events", "tty", "url", "util", "v8", "vm", "wasi", "worker_threads", "zlib",
}

// A target is what an import leads to: a module of the package, or else a name to stand in for.
type target struct {
	module *module
	name   string // "node:fs", "openclaw/plugin-sdk/core", "zod"
	fault  *finding.Finding
	thrown string // what the import throws in OpenClaw, if it surely does
}

// resolve follows an import that is written at site.
func (c *child) resolve(specifier string, site finding.Site) target {
	if file, err := url.Parse(specifier); err == nil && file.Scheme == "file" {
		specifier = file.Path
	}
	if rest, ok := strings.CutPrefix(specifier, "@openclaw/plugin-sdk"); ok {
		specifier = "openclaw/plugin-sdk" + rest
	}
	specifier = cmp.Or(c.alias(specifier, site.File), specifier)
	var t target
	switch name := packageName(specifier); {
	case name == "." || name == ".." || name == "":
		t = c.resolveFile(specifier, site)
	case strings.HasPrefix(name, "node:") || slices.Contains(nodeBuiltins, name):
		return target{name: "node:" + strings.TrimPrefix(specifier, "node:")}
	case name == "openclaw":
		t = c.resolveSDK(specifier, site)
	default:
		t = c.resolvePackage(specifier, name, site)
	}
	if t.module == nil && strings.Contains(specifier, "dist/extensions/") {
		t.fault = finding.ExtensionImport.At(site, "%s is a private file of another plugin", specifier)
	}
	return t
}

// alias returns what the package.json above a file makes of one of its imports, if anything.
func (c *child) alias(specifier, from string) string {
	if name := packageName(specifier); c.job.Bundled || name == "" || name[0] == '.' {
		return ""
	}
	condition := "require"
	if m := c.modules[from]; m != nil && m.Module {
		condition = "import"
	}
	return c.scopeOf(filepath.Dir(from)).alias(specifier, condition)
}

func packageName(specifier string) string {
	name, rest, _ := strings.Cut(specifier, "/")
	if strings.HasPrefix(name, "@") {
		rest, _, _ = strings.Cut(rest, "/")
		return name + "/" + rest
	}
	return name
}

func (c *child) resolveFile(specifier string, site finding.Site) target {
	path := specifier
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(site.File), path)
	}
	t := target{name: specifier}
	if ext := filepath.Ext(path); ext == ".node" || ext == ".wasm" || strings.HasPrefix(path, c.job.Root+"/node_modules/") {
		return t
	}
	var refusal string
	switch t.module, refusal = c.find(path); refusal {
	case Outside:
		how := "lies outside the package"
		if safefs.Within(c.job.Root, path) {
			how = "is a link that leads out of the package"
		}
		t.fault = finding.ImportEscape.At(site, "%s %s, and was not read", specifier, how)
	case TooLarge:
		t.fault = finding.Unknowable.At(site, "%s is over the limit of %d MiB, and was not read", specifier, MaxFileBytes>>20)
	case Missing:
		t.fault = finding.MissingModule.At(site, "%s is not in the package", specifier)
		t.thrown = fmt.Sprintf("Error [ERR_MODULE_NOT_FOUND]: Cannot find module '%s'", path)
	}
	return t
}

// find opens the module that the path of an import means.
func (c *child) find(path string) (m *module, refusal string) {
	if m, refusal = c.open(candidates(path)...); refusal != Missing {
		return m, refusal
	}
	if query := strings.LastIndexAny(path, "?#"); query > strings.LastIndexByte(path, '/') { // an import is a URL
		return c.find(path[:query])
	}
	if s := c.scopeOf(path); s.dir == path && s.field("main") != "" {
		return c.open(candidates(filepath.Join(path, s.field("main")))...)
	}
	return nil, Missing
}

// candidates lists the files that a path may mean. TypeScript writes "x.js" for x.ts.
func candidates(path string) []string {
	list, ext := []string{path}, filepath.Ext(path)
	if ext == ".js" || ext == ".mjs" || ext == ".cjs" {
		typed := strings.TrimSuffix(path, "js") + "ts"
		list = append(list, typed, typed+"x")
	}
	for _, base := range []string{path, path + "/index"} {
		for _, ext := range []string{".js", ".ts", ".mjs", ".cjs", ".mts", ".cts", ".tsx", ".json"} {
			list = append(list, base+ext)
		}
	}
	return list
}

func (c *child) resolveSDK(specifier string, site finding.Site) target {
	t := target{name: specifier}
	if c.host.IsModule(strings.TrimSuffix(specifier, ".js")) {
		if t.name = strings.TrimSuffix(specifier, ".js"); c.host.IsPrivate(t.name) && !c.job.Official {
			t.fault = finding.PrivateSubpath.At(site, "%s is private to OpenClaw's own plugins", specifier)
		}
		return t
	}
	t.fault = finding.RemovedSubpath.At(site, "OpenClaw %s does not export %s", c.host.Version(), specifier)
	t.thrown = c.blameSDK(specifier, fmt.Sprintf(`Error [ERR_PACKAGE_PATH_NOT_EXPORTED]: Package subpath '.%s' is not defined by "exports"`, strings.TrimPrefix(specifier, "openclaw")))
	return t
}

// blameSDK words an error as OpenClaw does if a subpath caused it.
func (c *child) blameSDK(specifier, cause string) string {
	if !strings.HasPrefix(specifier, sdk.Prefix) {
		return cause
	}
	return fmt.Sprintf("Plugin %s cannot import %s (built with OpenClaw %s; running core %s); run `openclaw plugins update %[1]s` (%[5]s)",
		c.job.ID, specifier, cmp.Or(c.job.BuiltWith, "unknown"), c.host.Version(), cause)
}

func (c *child) resolvePackage(specifier, name string, site finding.Site) target {
	t := target{name: specifier}
	if c.job.Bundled || slices.Contains(c.job.Packages, name) || strings.HasPrefix(name, "#") || strings.Contains(name, ":") {
		return t
	}
	t.fault = finding.UndeclaredDependency.At(site, "package.json does not declare %s", name).Fixed(`add %q to "dependencies": an install brings no other`, name)
	if c.ask(Message{Installed: name}).Error != "" {
		t.thrown = fmt.Sprintf("Error [ERR_MODULE_NOT_FOUND]: Cannot find package '%s'", name)
	}
	return t
}

// failure returns what t does to a plugin that imports it at the top of a file, or nil.
func (t target) failure() *plugin.Failure {
	if t.thrown == "" {
		return nil
	}
	return &plugin.Failure{Finding: *t.fault, Error: t.thrown, Phase: "load"}
}
