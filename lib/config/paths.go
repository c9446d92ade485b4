package config

import (
	"os"
	"path/filepath"
	"strings"

	"ockit/lib/safefs"
)

func getenv(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// home returns the folder that OpenClaw takes "~" for.
func home() string {
	dir := getenv("OPENCLAW_HOME")
	if dir == "" {
		dir = "~"
	}
	return abs(safefs.Abs("", dir))
}

func abs(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		return absolute
	}
	return path
}

// UserPath makes a path from the configuration absolute, with "~" as the home folder.
func UserPath(path string) string {
	if path = strings.TrimSpace(path); path == "~" || strings.HasPrefix(path, "~/") {
		return filepath.Join(home(), path[1:])
	}
	return abs(path)
}

// DefaultStateDir returns ~/.openclaw.
func DefaultStateDir() string { return filepath.Join(home(), ".openclaw") }

// StateDir returns the folder of OpenClaw's own state.
func StateDir() string {
	if dir := getenv("OPENCLAW_STATE_DIR"); dir != "" {
		return UserPath(dir)
	}
	return firstExisting(DefaultStateDir(), filepath.Join(home(), ".clawdbot"))
}

// Dir returns the folder that holds OpenClaw's managed skills and its .env file.
func Dir() string {
	if getenv("OPENCLAW_STATE_DIR") != "" {
		return StateDir()
	}
	if path := getenv("OPENCLAW_CONFIG_PATH"); path != "" {
		return filepath.Dir(UserPath(path))
	}
	return DefaultStateDir()
}

// Find returns the path of the configuration that OpenClaw would read. It need not exist.
func Find() string {
	if path := getenv("OPENCLAW_CONFIG_PATH"); path != "" {
		return UserPath(path)
	}
	dir := StateDir()
	return firstExisting(filepath.Join(dir, "openclaw.json"), filepath.Join(dir, "clawdbot.json"))
}

// firstExisting returns current, unless only its former name exists.
func firstExisting(current, former string) string {
	if _, err := os.Stat(current); safefs.Missing(err) {
		if _, err := os.Stat(former); err == nil {
			return former
		}
	}
	return current
}
