package inspect

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"

	"ockit/lib/archive"
	"ockit/lib/jscompat"
	"ockit/lib/plugin"
	"ockit/lib/plugin/finding"
	"ockit/lib/safefs"
)

// anywhere is the Jail that permits every path, for the files that the user names.
var anywhere *safefs.Jail

// find returns the plugins at path: a tarball, a plugin's folder or a file in it, or a folder of plugins and tarballs.
func (in *inspector) find(ctx context.Context, path string, origin plugin.Origin) ([]*plugin.Plugin, error) {
	path, err := safefs.RealPath(path)
	if err != nil {
		return nil, err
	}
	switch info, err := os.Stat(path); {
	case err != nil:
		return nil, err
	case !info.IsDir() && isTarball(path):
		return in.openTarball(ctx, path), nil
	case !info.IsDir():
		return in.openFolder(packageOf(path), origin)
	case isPlugin(path):
		return in.openFolder(path, origin)
	case isRelease(path):
		path = filepath.Join(path, "dist", "extensions")
	}
	entries, err := os.ReadDir(path)
	var plugins []*plugin.Plugin
	for _, entry := range entries {
		if child := filepath.Join(path, entry.Name()); !ignored(entry.Name()) && (isPlugin(child) || isTarball(child) && origin == plugin.Configured) {
			found, err := in.find(ctx, child, origin)
			if err != nil {
				return nil, err
			}
			plugins = append(plugins, found...)
		}
	}
	return plugins, err
}

func isTarball(path string) bool { return archive.Named(path) || filepath.Ext(path) == ".tar" }

// ignored reports whether OpenClaw passes over a name in a folder of plugins.
func ignored(name string) bool {
	name = strings.ToLower(name)
	return name == "node_modules" || strings.HasPrefix(name, ".") || strings.HasSuffix(name, ".bak") ||
		strings.Contains(name, ".backup-") || strings.Contains(name, ".disabled")
}

// packageJSON is as much of that file as finding plugins takes.
type packageJSON struct {
	Version      string            `json:"version"`
	Dependencies map[string]string `json:"dependencies"`
	OpenClaw     struct {
		Extensions []string `json:"extensions"`
	} `json:"openclaw"`
}

// peek reads what it can of the package.json in dir. plugin.Open reports its faults.
func peek(dir string) (pkg packageJSON) {
	if data, err := anywhere.ReadFile(filepath.Join(dir, "package.json"), safefs.Follow, plugin.MaxPackageBytes); err == nil {
		_ = jscompat.Parse(data, &pkg)
	}
	return pkg
}

// isPlugin reports whether a folder is meant as a plugin, even if it has no manifest.
func isPlugin(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, plugin.ManifestName))
	return err == nil || len(peek(dir).OpenClaw.Extensions) > 0
}

func isRelease(dir string) bool {
	return exists(dir, "openclaw.mjs") && exists(dir, "dist", "extensions")
}

// releaseAround returns the openclaw package that is at path, or has it among its bundled plugins, or "".
func releaseAround(path string) string {
	if dir, _, _ := strings.Cut(path, "/dist/extensions"); dir != "" && isRelease(dir) {
		return dir
	}
	return ""
}

// releaseOf returns the openclaw package that bundles the plugin at root, or "".
func releaseOf(root string) string {
	if dir := releaseAround(root); dir != "" && filepath.Dir(root) == dir+"/dist/extensions" {
		return dir
	}
	return ""
}

// packageOf returns the plugin folder that holds a file, or else the file's own folder.
func packageOf(file string) string {
	for dir := filepath.Dir(file); dir != "/"; dir = filepath.Dir(dir) {
		if isPlugin(dir) {
			return dir
		}
	}
	return filepath.Dir(file)
}

func (in *inspector) openFolder(root string, origin plugin.Origin) ([]*plugin.Plugin, error) {
	release := releaseOf(root)
	if release != "" {
		origin = plugin.Bundled
	}
	files, err := plugin.Folder(cmp.Or(release, root))
	if err != nil {
		return nil, err
	}
	return plugin.Open(root, files, origin, in.host), nil
}

func (in *inspector) openTarball(ctx context.Context, path string) []*plugin.Plugin {
	files, err := readTarball(ctx, path)
	if err != nil {
		return stub(filepath.Base(path), finding.BadTarball.At(finding.Site{File: path}, "%v", err))
	}
	return plugin.Open(path, files, plugin.Configured, in.host)
}

// stub stands for a plugin that there is nothing to read of.
func stub(id string, f *finding.Finding) []*plugin.Plugin {
	p := &plugin.Plugin{ID: id, Root: f.File, Origin: plugin.Configured, Status: plugin.Loaded}
	p.Fail(f)
	return []*plugin.Plugin{p}
}
