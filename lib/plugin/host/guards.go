package host

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"ockit/lib/hooks"
	"ockit/lib/jscompat"
	"ockit/lib/plugin"
	"ockit/lib/plugin/sdk"
)

// DeclaresWorkspace is the registration of declareAgentWorkspaceAccess. Its argument is a folder.
const DeclaresWorkspace = "registerAgentWorkspaceAccess"

// isGuard reports whether something would be let through without a registration.
func isGuard(r plugin.Registration) bool {
	switch r.Method {
	case "on":
		return hooks.Name(r.Name).FailsClosed()
	case "registerTrustedToolPolicy", "registerAgentToolResultMiddleware", "registerMcpServerConnectionResolver", "registerNodeInvokePolicy", DeclaresWorkspace:
		return true
	}
	return false
}

// guardsOf returns the guards of a plugin that the rules have judged.
func guardsOf(judged *plugin.Plugin) []plugin.Registration {
	return slices.DeleteFunc(slices.Clone(judged.Registrations), func(r plugin.Registration) bool { return !isGuard(r) })
}

// lostGuards returns the guards that a plugin which has failed had when it last loaded. Each call of one fails,
// so what they covered stays blocked until the plugin is mended or turned off.
func (h *Host) lostGuards(settings *plugin.Settings, failed *plugin.Plugin) (guards []Registration) {
	last := h.lastGood(failed)
	if last == nil {
		return nil
	}
	wanted := &plugin.Plugin{ID: last.ID, Origin: plugin.Configured, Status: plugin.Loaded}
	if plugin.NewRegistry(sdk.Embedded(), h.opts.Mode, settings).Admit(wanted); wanted.Status == plugin.Disabled {
		return nil
	}
	p := &Plugin{ID: last.ID, Root: last.Root, Manifest: &failed.Manifest, host: h, life: context.Background(), broken: errors.New(failed.Error)}
	for _, r := range last.Guards {
		if r.Record >= 0 && r.Record < len(last.Report.Registrations) {
			guards = append(guards, Registration{r, p, newArgs(last.Report.Registrations[r.Record].Args, &origin{plugin: p, report: last.Report})})
		}
	}
	return guards
}

// lastGood finds a plugin's cache. One without a readable manifest has the name of its folder for an id.
func (h *Host) lastGood(failed *plugin.Plugin) (found *cached) {
	entries, _ := os.ReadDir(h.dir(cacheFolder)) // without a cache nothing is known
	for _, entry := range entries {
		var file cached
		data, err := os.ReadFile(filepath.Join(h.dir(cacheFolder), entry.Name()))
		switch {
		case err != nil || jscompat.Parse(data, &file) != nil || file.Report == nil || file.Mode != h.opts.Mode:
		case file.ID == failed.ID:
			return &file
		case failed.Manifest.ConfigSchema == nil && (file.Root == failed.Root || filepath.Base(file.Root) == failed.ID):
			found = &file
		}
	}
	return found
}
