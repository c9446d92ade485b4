package cli

import (
	"os"
	"path/filepath"
)

// StateDir returns the folder of our own state: the given one, or else ockit in $XDG_STATE_HOME.
func StateDir(given string) (string, error) {
	if given != "" {
		return given, nil
	}
	if base := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(base) {
		return filepath.Join(base, "ockit"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", Hint(err, "pass --state-dir")
	}
	return filepath.Join(home, ".local", "state", "ockit"), nil
}
