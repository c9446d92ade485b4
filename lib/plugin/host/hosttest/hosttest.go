// Package hosttest gives tests real plugins that are written in Go. The test binary is their program.
//
//	func TestMain(m *testing.M) {
//		hosttest.Main(map[string]func(*goplugin.API){"greeter": greeter})
//		m.Run()
//	}
//
//	dir := hosttest.Folder(t, "greeter", `{"contracts": {"tools": ["greet"]}}`) // for plugins.load.paths
package hosttest

import (
	"os"
	"path/filepath"
	"testing"

	"ockit/lib/config"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin"
	"ockit/lib/plugin/goplugin"
)

const flag = "--be-plugin"

// Main runs as one of plugins and exits, if this process was started as one. Call it first in TestMain.
func Main(plugins map[string]func(*goplugin.API)) {
	if len(os.Args) == 3 && os.Args[1] == flag {
		goplugin.Main(plugins[os.Args[2]])
		os.Exit(0)
	}
}

// Folder makes the folder of a plugin that Main knows by name. The keys of manifest, which is a JSON object or
// "", are added to its manifest. Its id is its name, unless they say otherwise.
func Folder(t testing.TB, name, manifest string) string {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	whole := jsonrpc.Raw(`{"configSchema": {}}`)
	whole = jsonrpc.Set(whole, jsonrpc.Quote(name), "id")
	whole = jsonrpc.Set(whole, jsonrpc.Encode([]string{self, flag, name}), "ockit", "command")
	for key, value := range jsonrpc.Members(jsonrpc.Raw(manifest)) {
		whole = jsonrpc.Set(whole, value, key)
	}
	return filepath.Dir(write(t, plugin.ManifestName, whole))
}

// Config returns a configuration with the keys of settings, which is a JSON object or "", that loads folders.
func Config(t testing.TB, settings string, folders ...string) *config.Config {
	t.Helper()
	whole := jsonrpc.Set(jsonrpc.Raw(settings), jsonrpc.Encode(folders), "plugins", "load", "paths")
	cfg, err := config.Load(write(t, "openclaw.json", whole))
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func write(t testing.TB, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
