// Package deps installs the programs that a skill needs, by the recipes in its metadata.
package deps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"ockit/lib/archive/download"
	"ockit/lib/jscompat"
	"ockit/lib/skills/catalog"
)

// The time that one step of an install may take.
const (
	MinTimeout     = time.Second
	DefaultTimeout = 5 * time.Minute
	MaxTimeout     = 15 * time.Minute
)

// Request is the request of "installDependencies".
type Request struct {
	SkillKey    string         `json:"skillKey"`
	Spec        catalog.Recipe `json:"spec"`
	Preferences struct {
		NodeManager string `json:"nodeManager"` // npm, pnpm, yarn or bun
	} `json:"preferences"`
	TimeoutMs *float64 `json:"timeoutMs"`
}

func (r Request) timeout() time.Duration {
	if r.TimeoutMs == nil {
		return DefaultTimeout
	}
	ms := min(max(*r.TimeoutMs, float64(MinTimeout.Milliseconds())), float64(MaxTimeout.Milliseconds()))
	return time.Duration(ms) * time.Millisecond
}

// Result is its reply.
type Result struct {
	OK      bool   `json:"ok"`
	Message string `json:"message"`
	Stdout  string `json:"stdout"`
	Stderr  string `json:"stderr"`
	Code    *int   `json:"code"` // nil if no command ran to an exit
	// SkipReason is "go" if the recipe needs a Go that cannot be had here.
	SkipReason string `json:"skipReason,omitzero"`
}

func failure(format string, args ...any) Result { return Result{Message: fmt.Sprintf(format, args...)} }

// Installer runs recipes. The zero Installer is the wire's.
type Installer struct {
	// Output, if set, gets each command and its output as they come.
	Output   io.Writer
	Progress download.Progress

	client   *http.Client // replaces the one that reaches only public addresses
	brewDirs []string     // replaces the usual homes of Homebrew
}

// job is one run of one recipe.
type job struct {
	Installer
	Request
	ctx context.Context
}

// Install runs one recipe. Whatever it starts has ended when it returns.
func (in Installer) Install(ctx context.Context, req Request) Result {
	j := job{in, req, ctx}
	if req.Spec.Kind == "download" {
		return j.download()
	}
	argv, err := req.Command()
	if err != nil {
		return failure("%v", err)
	}
	switch req.Spec.Kind {
	case "brew":
		if argv[0] = j.brew(); argv[0] == "" {
			return failure("brew is not installed: get it from https://brew.sh, or install %s another way", argv[2])
		}
	case "node":
		return j.node(argv)
	case "go":
		return j.goInstall(argv)
	case "uv":
		if !OnPath("uv") {
			if result := j.viaBrew("uv", "https://docs.astral.sh/uv/"); !result.OK {
				return result
			}
		}
	}
	return j.run(argv)
}

// What may follow a package manager's command. No shell sees it, but the manager would also take options,
// paths and URLs.
const (
	brewFormula = `^[a-z0-9][a-z0-9+._@-]*(/[a-z0-9][a-z0-9+._@-]*){0,2}$`
	nodePackage = `^(@[a-z0-9._-]+/)?[a-z0-9._-]+(@[a-z0-9^~>=<.*|-]+)?$`
	goModule    = `^[a-zA-Z0-9][a-zA-Z0-9._/-]*@[a-z0-9v._-]+$`
	uvPackage   = `^[[:alnum:]][\w.-]*(\[[\w,.-]+\])?(([><=!~]=?|===?)[\w.*-]+)?$`
)

// Command returns the command that a recipe of any kind but "download" runs.
func (r Request) Command() ([]string, error) {
	var command, what, value, pattern string
	switch r.Spec.Kind {
	case "brew":
		command, what, value, pattern = "brew install", "brew formula", r.Spec.Formula, brewFormula
	case "node":
		others := map[string]string{"pnpm": "pnpm add -g", "yarn": "yarn global add", "bun": "bun add -g"}
		command = cmp.Or(others[r.Preferences.NodeManager], "npm install -g") + " --ignore-scripts"
		what, value, pattern = "node package", r.Spec.Package, nodePackage
	case "go":
		command, what, value, pattern = "go install", "go module", r.Spec.Module, goModule
	case "uv":
		command, what, value, pattern = "uv tool install", "uv package", r.Spec.Package, uvPackage
	default:
		return nil, fmt.Errorf("unknown kind of recipe %q", r.Spec.Kind)
	}
	if value = jscompat.Trim(value); value == "" {
		return nil, errors.New("the recipe names no " + what)
	}
	if value[0] == '-' || !regexp.MustCompile(pattern).MatchString(value) {
		return nil, fmt.Errorf("%q is not a valid %s", value, what)
	}
	return append(strings.Fields(command), value), nil
}

// node keeps npm's global packages in the folder that OpenClaw adds to an agent's PATH.
func (j job) node(argv []string) Result {
	if j.Preferences.NodeManager != "npm" {
		return j.run(argv)
	}
	state := filepath.Join(home(), ".openclaw")
	if os.Getuid() == 0 {
		state = "/var/lib/openclaw"
	}
	prefix := filepath.Join(state, "tools/node/npm")
	if err := os.MkdirAll(prefix, 0o700); err != nil {
		return failure("%v", err)
	}
	return j.run(argv, "NPM_CONFIG_PREFIX="+prefix, "npm_config_prefix="+prefix)
}

// brew returns the command that runs Homebrew, or "".
func (in Installer) brew() string {
	if OnPath("brew") {
		return "brew"
	}
	dirs := in.brewDirs
	if dirs == nil {
		dirs = []string{home() + "/.linuxbrew/bin", "/home/linuxbrew/.linuxbrew/bin", "/opt/homebrew/bin", "/usr/local/bin"}
	}
	for _, dir := range dirs {
		if path := filepath.Join(dir, "brew"); OnPath(path) {
			return path
		}
	}
	return ""
}

// viaBrew installs a missing package manager.
func (j job) viaBrew(manager, site string) Result {
	brew := j.brew()
	if brew == "" {
		return failure("%s is not installed: get it from %s", manager, site)
	}
	return j.run([]string{brew, "install", manager})
}
