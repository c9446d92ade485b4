package inspect

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"ockit/lib/config"
	"ockit/lib/plugin"
	"ockit/lib/plugin/sdk"
	"ockit/lib/safefs"
)

// chooseRelease takes the release that was asked for, else the one that bundles a target, else for
// installed plugins the one on PATH, and else the embedded one.
func (in *inspector) chooseRelease(targets []string) (err error) {
	in.release = in.OpenClaw
	for _, dir := range []string{"node_modules/openclaw", "lib/node_modules/openclaw"} {
		if in.release != "" && !plugin.IsRelease(in.release) && exists(in.OpenClaw, dir) {
			in.release = filepath.Join(in.OpenClaw, dir)
		}
	}
	for _, target := range targets {
		path, _ := safefs.RealPath(target) // an id has none
		in.release = cmp.Or(in.release, plugin.ReleaseAround(path))
	}
	if in.release == "" && in.needsConfig(targets) {
		in.release = config.PackageDir()
	}
	in.host = sdk.Embedded()
	if in.OpenClaw != "" || in.release != "" && plugin.Peek(in.release).Version != in.host.Version() {
		in.host, err = sdk.Read(in.release)
	}
	return err
}

func (in *inspector) needsConfig(targets []string) bool {
	return in.ConfigFile != "" || slices.ContainsFunc(targets, isID)
}

// gather returns the plugins that targets name, and all that load with them.
func (in *inspector) gather(ctx context.Context, targets []string) (wanted, all []*plugin.Plugin, err error) {
	var installed []*plugin.Plugin
	if in.needsConfig(targets) {
		if installed, err = in.readConfig(ctx); err != nil {
			return nil, nil, err
		}
	}
	for _, target := range targets {
		found, err := in.named(ctx, target, installed)
		if err != nil {
			return nil, nil, err
		}
		for _, p := range found {
			if !slices.ContainsFunc(wanted, func(old *plugin.Plugin) bool { return old.Root == p.Root && old.ID == p.ID }) {
				wanted = append(wanted, p)
			}
		}
	}
	if in.settings == nil {
		return wanted, wanted, nil
	}
	// A plugin that is named by path takes the place of the installed one, and otherwise loads last.
	all = plugin.AsOneSet(installed)
	for _, p := range wanted {
		if i := slices.IndexFunc(all, func(old *plugin.Plugin) bool { return old.ID == p.ID && !slices.Contains(wanted, old) }); i >= 0 {
			all[i] = p
		} else if !slices.Contains(all, p) {
			all = append(all, p)
		}
	}
	in.checkRequired(all)
	return wanted, append(all, in.absent(all, in.ConfigFile)...), nil
}

// isID reports whether a target can only be the id of a plugin.
func isID(target string) bool {
	_, err := os.Lstat(target)
	return safefs.Missing(err) && !strings.ContainsAny(target[:min(len(target), 1)], "./")
}

func (in *inspector) named(ctx context.Context, target string, installed []*plugin.Plugin) ([]*plugin.Plugin, error) {
	if isID(target) {
		if i := slices.IndexFunc(installed, func(p *plugin.Plugin) bool { return p.ID == target }); i >= 0 {
			return installed[i : i+1], nil
		}
		return nil, fmt.Errorf("no plugin found: %q is neither a path nor the id of an installed plugin", target)
	}
	found, err := in.finder(ctx).Find(target, plugin.Configured)
	if err == nil && len(found) == 0 {
		err = fmt.Errorf("no plugin found: neither %s nor a folder in it has an %s", target, plugin.ManifestName)
	}
	return found, err
}

// readConfig returns the installed plugins. OpenClaw's own configuration may say where they are, but
// only one that the user has named decides how they load.
func (in *inspector) readConfig(ctx context.Context) ([]*plugin.Plugin, error) {
	cfg, err := config.Load(in.ConfigFile)
	if err != nil {
		return nil, err
	}
	settings := &plugin.Settings{}
	if err := cfg.Decode(settings); err != nil {
		return nil, err
	}
	if in.ConfigFile != "" {
		in.settings, in.config = settings, []byte("{}")
		if err := cfg.Decode(&in.config); err != nil {
			return nil, err
		}
	}
	return in.installed(ctx, settings, cfg.Path)
}
