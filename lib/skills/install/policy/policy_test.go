package policy

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"

	"ockit/lib/clitest"
	"ockit/lib/config"
)

const (
	allow = `echo '{"protocolVersion":1,"decision":"allow","findings":7}'`
	warn  = `echo '{"protocolVersion":1,"decision":"warn","reason":"look"}'`
	block = `echo '{"protocolVersion":1,"decision":"block","reason":"no"}'`
)

// gate returns a Gate whose program is a script with the given body, and which accepts every warning.
func gate(t *testing.T, body string) (Gate, *config.PolicyExec) {
	dir := clitest.Tree(t, nil)
	clitest.Must(t, os.Chmod(dir, 0o700)) // whatever the umask
	clitest.Must(t, os.WriteFile(dir+"/policy", []byte("#!/bin/sh\n"+body+"\n"), 0o700))
	g := Gate{Config: new(config.Config), Acknowledge: func(context.Context, Request) error { return nil }}
	spec := &config.PolicyExec{Command: dir + "/policy"}
	g.Config.Security.InstallPolicy = config.InstallPolicy{Enabled: true, Exec: spec}
	return g, spec
}

func expect(t *testing.T, g Gate, want string) {
	t.Helper()
	err := g.Check(t.Context(), Request{TargetName: "tide"})
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestAnswers(t *testing.T) {
	then := func(first, second string) string {
		return "[ -e asked ] && { " + second + "; exit; }; : >asked; " + first
	}
	finding := `{"ruleId":"r","severity":"info","message":"m"}`
	for body, want := range map[string]string{
		allow: "", block: "blocked by install policy: no",
		warn: "", then(warn, allow): "", then(warn, block): "blocked",
		then(warn, strings.Replace(warn, "look", "look again", 1)): "changed",
		"true": "not a JSON object", "echo null": "protocolVersion", allow + "; exit 1": "exit 1", allow + "; " + allow: "JSON",
		strings.Replace(allow, ":1", ":2", 1):                                                        "protocolVersion",
		strings.Replace(allow, "allow", "ALLOW", 1):                                                  "decision",
		strings.Replace(block, `"no"`, `" "`, 1):                                                     "reason",
		strings.Replace(block, "no", `\\u001b[2J`, 1):                                                `"\x1b[2J"`,
		strings.Replace(warn, "}", `,"findings":[`+strings.Repeat(finding+",", 100)+finding+"]}", 1): "too long",
	} {
		g, _ := gate(t, body)
		expect(t, g, want)
	}
}

func TestADeclinedWarningStops(t *testing.T) {
	g, _ := gate(t, warn)
	g.Acknowledge = func(context.Context, Request) error { return errors.New("declined") }
	expect(t, g, "declined")
}

func TestScope(t *testing.T) {
	g, _ := gate(t, block)
	policy := &g.Config.Security.InstallPolicy
	policy.Targets = []string{"plugin"}
	expect(t, g, "")
	policy.Targets = []string{}
	expect(t, g, "blocked")
	policy.Exec = nil
	expect(t, g, "has no exec")
	policy.Enabled = false
	expect(t, g, "")
}

func TestLimits(t *testing.T) {
	const hang = "/bin/sleep 600 & wait"
	g, spec := gate(t, hang)
	spec.TimeoutMs = 50
	expect(t, g, "took more than 50ms")
	g, spec = gate(t, hang)
	spec.NoOutputTimeoutMs = 50
	expect(t, g, "silent for 50ms")
	g, spec = gate(t, "while :; do echo noise >&2; done")
	spec.MaxOutputBytes = 1000
	expect(t, g, "maxOutputBytes")
}

func TestTheProgramGetsOnlyItsOwnVariables(t *testing.T) {
	t.Setenv("PASSED", "1")
	t.Setenv("SECRET", "2")
	g, spec := gate(t, `[ "$PASSED$SECRET$SET$1" = 134 ] && `+allow)
	spec.PassEnv, spec.Env, spec.Args = []string{"PASSED"}, map[string]string{"SET": "3"}, []string{"4"}
	expect(t, g, "")
}

func TestAProgramThatOthersCouldChangeIsNotRun(t *testing.T) {
	for want, spoil := range map[string]func(spec *config.PolicyExec, dir string){
		"policy is writable": func(spec *config.PolicyExec, _ string) { clitest.Must(t, os.Chmod(spec.Command, 0o770)) },
		" is writable":       func(_ *config.PolicyExec, dir string) { clitest.Must(t, os.Chmod(dir, 0o777)) },
		"absolute":           func(spec *config.PolicyExec, _ string) { spec.Command = "policy" },
		"not env":            func(spec *config.PolicyExec, _ string) { spec.Command = "/usr/bin/env" },
		"trustedDirs":        func(spec *config.PolicyExec, dir string) { spec.TrustedDirs = []string{dir + "/other"} },
		"not a link": func(spec *config.PolicyExec, dir string) {
			spec.Command = dir + "/link"
			clitest.Must(t, os.Symlink("policy", spec.Command))
		},
		`"./setup.sh" is not an absolute`: func(spec *config.PolicyExec, dir string) {
			spec.Command, spec.Args = dir+"/sh", []string{"-e", "--rcfile=./setup.sh"}
			clitest.Must(t, os.Rename(dir+"/policy", spec.Command))
		},
	} {
		g, spec := gate(t, allow)
		spoil(spec, strings.TrimSuffix(spec.Command, "/policy"))
		expect(t, g, want)
	}
}
