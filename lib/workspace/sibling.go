package workspace

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Kind names a worker.
type Kind string

// The workers.
const (
	Memory Kind = "memory"
	Skills Kind = "skills"
)

func (k Kind) program() string { return "oc-" + string(k) + "-worker" }

// ResolveWorkspaceWorkerArgv returns the command that starts a worker. The caller appends the arguments
// of a wire form, as it would after OpenClaw's function of this name.
func ResolveWorkspaceWorkerArgv(kind Kind) ([]string, error) {
	path, err := Sibling(kind.program())
	if err != nil {
		return nil, err
	}
	return []string{path}, nil
}

// Sibling returns the absolute path of another binary of the kit:
// the one in $OCKIT_BIN_DIR, else the one beside the running executable, else the one on PATH.
func Sibling(name string) (string, error) {
	var candidates []string
	if dir := os.Getenv("OCKIT_BIN_DIR"); dir != "" {
		candidates = append(candidates, dir+"/"+name)
	}
	if self, err := os.Executable(); err == nil {
		candidates = append(candidates, filepath.Join(filepath.Dir(self), name))
	}
	for _, candidate := range append(candidates, name) {
		if path, err := exec.LookPath(candidate); err == nil {
			return filepath.Abs(path)
		}
	}
	return "", fmt.Errorf("%s is not in $OCKIT_BIN_DIR, beside this program or on PATH", name)
}
