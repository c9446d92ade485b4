package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

var runtimeEnv []string

const sandboxExec = "/usr/bin/sandbox-exec"

// profile lets the executable named by the parameter SELF start, and read only what the loader needs.
const profile = `(version 1)
(deny default)
(allow process-exec (literal (param "SELF")))
(allow file-read* (literal (param "SELF")) (literal "/") (literal "/dev/urandom")
	(subpath "/usr/lib") (subpath "/System/Library") (subpath "/System/Volumes/Preboot/Cryptexes"))
(allow sysctl-read)
(allow signal (target self))`

func launcher(unconfined bool) ([]string, error) {
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	if err != nil || unconfined {
		return []string{self}, err
	}
	if _, err := os.Stat(sandboxExec); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return []string{sandboxExec, "-D", "SELF=" + self, "-p", profile, self}, nil
}

// bound ends this process with its parent. macOS does not enforce RLIMIT_DATA.
func bound(int) error {
	go func(parent int) {
		for os.Getppid() == parent {
			time.Sleep(time.Second)
		}
		os.Exit(1)
	}(os.Getppid())
	return nil
}

// confine checks that the launcher's profile is in force.
func confine() (Level, error) {
	if _, err := os.ReadDir("/usr/bin"); err == nil {
		return "", errors.New("sandbox-exec left the file system open")
	}
	return SandboxExec, nil
}
