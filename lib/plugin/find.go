package plugin

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"ockit/lib/config"
	"ockit/lib/jscompat"
	"ockit/lib/plugin/finding"
	"ockit/lib/plugin/sdk"
	"ockit/lib/safefs"
)

// anywhere is the Jail that permits every path, for the files that the user names.
var anywhere *safefs.Jail

// A Finder finds plugins on disk.
type Finder struct {
	Host *sdk.Table
	// Archive, if set, opens a file that is a packed plugin, and returns nil for any other.
	Archive func(path string) []*Plugin
}

// Find returns the plugins at path: an archive, a plugin's folder or a file in it, or a folder of plugins and archives.
func (f Finder) Find(path string, origin Origin) ([]*Plugin, error) {
	path, err := safefs.RealPath(path)
	if err != nil {
		return nil, err
	}
	switch info, err := os.Stat(path); {
	case err != nil:
		return nil, err
	case !info.IsDir():
		if packed := f.unpack(path); packed != nil {
			return packed, nil
		}
		return f.openFolder(packageOf(path), origin)
	case IsPlugin(path):
		return f.openFolder(path, origin)
	case IsRelease(path):
		path = filepath.Join(path, "dist", "extensions")
	}
	entries, err := os.ReadDir(path)
	var plugins []*Plugin
	for _, entry := range entries {
		switch child := filepath.Join(path, entry.Name()); {
		case ignored(entry.Name()):
		case IsPlugin(child):
			found, err := f.Find(child, origin)
			if err != nil {
				return nil, err
			}
			plugins = append(plugins, found...)
		case origin == Configured && !entry.IsDir():
			plugins = append(plugins, f.unpack(child)...)
		}
	}
	return plugins, err
}

func (f Finder) unpack(path string) []*Plugin {
	if f.Archive == nil {
		return nil
	}
	return f.Archive(path)
}

// Configured returns the plugins of plugins.load.paths in the file source. A path without any gives one that has failed.
func (f Finder) Configured(settings *Settings, source string) (plugins []*Plugin, err error) {
	for _, path := range settings.Plugins.Load.Paths {
		path = config.UserPath(path)
		found, err := f.Find(path, Configured)
		if err != nil && !safefs.Missing(err) {
			return nil, err
		}
		if len(found) == 0 {
			missing := finding.MissingPlugin.At(finding.Site{File: source}, "plugins.load.paths has %s, where there is no plugin", path)
			found = Stub(filepath.Base(path), missing.As(finding.Error))
		}
		plugins = append(plugins, found...)
	}
	return plugins, nil
}

// ignored reports whether OpenClaw passes over a name in a folder of plugins.
func ignored(name string) bool {
	name = strings.ToLower(name)
	return name == "node_modules" || strings.HasPrefix(name, ".") || strings.HasSuffix(name, ".bak") ||
		strings.Contains(name, ".backup-") || strings.Contains(name, ".disabled")
}

// PackageJSON is as much of that file as finding plugins takes.
type PackageJSON struct {
	Version      string            `json:"version"`
	Dependencies map[string]string `json:"dependencies"`
	OpenClaw     struct {
		Extensions []string `json:"extensions"`
	} `json:"openclaw"`
}

// Peek reads what it can of the package.json in dir. Open reports its faults.
func Peek(dir string) (pkg PackageJSON) {
	if data, err := anywhere.ReadFile(filepath.Join(dir, "package.json"), safefs.Follow, MaxPackageBytes); err == nil {
		_ = jscompat.Parse(data, &pkg)
	}
	return pkg
}

// IsPlugin reports whether a folder is meant as a plugin, even if it has no manifest.
func IsPlugin(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, ManifestName))
	return err == nil || len(Peek(dir).OpenClaw.Extensions) > 0
}

// IsRelease reports whether a folder is the openclaw package.
func IsRelease(dir string) bool {
	_, program := os.Stat(filepath.Join(dir, "openclaw.mjs"))
	_, extensions := os.Stat(filepath.Join(dir, "dist", "extensions"))
	return program == nil && extensions == nil
}

// ReleaseAround returns the openclaw package that is at path, or has it among its bundled plugins, or "".
func ReleaseAround(path string) string {
	if dir, _, _ := strings.Cut(path, "/dist/extensions"); dir != "" && IsRelease(dir) {
		return dir
	}
	return ""
}

// ReleaseOf returns the openclaw package that bundles the plugin at root, or "".
func ReleaseOf(root string) string {
	if dir := ReleaseAround(root); dir != "" && filepath.Dir(root) == dir+"/dist/extensions" {
		return dir
	}
	return ""
}

// packageOf returns the plugin folder that holds a file, or else the file's own folder.
func packageOf(file string) string {
	for dir := filepath.Dir(file); dir != "/"; dir = filepath.Dir(dir) {
		if IsPlugin(dir) {
			return dir
		}
	}
	return filepath.Dir(file)
}

func (f Finder) openFolder(root string, origin Origin) ([]*Plugin, error) {
	release := ReleaseOf(root)
	if release != "" {
		origin = Bundled
	}
	files, err := Folder(cmp.Or(release, root))
	if err != nil {
		return nil, err
	}
	return Open(root, files, origin, f.Host), nil
}

// Stub stands for a plugin that there is nothing to read of.
func Stub(id string, f *finding.Finding) []*Plugin {
	p := &Plugin{ID: id, Root: f.File, Origin: Configured, Status: Loaded}
	p.Fail(f)
	return []*Plugin{p}
}

// AsOneSet keeps the first plugin with each id, and reports the others.
func AsOneSet(plugins []*Plugin) (set []*Plugin) {
	byID := map[string]*Plugin{}
	for _, p := range plugins {
		if first := byID[strings.ToLower(p.ID)]; first == nil {
			byID[strings.ToLower(p.ID)], set = p, append(set, p)
		} else if first.Root != p.Root {
			first.Add(finding.DuplicatePlugin.At(first.Manifest.Site("id"), "it hides the plugin with the same id at %s", p.Root))
		}
	}
	return set
}
