// Package clitest runs the real binaries from tests: in scripts, against recorded cases, and as live children.
package clitest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"
	"slices"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// raceOptions makes a race fail a child at once, and spares it the detector's sleep at exit.
const raceOptions = "halt_on_error=1 atexit_sleep_ms=0"

// Main builds the named binaries, puts them first on PATH and runs the tests. Call it from TestMain.
// Under the race detector the binaries have it too.
func Main(m *testing.M, names ...string) {
	dir, err := os.MkdirTemp("", "ockit-bin")
	if err == nil {
		defer os.RemoveAll(dir)
		err = build(dir, names)
	}
	if err != nil {
		panic(err)
	}
	m.Run()
}

// Race reports whether the tests, and so the binaries, are built with the race detector.
func Race() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

func build(dir string, names []string) error {
	cmd := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", dir+"/")
	if Race() {
		cmd.Args = append(cmd.Args, "-race")
	}
	for _, name := range names {
		cmd.Args = append(cmd.Args, "ockit/cmd/"+name)
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build %v: %w\n%s", names, err, out)
	}
	return errors.Join(
		os.Chmod(dir, 0o755), // for the tests that drop root
		os.Setenv("PATH", dir+":"+os.Getenv("PATH")),
		os.Setenv("GORACE", raceOptions),
	)
}

// Scripts runs the testscript files in testdata/script. HOME is an empty folder, and
// "exits CODE PROGRAM ARG..." is exec with an exact status. Each setup prepares every script further.
func Scripts(t *testing.T, setups ...func(*testscript.Env)) {
	t.Helper()
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/script",
		RequireExplicitExec: true,
		Cmds:                map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOME", env.WorkDir+"/home")
			for _, setup := range setups {
				setup(env)
			}
			return os.MkdirAll(env.WorkDir+"/home", 0o755)
		},
	})
}

func exits(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: exits CODE PROGRAM ARG...")
	}
	err := ts.Exec(args[1], args[2:]...)
	got := 0
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(got) != args[0] {
		ts.Fatalf("exit status %d, want %s", got, args[0])
	}
}
