package host

import (
	"bytes"
	"fmt"
	"log"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin"
	"ockit/lib/safefs"
)

// cacheFolder has the version of the format in its name, so that releases never touch each other's.
const cacheFolder = "cache-v1"

// cached is the file of one plugin in one mode.
type cached struct {
	Key    string  `json:"key"`
	Report *report `json:"report"`
	// Served is what the plugin could call. With more at hand it might register more.
	Served []string `json:"served"`
	// The rest is for the day that the plugin fails to load.
	ID     string                `json:"id"`
	Root   string                `json:"root"`
	Mode   plugin.Mode           `json:"mode"`
	Guards []plugin.Registration `json:"guards"`
}

// dir returns a path in the host's part of the state folder.
func (h *Host) dir(name string) string {
	path, _ := filepath.Abs(filepath.Join(h.opts.StateDir, "plugins", name)) // it fails only without a current folder
	return path
}

func (p *Plugin) cachePath() string {
	return filepath.Join(p.host.dir(cacheFolder), url.PathEscape(p.ID)+"."+p.setup.Mode+".json")
}

// readCache returns what the plugin registered before, or nil if that may no longer hold.
func (p *Plugin) readCache() *report {
	var file cached
	data, err := os.ReadFile(p.cachePath())
	if err != nil || jscompat.Parse(data, &file) != nil || file.Key != p.key || file.Report == nil || !file.Report.current() {
		return nil
	}
	// Notes would go astray if it had since declared another folder, for whatever reason.
	if slices.ContainsFunc(file.Guards, func(r plugin.Registration) bool { return r.Method == DeclaresWorkspace }) {
		return nil
	}
	for name := range p.host.served {
		if !slices.Contains(file.Served, name) {
			return nil
		}
	}
	return file.Report
}

func (p *Plugin) writeCache(r *report, judged *plugin.Plugin) {
	file := cached{p.key, r, slices.Sorted(maps.Keys(p.host.served)), p.ID, p.Root, p.host.opts.Mode, guardsOf(judged)}
	if err := writePrivate(p.cachePath(), jsonrpc.Encode(file)); err != nil {
		log.Printf("plugin %s: cache its registrations: %v", p.ID, err)
	}
}

func writePrivate(path string, data []byte) error {
	var anywhere *safefs.Jail
	dir, err := anywhere.MkdirAll(filepath.Dir(path), safefs.Follow, 0o700)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.WriteFile(filepath.Base(path), bytes.NewReader(data), safefs.WriteOptions{})
}

// current reports whether the plugin's files are as they were.
func (r *report) current() bool {
	for path, then := range r.Stamps {
		if stamp(path) != then {
			return false
		}
	}
	return true
}

// stamp changes with a file. It has the time of the last change of status, since npm gives every file one mtime.
func stamp(path string) string {
	info, err := safefs.Stat(path)
	if err != nil {
		return ""
	}
	return fmt.Sprint(info.Size, info.Mtime, info.Ctime)
}
