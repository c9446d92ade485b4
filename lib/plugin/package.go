package plugin

import (
	"bytes"
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/goccy/go-json/jsontext"

	"ockit/lib/jscompat"
	"ockit/lib/plugin/finding"
	"ockit/lib/safefs"
)

// MaxPackageBytes is the largest package.json.
const MaxPackageBytes = 4 << 20

// Package is package.json. A plugin may have none.
type Package struct {
	document
	Name, Version string
	BuiltWith     string   // the OpenClaw release
	Dependencies  []string // of every kind that an install brings
}

func (p *Plugin) readPackage() {
	pkg := &p.Package
	pkg.path = filepath.Join(p.Root, "package.json")
	data, err := p.Files.ReadFile(pkg.path, MaxPackageBytes)
	if safefs.Missing(err) {
		return
	}
	if err == nil {
		data = bytes.TrimPrefix(data, []byte("\ufeff"))
		pkg.text = string(data)
		err = jscompat.Parse(data, &pkg.root)
	}
	if err != nil {
		site := pkg.Site()
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			site.Line, err = 1+bytes.Count(data[:min(int(syntax.ByteOffset), len(data))], []byte("\n")), syntax.Err
		}
		pkg.root = nil
		p.Fail(finding.BadPackage.At(site, "package.json is not a JSON object: %v", err))
		return
	}
	pkg.Name, pkg.Version = text(pkg.root, "name"), text(pkg.root, "version")
	pkg.BuiltWith = text(object(pkg.openclaw(), "build"), "openclawVersion")
	for _, key := range []string{"dependencies", "optionalDependencies", "peerDependencies"} {
		pkg.Dependencies = append(pkg.Dependencies, object(pkg.root, key).Keys()...)
	}
}

func (pkg *Package) openclaw() *jscompat.Object { return object(pkg.root, "openclaw") }

// entryList reads a list of entries, which unlike other lists must be well formed.
func (p *Plugin) entryList(key string) []string {
	settings := p.Package.openclaw()
	value, _ := settings.Lookup(key)
	items, isList := value.([]any)
	list := texts(settings, key)
	if value != nil && !isList || len(list) != len(items) {
		p.Fail(finding.BadPackage.At(p.Package.Site("openclaw", key), "package.json openclaw.%s must be an array of non-empty strings", key))
	}
	return list
}

// resolveEntries returns the files that load, and sets SetupEntry.
func (p *Plugin) resolveEntries() (entries []string) {
	if len(p.Manifest.Command) > 0 {
		return []string{p.program()}
	}
	pkg := &p.Package
	if setup := text(pkg.openclaw(), "setupEntry"); setup != "" {
		path, f := p.resolveEntry("setup", pkg.Site("openclaw", "setupEntry"), setup, text(pkg.openclaw(), "runtimeSetupEntry"))
		if p.SetupEntry = path; f != nil {
			p.Add(f)
			p.diagnose("error", f.Message)
		}
	}
	site := pkg.Site("openclaw", "extensions")
	sources, built := p.entryList("extensions"), p.entryList("runtimeExtensions")
	switch {
	case len(sources) == 0:
		return p.defaultEntry()
	case len(built) == 0:
		built = make([]string, len(sources))
	case len(built) != len(sources):
		p.Fail(finding.BadPackage.At(site, "package.json openclaw.runtimeExtensions length (%d) must match openclaw.extensions length (%d)", len(built), len(sources)))
		return nil
	}
	for i, source := range sources {
		if path, f := p.resolveEntry("extension", site, source, built[i]); f != nil {
			p.Fail(f)
		} else {
			entries = append(entries, path)
			p.checkWriters(path)
		}
	}
	return entries
}

// program returns the file that ockit.command runs. For one that is not in the package it returns the manifest.
func (p *Plugin) program() string {
	path, _ := p.find(p.Manifest.Command...)
	path = cmp.Or(path, p.Manifest.path)
	p.checkWriters(path)
	return path
}

func (p *Plugin) defaultEntry() []string {
	site := p.Manifest.Site()
	path, err := p.find("index.ts", "index.js", "index.mjs", "index.cjs")
	switch {
	case err != nil:
		p.Fail(finding.BadEntry.At(site, "blocked plugin candidate: source escapes plugin root"))
	case path == "":
		p.Fail(finding.BadEntry.At(site, "there is no entry: no openclaw.extensions in package.json, and no index.ts or index.js"))
	default:
		p.checkWriters(path)
		return []string{path}
	}
	return nil
}

// resolveEntry picks the file for one entry: the named build, else a build in a usual place, else the source.
func (p *Plugin) resolveEntry(kind string, site finding.Site, source, built string) (string, *finding.Finding) {
	label, name, candidates := kind, source, append(builtPeers(source), source)
	if built != "" {
		label, name, candidates = "runtime "+kind, built, []string{built}
	}
	if _, err := p.find(source); err != nil {
		name, candidates = source, []string{source}
	}
	path, err := p.find(candidates...)
	switch {
	case err != nil:
		return "", finding.BadEntry.At(site, "extension entry escapes package directory: %s", name)
	case path == "":
		return "", finding.BadEntry.At(site, "%s entry not found: %s", label, name)
	case built == "" && IsTypeScript(path):
		p.Add(finding.UnbuiltEntry.At(site, "%s has no compiled form such as %s: it loads from plugins.load.paths, but `openclaw plugins install` refuses the package", source, candidates[0]))
	}
	return path, nil
}

// builtPeers lists where the compiled form of a TypeScript entry may be.
func builtPeers(source string) (peers []string) {
	if !IsTypeScript(source) {
		return nil
	}
	base := stem(filepath.Clean(source))
	own := strings.Replace(filepath.Ext(source), "t", "j", 1)
	for _, base := range slices.Compact([]string{"dist/" + strings.TrimPrefix(base, "src/"), "dist/" + base, base}) {
		for _, ext := range []string{own, ".js", ".mjs", ".cjs"} {
			peers = append(peers, base+ext)
		}
	}
	return peers
}

func (p *Plugin) checkWriters(entry string) {
	for _, path := range []string{p.Root, entry} {
		if _, mode, err := p.Files.Stat(path); err == nil && mode&0o002 != 0 && p.Origin != Bundled {
			p.Fail(finding.UnsafePath.At(finding.Site{File: path}, "blocked plugin candidate: world-writable path (%s, mode=%o)", path, mode.Perm()))
		}
	}
}

// EntryFor returns the file that loads in a mode, or "" if none does.
func (p *Plugin) EntryFor(mode Mode) string {
	if mode.isSetup() && p.SetupEntry != "" {
		return p.SetupEntry
	}
	if mode != CLIMetadata {
		return p.Entry
	}
	for _, dir := range []string{p.Root, filepath.Dir(p.Entry)} {
		base := filepath.Join(dir, "cli-metadata")
		if path, _ := p.find(base+".ts", base+".js", base+".mjs", base+".cjs"); path != "" {
			return path
		}
	}
	if p.Origin == Bundled {
		return ""
	}
	return p.Entry
}
