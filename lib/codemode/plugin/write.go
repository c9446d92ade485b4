package plugin

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"ockit/lib/jsonrpc"
)

// ID is the name under which OpenClaw knows the plugin.
const ID = "oc-codemode"

const manifest = "openclaw.plugin.json"

//go:embed files
var files embed.FS

// Write makes dir an OpenClaw plugin that runs command as its executor. The folder must be new, empty,
// or the plugin itself.
func Write(dir string, command []string, version string) error {
	if err := checkTarget(dir); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	entries, err := files.ReadDir("files")
	if err != nil {
		return err
	}
	for _, entry := range entries {
		data, err := files.ReadFile("files/" + entry.Name())
		if entry.Name() == "package.json" {
			data = jsonrpc.Set(data, jsonrpc.Quote(version), "version")
			data = jsonrpc.Set(data, jsonrpc.Encode(command), "ockit", "command")
		}
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, entry.Name()), data, 0o644)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkTarget refuses a folder in which we would overwrite someone else's files.
func checkTarget(dir string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(entries) == 0 {
		return nil
	}
	if err != nil {
		return err
	}
	data, _ := os.ReadFile(filepath.Join(dir, manifest))
	if !jsonrpc.Valid(data) || jsonrpc.Text(jsonrpc.Get(data, "id")) != ID {
		return fmt.Errorf("%s: the folder is not empty, and is not this plugin", dir)
	}
	return nil
}
