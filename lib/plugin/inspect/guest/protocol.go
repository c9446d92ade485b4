// Package guest is the sandboxed side of inspection. It follows a plugin's imports, turns each file into
// CommonJS, and runs the entry in QuickJS. It can open nothing: its parent answers for the package's files.
package guest

import (
	"time"

	"github.com/goccy/go-json/jsontext"

	"ockit/lib/plugin"
	"ockit/lib/plugin/finding"
)

// Limits on one plugin.
const (
	MaxHeapBytes = 256 << 20
	MaxFileBytes = 32 << 20
)

// A Job is one plugin to run. The child replies with Messages, the last of which has a Result.
type Job struct {
	ID          string      `json:"id"`
	Name        string      `json:"name"`
	Description string      `json:"description,omitzero"`
	Version     string      `json:"version,omitzero"`
	Root        string      `json:"root"`
	Entry       string      `json:"entry"`
	SetupEntry  string      `json:"setupEntry,omitzero"`
	Mode        plugin.Mode `json:"mode"`
	// Bundled plugins are built with their release, so their imports need no check, and load on first use.
	Bundled bool `json:"bundled"`
	// Official plugins are OpenClaw's own, and may use private subpaths. Once installed they are
	// Trusted, and may use the host's stores.
	Official bool `json:"official"`
	Trusted  bool `json:"trusted"`

	BuiltWith string   `json:"builtWith,omitzero"`
	Packages  []string `json:"packages"` // those that it may import

	// Config is all of openclaw.json, and PluginConfig the plugin's part. Both are empty if there is none.
	Config         jsontext.Value `json:"config,omitzero"`
	PluginConfig   jsontext.Value `json:"pluginConfig,omitzero"`
	ConfigSchema   Schema         `json:"configSchema"`
	ChannelSchemas []Schema       `json:"channelSchemas"`

	Host    string `json:"host,omitzero"` // the text of an sdk.Table, if not the embedded one
	Timeout int64  `json:"timeout"`       // a time.Duration
}

func (j *Job) timeout() time.Duration { return time.Duration(j.Timeout) }

// site is for a finding that concerns the entry as a whole.
func (j *Job) site() finding.Site { return finding.Site{File: j.Entry, Line: 1} }

// Schema is a JSON Schema in the manifest.
type Schema struct {
	Text jsontext.Value `json:"text"`
	Site finding.Site   `json:"site"`
}

// A Message is a question, which gets an Answer, or the Result. It has one field.
type Message struct {
	Read      []string `json:"read,omitzero"` // the first of these that is a file
	Stat      string   `json:"stat,omitzero"`
	List      string   `json:"list,omitzero"`
	Installed string   `json:"installed,omitzero"` // whether an import may find this undeclared package
	Result    *Result  `json:"result,omitzero"`
}

// The reasons for which an Answer has no file.
const (
	Missing  = "missing"
	Outside  = "outside"
	TooLarge = "too large"
)

// An Answer describes a file of the package.
type Answer struct {
	Error string   `json:"error,omitzero"`
	Path  string   `json:"path,omitzero"` // with links resolved
	IsDir bool     `json:"isDir,omitzero"`
	Data  []byte   `json:"data,omitzero"`
	Names []string `json:"names,omitzero"`
}

// Result is all that the child has learnt.
type Result struct {
	Outcome  plugin.Outcome    `json:"outcome"`
	Findings []finding.Finding `json:"findings"`
	// InertCalls names what register called that was not run.
	InertCalls []string `json:"inertCalls"`
}

// TimedOut is the failure of a plugin that ran out of time.
func (j *Job) TimedOut() *plugin.Failure {
	return unproven(finding.Timeout.At(j.site(), "the plugin was still loading after %s", j.timeout()))
}

// OutOfMemory is the failure of a plugin that ran out of memory.
func (j *Job) OutOfMemory() *plugin.Failure {
	return unproven(finding.MemoryLimit.At(j.site(), "the plugin needs more than %d MiB of memory to load", MaxHeapBytes>>20))
}

// Lost is the failure of a plugin that the sandbox could not run.
func (j *Job) Lost(err error) *plugin.Failure {
	return unproven(finding.Unknowable.At(j.site(), "the plugin could not be run: %v", err))
}

func unproven(f *finding.Finding) *plugin.Failure {
	return &plugin.Failure{Finding: *f, Phase: "load", Unproven: true}
}
