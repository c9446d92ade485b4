package inspect

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"ockit/lib/jscompat"
	"ockit/lib/plugin"
	"ockit/lib/plugin/inspect/guest"
	"ockit/lib/plugin/sdk"
	"ockit/lib/quickjs"
	"ockit/lib/safefs"
	"ockit/lib/sandbox"
)

const (
	// killGrace is how long after its deadline a child may still report the timeout itself.
	killGrace = time.Second
	// transformBytes is the child's memory beside the engine's heap. It is for esbuild.
	transformBytes = 1 << 30
)

// A worker runs one plugin after another.
type worker struct {
	*inspector
	child *sandbox.Child
	// shared is the openclaw package whose plugins the child has run. Only those share a child.
	shared string
}

func (w *worker) retire() {
	if w.child != nil {
		_ = w.child.Close() // it has given its result, or the reason that it could not
		w.child = nil
	}
}

// evaluate runs p. It returns an error only if no plugin can be run.
func (w *worker) evaluate(ctx context.Context, p *plugin.Plugin, result *guest.Result) (err error) {
	release := plugin.ReleaseOf(p.Root)
	if p.Origin != plugin.Bundled || release != w.shared {
		w.retire()
	}
	if w.shared = release; w.child == nil {
		w.child, err = sandbox.Start(sandbox.Options{
			Memory:     quickjs.AddressSpace(guest.MaxHeapBytes) + transformBytes,
			MaxMessage: 2 * guest.MaxFileBytes,
			Unconfined: w.Unconfined,
		})
		if err != nil {
			return err
		}
	}
	job, err := w.job(p)
	if err != nil {
		return err
	}
	if err = w.converse(ctx, job, p, result); err == nil {
		return nil
	}
	w.retire()
	switch {
	case ctx.Err() != nil || errors.Is(err, sandbox.ErrUnavailable):
		return err
	case errors.Is(err, os.ErrDeadlineExceeded):
		result.Outcome.Failure = job.TimedOut()
	case strings.Contains(err.Error(), "memory"): // as the Go runtime says when it dies of that
		result.Outcome.Failure = job.OutOfMemory()
	default:
		result.Outcome.Failure = job.Lost(err)
	}
	return nil
}

func (w *worker) converse(ctx context.Context, job *guest.Job, p *plugin.Plugin, result *guest.Result) error {
	deadline := time.Now().Add(w.Timeout + killGrace)
	for request := any(job); ; {
		var message guest.Message
		if err := w.child.Call(ctx, deadline, request, &message); err != nil {
			return err
		}
		if message.Result != nil {
			*result = *message.Result
			return nil
		}
		request = answer(p, message)
	}
}

func (w *worker) job(p *plugin.Plugin) (*guest.Job, error) {
	m, pkg := &p.Manifest, &p.Package
	official := p.Origin == plugin.Bundled || strings.HasPrefix(pkg.Name, "@openclaw/")
	job := &guest.Job{
		ID: p.ID, Name: cmp.Or(m.Name, p.ID), Description: m.Description, Version: m.Version,
		Root: p.Root, Entry: p.EntryFor(w.Mode), SetupEntry: p.SetupEntry, Mode: w.Mode,
		Bundled: p.Origin == plugin.Bundled, Official: official,
		Trusted:   official && (w.settings == nil || p.Origin == plugin.Bundled || p.Origin == plugin.Global),
		BuiltWith: pkg.BuiltWith, Packages: append(slices.Clip(pkg.Dependencies), pkg.Name),
		Config: w.config, PluginConfig: w.settings.Entry(p.ID).Config, Timeout: int64(w.Timeout),
	}
	if w.host != sdk.Embedded() {
		job.Host = w.host.String()
	}
	var err error
	job.ConfigSchema.Site = m.Site("configSchema")
	if job.ConfigSchema.Text, err = jscompat.Stringify(cmp.Or(m.ConfigSchema, &jscompat.Object{})); err != nil || job.Bundled {
		return job, err
	}
	for id, schema := range m.ChannelSchemas() {
		text, err := jscompat.Stringify(schema)
		if err != nil {
			return nil, err
		}
		job.ChannelSchemas = append(job.ChannelSchemas, guest.Schema{Text: text, Site: m.Site("channelConfigs", id)})
	}
	return job, nil
}

// answer serves a child's question from p's files. The child is not trusted: Files confines every path.
func answer(p *plugin.Plugin, question guest.Message) (a guest.Answer) {
	var err error
	switch {
	case question.Read != nil:
		a, err = readFirst(p.Files, question.Read)
	case question.List != "":
		a.Names, err = p.Files.ReadDir(question.List)
		slices.Sort(a.Names)
	case question.Installed != "":
		if !mayFind(p, question.Installed) {
			err = os.ErrNotExist
		}
	default:
		var mode os.FileMode
		a.Path, mode, err = p.Files.Stat(question.Stat)
		a.IsDir = mode.IsDir()
	}
	switch {
	case err == nil:
		return a
	case errors.Is(err, safefs.ErrOutside):
		return guest.Answer{Error: guest.Outside}
	case errors.Is(err, safefs.ErrTooLarge):
		return guest.Answer{Error: guest.TooLarge}
	}
	return guest.Answer{Error: guest.Missing}
}

func readFirst(files plugin.Files, paths []string) (guest.Answer, error) {
	for _, path := range paths {
		resolved, mode, err := files.Stat(path)
		if errors.Is(err, safefs.ErrOutside) {
			return guest.Answer{}, err
		}
		if err == nil && mode.IsRegular() {
			data, err := files.ReadFile(resolved, guest.MaxFileBytes)
			return guest.Answer{Path: resolved, Data: data}, err
		}
	}
	return guest.Answer{}, os.ErrNotExist
}

// mayFind reports whether an undeclared package is installed, or may come along with a declared one that is not.
func mayFind(p *plugin.Plugin, name string) bool {
	return installed(p, name) || slices.ContainsFunc(p.Package.Dependencies, func(declared string) bool {
		return declared != "openclaw" && !installed(p, declared)
	})
}

func installed(p *plugin.Plugin, name string) bool {
	if !filepath.IsLocal(name) {
		return false
	}
	if _, inMemory := p.Files.(*tarball); inMemory {
		_, _, err := p.Files.Stat(filepath.Join(p.Root, "node_modules", name))
		return err == nil
	}
	for dir := p.Root; dir != "/"; dir = filepath.Dir(dir) {
		if exists(dir, "node_modules", name, "package.json") {
			return true
		}
	}
	return false
}

func exists(path ...string) bool {
	_, err := os.Stat(filepath.Join(path...))
	return err == nil
}
