package host

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"ockit/lib/config"
	"ockit/lib/plugin"
	"ockit/lib/safefs"
)

//go:embed bridge
var bridgeScripts embed.FS

// bridgeFiles returns the program that runs a JavaScript plugin on Node, by path. They lie as in lib/plugin.
func bridgeFiles() map[string][]byte {
	files := map[string][]byte{"package.json": []byte(`{"type":"commonjs"}`)}
	for folder, scripts := range map[string]embed.FS{"": plugin.Scripts, "host": bridgeScripts} {
		_ = fs.WalkDir(scripts, ".", func(path string, _ fs.DirEntry, _ error) error { // embedded files do not fail
			if data, err := scripts.ReadFile(path); err == nil {
				files[filepath.Join(folder, path)] = data
			}
			return nil
		})
	}
	return files
}

// bridgeDigest tells one release's bridge from another's.
var bridgeDigest = sync.OnceValue(func() string {
	var sum uint64
	for _, data := range bridgeFiles() {
		sum += uint64(crc32.ChecksumIEEE(data))
	}
	return fmt.Sprintf("%x", sum)
})

// writeBridge returns the bridge's main file. Its folder appears whole or not at all.
func (h *Host) writeBridge() (string, error) {
	dir := h.dir("bridge-" + bridgeDigest())
	main := filepath.Join(dir, "host", "bridge", "main.js")
	if _, err := os.Stat(main); err == nil {
		return main, nil
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return "", err
	}
	staging, err := os.MkdirTemp(filepath.Dir(dir), ".bridge")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(staging)
	for path, data := range bridgeFiles() {
		if err := writePrivate(filepath.Join(staging, path), data); err != nil {
			return "", err
		}
	}
	if err := os.Rename(staging, dir); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	return main, nil
}

// moveStreams gives the protocol descriptors 3 and 4, so that nothing which a plugin or its children print can break it.
const moveStreams = `exec "$@" 3<&0 4>&1 </dev/null >&2`

// command returns the argv of the plugin's process.
func (p *Plugin) command() ([]string, error) {
	if argv := slices.Clone(p.Manifest.Command); len(argv) > 0 {
		if strings.Contains(argv[0], "/") {
			argv[0] = safefs.Abs(p.Root, argv[0])
		}
		return argv, nil
	}
	node, err := exec.LookPath(cmp.Or(os.Getenv("OCKIT_NODE"), "node"))
	if err != nil {
		return nil, fmt.Errorf("a JavaScript plugin needs Node, on PATH or in OCKIT_NODE: %w", err)
	}
	if node, err = filepath.Abs(node); err != nil {
		return nil, err
	}
	main, err := p.host.writeBridge()
	return []string{"/bin/sh", "-c", moveStreams, "sh", node, "--no-warnings", main, p.ID}, err
}

// openClaw returns the openclaw package for the imports of a plugin that has none among its own dependencies.
func (p *Plugin) openClaw() string { return cmp.Or(plugin.ReleaseOf(p.Root), config.PackageDir()) }
