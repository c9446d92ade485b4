// Package inspect predicts what OpenClaw will do with plugins. It runs each in a sandboxed child, where it
// can read its own package and nothing else, and applies the rules of package plugin to what it registers.
package inspect

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/goccy/go-json/jsontext"

	"ockit/lib/plugin"
	"ockit/lib/plugin/finding"
	"ockit/lib/plugin/inspect/guest"
	"ockit/lib/plugin/sdk"
)

// Options describes a run.
type Options struct {
	Mode    plugin.Mode
	Timeout time.Duration // for each plugin
	// ConfigFile is an openclaw.json. Without one, each plugin is judged alone, with every grant.
	ConfigFile string
	// OpenClaw is the installed release to check against, in place of the embedded one.
	OpenClaw string
	// Unconfined leaves out the sandbox, for systems that lack it.
	Unconfined bool
}

// An inspector holds what all plugins of a run share.
type inspector struct {
	Options
	host     *sdk.Table
	release  string           // the openclaw package with the bundled plugins, if known
	settings *plugin.Settings // nil without ConfigFile
	config   jsontext.Value
}

// maxChildren bounds the memory of a run on a large machine.
const maxChildren = 8

// Run reports on the plugins that targets name, by path or id, or else on all that the configuration has.
// The program's main must have called sandbox.Main with guest.Serve.
func Run(ctx context.Context, opts Options, targets []string) ([]*Report, error) {
	in := &inspector{Options: opts}
	if err := in.chooseRelease(targets); err != nil {
		return nil, err
	}
	wanted, all, err := in.gather(ctx, targets)
	if err != nil {
		return nil, err
	}
	reports, err := in.inspect(ctx, all)
	if err != nil {
		return nil, err
	}
	var chosen []*Report
	for i, p := range all {
		if slices.Contains(wanted, p) || len(targets) == 0 && (p.Origin != plugin.Bundled || p.Status != plugin.Disabled) {
			chosen = append(chosen, reports[i])
		}
	}
	return chosen, nil
}

// inspect returns a report for each plugin. They load in the order given.
func (in *inspector) inspect(ctx context.Context, plugins []*plugin.Plugin) ([]*Report, error) {
	registry := plugin.NewRegistry(in.host, in.Mode, in.settings)
	for _, p := range plugins {
		registry.Admit(p)
	}
	results, err := in.evaluateAll(ctx, plugins)
	if err != nil {
		return nil, err
	}
	reports := make([]*Report, len(plugins))
	for i, p := range plugins {
		if in.settings == nil {
			registry = plugin.NewRegistry(in.host, in.Mode, nil)
		}
		registry.Register(p, &results[i].Outcome)
		for _, f := range results[i].Findings {
			if p.Status != plugin.Disabled {
				p.Add(&f)
			}
		}
		slices.SortStableFunc(p.Findings, func(a, b *finding.Finding) int {
			return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
		})
		reports[i] = newReport(p, in.settings.Entry(p.ID).Hooks, results[i].InertCalls)
		reports[i].OpenClaw = in.host.Version()
	}
	return reports, nil
}

func (in *inspector) evaluateAll(ctx context.Context, plugins []*plugin.Plugin) ([]guest.Result, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	results, queue := make([]guest.Result, len(plugins)), make(chan int, len(plugins))
	for i, p := range plugins {
		// One that OpenClaw has refused already is still run, for its other faults.
		switch {
		case p.Status == plugin.Disabled || p.Entry == "" || p.EntryFor(in.Mode) == "":
		case len(p.Manifest.Command) > 0:
			f := finding.Unknowable.At(p.Manifest.Site("ockit", "command"), "the plugin is a program, which inspection does not run")
			results[i].Outcome.Failure = &plugin.Failure{Finding: *f.Fixed("see what it registers with `oc-gateway plugins`, if you trust it"), Phase: "load", Unproven: true}
		default:
			queue <- i
		}
	}
	close(queue)
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), maxChildren, len(queue)) {
		workers.Go(func() {
			w := worker{inspector: in}
			defer w.retire()
			for i := range queue {
				if err := w.evaluate(ctx, plugins[i], &results[i]); err != nil {
					cancel(err)
					return
				}
			}
		})
	}
	workers.Wait()
	return results, context.Cause(ctx)
}
