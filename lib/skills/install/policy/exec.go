package policy

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"ockit/lib/config"
	"ockit/lib/proc"
	"ockit/lib/safefs"
)

// OpenClaw's defaults.
const (
	defaultTimeoutMs = 10_000
	defaultMaxOutput = 1 << 20
)

// run gives input to the policy's program and returns its stdout.
func (g Gate) run(ctx context.Context, input []byte) ([]byte, error) {
	spec := g.Config.Security.InstallPolicy.Exec
	if spec == nil {
		return nil, errors.New("security.installPolicy is enabled but has no exec")
	}
	if err := trustworthy(spec); err != nil {
		return nil, err
	}
	timeout := time.Duration(cmp.Or(spec.TimeoutMs, defaultTimeoutMs)) * time.Millisecond
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("%s took more than %v", spec.Command, timeout))
	defer cancel()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	watch := &outputWatch{
		stop:     stop,
		limit:    int64(cmp.Or(spec.MaxOutputBytes, defaultMaxOutput)),
		patience: cmp.Or(time.Duration(spec.NoOutputTimeoutMs)*time.Millisecond, 2*timeout),
	}
	watch.silence = time.AfterFunc(watch.patience, func() { stop(fmt.Errorf("%s was silent for %v", spec.Command, watch.patience)) })
	defer watch.silence.Stop()

	argv := append([]string{spec.Command}, spec.Args...)
	cmd := proc.Command{Argv: argv, Env: g.env(spec), Dir: filepath.Dir(spec.Command), Stderr: watch, Keeper: true}
	var output bytes.Buffer
	ran, err := proc.Feed(ctx, cmd, input, io.MultiWriter(watch, &output))
	if err == nil && !ran.Exit.Success() {
		err = fmt.Errorf("%s failed (exit %v)", spec.Command, ran.Exit)
	}
	return output.Bytes(), err
}

// env returns the only variables that the program gets.
func (g Gate) env(spec *config.PolicyExec) (env []string) {
	for _, name := range spec.PassEnv {
		if value := g.Config.Getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	for name, value := range spec.Env {
		env = append(env, name+"="+value)
	}
	return env
}

// outputWatch stops a program that writes too much or too seldom. Both of its streams pass through.
type outputWatch struct {
	stop     context.CancelCauseFunc
	limit    int64
	patience time.Duration
	silence  *time.Timer
	written  atomic.Int64
}

func (w *outputWatch) Write(p []byte) (int, error) {
	w.silence.Reset(w.patience)
	if w.written.Add(int64(len(p))) > w.limit {
		err := fmt.Errorf("its output is over maxOutputBytes (%d)", w.limit)
		w.stop(err)
		return 0, err
	}
	return len(p), nil
}

// trustworthy fails if another user could have changed the program, or a script that it interprets.
func trustworthy(spec *config.PolicyExec) error {
	files := []string{spec.Command}
	switch strings.ToLower(filepath.Base(spec.Command)) {
	case "env":
		return errors.New("its command must be the program itself, not env")
	case "bash", "bun", "deno", "fish", "node", "perl", "powershell", "pwsh", "python", "python3", "ruby", "sh", "zsh":
		files = append(files, scripts(spec.Args)...)
	}
	for _, file := range files {
		trusted := func(dir string) bool { return safefs.Within(config.UserPath(dir), filepath.Clean(file)) }
		switch {
		case !filepath.IsAbs(file):
			return fmt.Errorf("%q is not an absolute path", file)
		case len(spec.TrustedDirs) > 0 && !slices.ContainsFunc(spec.TrustedDirs, trusted):
			return fmt.Errorf("%s is outside trustedDirs", file)
		}
		if err := protected(file); err != nil {
			return err
		}
	}
	return nil
}

// scripts returns the arguments of an interpreter that look like files.
func scripts(args []string) (files []string) {
	script := regexp.MustCompile(`(?i)^\.|[/\\]|\.(bash|[cm]?[jt]s|pl|ps1|py|rb|sh|zsh)$`)
	for _, arg := range args {
		if strings.HasPrefix(arg, "-") {
			_, arg, _ = strings.Cut(arg, "=")
		}
		if script.MatchString(arg) {
			files = append(files, arg)
		}
	}
	return files
}

// protected fails unless only we and root can change the regular file at path, or any folder above it.
func protected(path string) error {
	info, err := safefs.Lstat(path)
	if err == nil && !info.IsRegular() {
		return fmt.Errorf("%s must be a regular file, not a link or folder", path)
	}
	for err == nil {
		sticky := info.IsDir() && info.Mode&unix.S_ISVTX != 0
		switch {
		case info.Mode&0o022 != 0 && !sticky:
			return fmt.Errorf("%s is writable by others", path)
		case info.UID != 0 && int(info.UID) != os.Getuid():
			return fmt.Errorf("%s belongs to another user", path)
		case path == "/":
			return nil
		}
		path = filepath.Dir(path)
		info, err = safefs.Stat(path)
	}
	return err
}
