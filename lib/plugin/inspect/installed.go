package inspect

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"ockit/lib/config"
	"ockit/lib/plugin"
	"ockit/lib/plugin/finding"
	"ockit/lib/safefs"
)

// installed returns the plugins that OpenClaw would find under the settings from source, in the order of their precedence.
func (in *inspector) installed(ctx context.Context, settings *plugin.Settings, source string) (plugins []*plugin.Plugin, err error) {
	type place struct {
		path   string
		origin plugin.Origin
	}
	var places []place
	if plugins, err = in.finder(ctx).Configured(settings, source); err != nil {
		return nil, err
	}
	state := config.StateDir()
	for _, path := range append(npmInstalls(filepath.Join(state, "npm")), filepath.Join(state, "extensions")) {
		places = append(places, place{path, plugin.Global})
	}
	if in.release != "" {
		places = append(places, place{in.release, plugin.Bundled})
	}
	workspace := config.UserPath(cmp.Or(settings.Agents.Defaults.Workspace, filepath.Join(state, "workspace")))
	for _, at := range append(places, place{filepath.Join(workspace, ".openclaw", "extensions"), plugin.Workspace}) {
		found, err := in.finder(ctx).Find(at.path, at.origin)
		if err != nil && !safefs.Missing(err) {
			return nil, err
		}
		plugins = append(plugins, found...)
	}
	return plugins, nil
}

// npmInstalls lists the plugins that `openclaw plugins install` has put in npm projects below dir.
func npmInstalls(dir string) (roots []string) {
	projects, _ := filepath.Glob(filepath.Join(dir, "projects", "*")) // the pattern is valid
	for _, project := range append(projects, dir) {
		for _, name := range slices.Sorted(maps.Keys(plugin.Peek(project).Dependencies)) {
			if root := filepath.Join(project, "node_modules", name); plugin.IsPlugin(root) {
				roots = append(roots, root)
			}
		}
	}
	return roots
}

// absent returns a stand-in for each id that the settings at source name, and that no plugin has.
func (in *inspector) absent(plugins []*plugin.Plugin, source string) (stubs []*plugin.Plugin) {
	named := in.settings.Plugins
	ids := slices.Concat(slices.Collect(maps.Keys(named.Entries)), named.Allow, []string{named.Slots.Memory})
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		if id != "" && id != "none" && !in.has(plugins, id) {
			p := &plugin.Plugin{ID: id, Root: source, Origin: plugin.Configured, Status: plugin.Disabled, Error: "not installed"}
			p.Add(finding.MissingPlugin.At(finding.Site{File: source}, "the configuration names the plugin %s, which is not installed", id))
			stubs = append(stubs, p)
		}
	}
	return stubs
}

// has reports whether a plugin of that id is among plugins, or comes with OpenClaw.
func (in *inspector) has(plugins []*plugin.Plugin, id string) bool {
	return slices.Contains(in.host.Bundled(), id) || slices.ContainsFunc(plugins, func(p *plugin.Plugin) bool { return strings.EqualFold(p.ID, id) })
}

func (in *inspector) checkRequired(set []*plugin.Plugin) {
	for _, p := range set {
		for _, id := range p.Manifest.Requires {
			if !in.has(set, id) {
				p.Add(finding.MissingPlugin.At(p.Manifest.Site("requiresPlugins"), "plugin %q requires plugin %q", p.ID, id))
			}
		}
	}
}
