package guest

import (
	"embed"
	"errors"
	"fmt"
	"path"
	"strconv"

	"ockit/lib/jscompat"
	"ockit/lib/plugin"
	"ockit/lib/plugin/finding"
	"ockit/lib/plugin/jsscan"
	"ockit/lib/quickjs"
)

//go:embed js
var scripts embed.FS

// bootstrap loads the embedded scripts, which are CommonJS, each when it is first required.
const bootstrap = `(host) => {
	const cache = new Map([["host.js", { exports: host }]]);
	const require = (path) => {
		const name = path.split("/").pop();
		if (!cache.has(name)) host.script(name)(require, cache.set(name, {}).get(name));
		return cache.get(name).exports;
	};
	return require("main.js");
}`

// boot starts the engine, and leaves an image of it for each job to start from.
func (c *child) boot() (err error) {
	if c.vm, err = quickjs.New(MaxHeapBytes); err != nil {
		return err
	}
	host, err := c.natives()
	if err != nil {
		return err
	}
	load, err := c.function(bootstrap, "bootstrap")
	if err != nil {
		return err
	}
	main, err := c.vm.Call(load, host)
	if err != nil {
		return c.explain(err)
	}
	if c.start, err = c.vm.Get(main, "start"); err != nil {
		return err
	}
	c.finish, err = c.vm.Get(main, "finish")
	c.fresh = c.vm.Snapshot()
	return err
}

func (c *child) function(source, file string) (quickjs.Value, error) {
	script, err := c.vm.Compile(source, file)
	if err != nil {
		return script, err
	}
	return c.vm.Run(script)
}

func (c *child) explain(err error) error {
	if e, ok := errors.AsType[*quickjs.Exception](err); ok {
		thrown := c.vm.Describe(e.Value)
		return fmt.Errorf("%s: %s", thrown.Name, thrown.Message)
	}
	return err
}

// natives returns the object that js/host.js describes.
func (c *child) natives() (quickjs.Value, error) {
	host, err := c.vm.ParseJSON("{}")
	if err != nil {
		return host, err
	}
	for name, fn := range map[string]func(a, b string) (quickjs.Value, error){
		"script":  c.script,
		"compile": c.compile,
		"body":    c.body,
		"resolve": func(specifier, from string) (quickjs.Value, error) { return c.value(c.require(specifier, from)) },
		"locate":  func(stack, _ string) (quickjs.Value, error) { return c.value(c.locate(stack)) },
		"read":    func(path, _ string) (quickjs.Value, error) { return c.value(c.ask(Message{Read: []string{path}})) },
		"stat":    func(path, _ string) (quickjs.Value, error) { return c.value(c.ask(Message{Stat: path})) },
		"list":    func(path, _ string) (quickjs.Value, error) { return c.value(c.ask(Message{List: path})) },
	} {
		native, err := c.vm.Function(2, func(args []quickjs.Value) (quickjs.Value, error) {
			a, errA := c.vm.Text(args[0])
			b, errB := c.vm.Text(args[1])
			if err := errors.Join(errA, errB); err != nil {
				return quickjs.Undefined, err
			}
			return fn(a, b)
		})
		if err == nil {
			err = c.vm.Set(host, name, native)
		}
		if err != nil {
			return host, err
		}
	}
	return host, nil
}

func (c *child) value(v any) (quickjs.Value, error) {
	text, err := jscompat.Stringify(v)
	if err != nil {
		return quickjs.Undefined, err
	}
	return c.vm.ParseJSON(string(text))
}

func (c *child) script(name, _ string) (quickjs.Value, error) {
	source, err := scripts.ReadFile(path.Join("js", name))
	if err != nil {
		source, err = plugin.Scripts.ReadFile(path.Join("js", name))
	}
	if err != nil {
		return quickjs.Undefined, err
	}
	return c.function("(function (require, module) {"+string(source)+"})", name)
}

// compile returns the function that runs a module which require has found.
func (c *child) compile(path, _ string) (quickjs.Value, error) {
	m := c.modules[path]
	if m == nil {
		return quickjs.Undefined, fmt.Errorf("%s is not a module", path)
	}
	if m.transform(); m.syntax != nil {
		return quickjs.Undefined, errors.New(m.syntax.Message)
	}
	params := "module, require, " + importMeta + ", __inlined, __source"
	if !m.isNative() {
		params += ", exports, __filename, __dirname"
	}
	return c.function("(function ("+params+") { return function () {\n"+m.code+"} })", path)
}

// body returns the text of a function that deferFunctions has taken out of a module.
func (c *child) body(path, index string) (quickjs.Value, error) {
	i, err := strconv.Atoi(index)
	if m := c.modules[path]; err == nil && m != nil && uint(i) < uint(len(m.bodies)) {
		return c.vm.String(m.bodies[i])
	}
	return quickjs.Undefined, fmt.Errorf("%s has no function %s", path, index)
}

// resolution tells the script what to make of a require.
type resolution struct {
	Path    string            `json:"path,omitzero"`
	Format  string            `json:"format,omitzero"`  // "module" if Node loads it as one, or "commonjs"
	Aliases map[string]string `json:"aliases,omitzero"` // the real names behind a bundled chunk's short ones
	Stars   []string          `json:"stars,omitzero"`   // what the module has "export * from"
	Name    string            `json:"name,omitzero"`
	Exports []string          `json:"exports,omitzero"` // of an SDK subpath
	Error   string            `json:"error,omitzero"`
}

func (c *child) require(specifier, from string) resolution {
	t := c.resolve(specifier, c.importSite(specifier, from))
	failure := t.failure()
	if t.module != nil && !c.job.Bundled {
		failure = c.link(t.module.path)
	}
	switch {
	case failure != nil && c.broken == nil: // once the plugin has failed, it runs on to show its other faults
		r := resolution{Error: failure.Finding.Message}
		c.raised[r.Error] = failure
		return r
	case t.module == nil || t.module.syntax != nil:
		if t.fault != nil && t.thrown == "" {
			c.add(t.fault)
		}
		return resolution{Name: t.name, Exports: c.host.ExportNames(t.name)}
	}
	r := resolution{Path: t.module.path}
	if c.job.Bundled {
		r.Aliases = map[string]string{}
		for _, name := range t.module.Exports {
			r.Aliases[name.Alias] = name.Name
		}
		return r
	}
	if t.module.isNative() {
		r.Format = "module"
	} else if !t.module.Module {
		r.Format = "commonjs"
	}
	for _, imp := range t.module.Imports {
		if imp.All {
			r.Stars = append(r.Stars, imp.Specifier)
		}
	}
	return r
}

func (c *child) importSite(specifier, from string) finding.Site {
	var imports []jsscan.Import
	if m := c.modules[from]; m != nil {
		imports = m.Imports
	}
	for _, imp := range imports {
		if imp.Specifier == specifier {
			return finding.Site{File: from, Line: imp.Line}
		}
	}
	return finding.Site{File: from}
}
