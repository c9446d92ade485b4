package config

import (
	"os/exec"
	"path/filepath"

	"ockit/lib/safefs"
)

// PackageDir returns the openclaw package whose program is on PATH, or "".
func PackageDir() string {
	program, err := exec.LookPath("openclaw")
	if err == nil {
		program, err = safefs.RealPath(program)
	}
	if err != nil || filepath.Base(program) != "openclaw.mjs" {
		return ""
	}
	return filepath.Dir(program)
}
