// Package plugin holds OpenClaw's rules for plugins: what a manifest and package.json mean, which file is
// the entry, which registrations are accepted, and the shape that results. It runs no plugin code. A host
// runs that with [Scripts], and hands the [Outcome] to a [Registry].
package plugin

import (
	"cmp"
	"embed"
	"fmt"
	"path/filepath"
	"slices"

	"ockit/lib/plugin/finding"
	"ockit/lib/plugin/sdk"
)

// Scripts has the CommonJS modules that every host shares. js/recorder.js gives a plugin its api and
// records the calls, and js/entries.js is the SDK's entry helpers.
//
//go:embed js
var Scripts embed.FS

// Origin is where a plugin was found.
type Origin string

// The origins.
const (
	Configured Origin = "config" // named by a path
	Global     Origin = "global"
	Bundled    Origin = "bundled"
	Workspace  Origin = "workspace"
)

// Status is what becomes of a plugin.
type Status string

// The statuses. OpenClaw has all but the last.
const (
	Loaded       Status = "loaded"
	Disabled     Status = "disabled"
	Failed       Status = "error"
	Undetermined Status = "undetermined" // its code could not be run to the end, through no proven fault
)

// Diagnostic is a message as OpenClaw gives it. Level is "error" or "warn".
type Diagnostic struct {
	Level    string `json:"level"`
	PluginID string `json:"pluginId"`
	Source   string `json:"source,omitzero"`
	Message  string `json:"message"`
}

// A Plugin is one entry of a package, with all that is known of it so far.
type Plugin struct {
	ID       string
	Root     string // the real path of its folder
	Origin   Origin
	Files    Files
	Manifest Manifest
	Package  Package
	// Entry and SetupEntry are the files that load.
	Entry, SetupEntry string

	Status        Status
	Error         string // why it failed or is disabled
	Registrations []Registration
	Diagnostics   []Diagnostic
	Findings      []*finding.Finding
}

// Open reads the package at root, and returns a plugin for each of its entries. A package that OpenClaw
// would refuse gives one plugin that has failed.
func Open(root string, files Files, origin Origin, host *sdk.Table) []*Plugin {
	p := &Plugin{ID: filepath.Base(root), Root: root, Origin: origin, Files: files, Status: Loaded}
	p.readManifest()
	p.readPackage()
	if origin == Bundled {
		p.Manifest.Version = cmp.Or(p.Package.Version, host.Version())
	} else {
		p.Manifest.Version = cmp.Or(p.Manifest.Version, p.Package.Version)
		p.checkHost(host.Version())
	}
	entries := p.resolveEntries()
	if len(entries) == 0 {
		return []*Plugin{p}
	}
	p.Entry = entries[0]
	p.checkManifest()
	plugins := []*Plugin{p}
	id := p.ID
	for i, entry := range entries {
		if i > 0 { // what concerns the package is said once
			sibling := *p
			sibling.Entry, sibling.Diagnostics, sibling.Findings = entry, nil, nil
			plugins = append(plugins, &sibling)
		}
		if len(entries) > 1 {
			plugins[i].ID = id + "/" + stem(filepath.Base(entry))
		}
	}
	return plugins
}

// Clone returns a copy that a [Registry] may judge while p stays as it is.
func (p *Plugin) Clone() *Plugin {
	c := *p
	c.Registrations, c.Diagnostics, c.Findings = slices.Clone(p.Registrations), slices.Clone(p.Diagnostics), slices.Clone(p.Findings)
	return &c
}

// Add records a finding that OpenClaw does not make, unless it is there already.
func (p *Plugin) Add(f *finding.Finding) {
	same := func(old *finding.Finding) bool {
		return old.Site == f.Site && old.Code == f.Code && old.Message == f.Message
	}
	if !slices.ContainsFunc(p.Findings, same) {
		p.Findings = append(p.Findings, f)
	}
}

// Fail records a finding for which OpenClaw does not load the plugin.
func (p *Plugin) Fail(f *finding.Finding) { p.fail(f, "", f.Message) }

// fail keeps only the first failure as a diagnostic, since OpenClaw stops there.
func (p *Plugin) fail(f *finding.Finding, phase, message string) {
	if p.Add(f); p.Status != Loaded {
		return
	}
	p.Error = message
	if phase != "" {
		message = "plugin failed during " + phase + ": " + message
	}
	p.diagnose("error", message)
	p.Status = Failed
}

// warn records a finding that OpenClaw gives as a warning.
func (p *Plugin) warn(f *finding.Finding) {
	p.Add(f)
	p.diagnose("warn", f.Message)
}

func (p *Plugin) diagnose(level, message string) {
	if p.Status == Loaded {
		p.Diagnostics = append(p.Diagnostics, Diagnostic{level, p.ID, p.Entry, message})
	}
}

// setting names a key of the plugin's entry in openclaw.json.
func (p *Plugin) setting(key string) string { return fmt.Sprintf("plugins.entries.%s.%s", p.ID, key) }
