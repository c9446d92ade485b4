package main

import (
	"fmt"
	"maps"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"ockit/lib/clitest"
	"ockit/lib/skills/install"
)

const (
	agree      = `{"decision":null}`
	disagree   = `{"decision":{"error":"no"}}`
	applyLine  = `{"type":"prepared","phase":"apply"}`
	rollback   = `{"type":"prepared","phase":"rollback"}`
	refusedEnd = `{"type":"result","result":{"ok":false,"error":"no"}}`
)

// startRemoval installs a skill and sends the plan of its removal. It returns the files as they were.
func (s *site) startRemoval(reportChange bool) (*clitest.Child, clitest.Files) {
	s.run(s.command("install", "ws", "tide"))
	plan, err := s.ws.PlanRemoval("tide", "2")
	clitest.Must(s.t, err)
	child := clitest.Start(s.t, s.command("ws", "home", "removeSkill"))
	child.Send(s.encode(install.RemoveRequest{Plan: *plan, ReportChange: reportChange}))
	return child, clitest.Read(s.t, s.ws.Dir)
}

func answerEach(child *clitest.Child, times int, line string) {
	for range times {
		child.Expect(line)
		child.Send(agree)
	}
}

func TestRemovalReportsItsChange(t *testing.T) {
	s := newSite(t)
	child, _ := s.startRemoval(true)
	answerEach(child, 5, applyLine)
	want := `{"type":"prepared","phase":"committed","event":{"action":"removed","source":"clawhub","workspaceDir":"` +
		s.ws.Dir + `","before":{"name":"tide","skillKey":"tide","description":"Version 2."`
	if got := child.Line(); !strings.HasPrefix(got, want) {
		t.Errorf("got %s", got)
	}
	child.Send(disagree)
	child.Expect(`{"type":"result","result":{"ok":true}}`)
	if child.Wait().ExitStatus() != 0 || s.version() != "" || s.disorder() != "" {
		t.Errorf("version %q; %s; stderr: %s", s.version(), s.disorder(), child.Stderr())
	}
}

func TestAStoppedRemovalChangesNothing(t *testing.T) {
	for agreed, rollbacks := range []int{0, 1, 1, 2} {
		for how, stop := range map[string]func(*clitest.Child){
			"refused": func(child *clitest.Child) {
				child.Send(disagree)
				answerEach(child, rollbacks, rollback)
				child.Expect(refusedEnd)
			},
			"abandoned":  func(child *clitest.Child) { child.Stdin.Close() },
			"terminated": func(child *clitest.Child) { clitest.Must(t, child.Cmd.Process.Signal(syscall.SIGTERM)) },
		} {
			s := newSite(t)
			child, before := s.startRemoval(false)
			answerEach(child, agreed, applyLine)
			child.Expect(applyLine)
			stop(child)
			if child.Wait(); !maps.Equal(clitest.Read(t, s.ws.Dir), before) {
				t.Errorf("%s after %d checkpoints: the files changed", how, agreed)
			}
		}
	}
}

func TestAnEditDuringARemovalIsKept(t *testing.T) {
	s := newSite(t)
	child, want := s.startRemoval(false)
	answerEach(child, 3, applyLine)
	child.Expect(applyLine)
	want["skills/tide/mine.md"] = "an edit"
	clitest.Write(t, s.ws.Dir, want)
	child.Send(agree)
	if got := child.Line(); !strings.Contains(got, "local edits") || !maps.Equal(clitest.Read(t, s.ws.Dir), want) {
		t.Errorf("got %s and %q", got, clitest.Read(t, s.ws.Dir))
	}
}

func TestAConfinedWorkerWritesNothingOutside(t *testing.T) {
	s := newSite(t)
	s.run(s.command("install", "ws", "tide"))
	plan, err := s.ws.PlanRemoval("tide", "2")
	clitest.Must(t, err)
	upload := s.dir + "/home/" + uploadsDir + "/upload"
	clitest.Write(t, upload, releaseFiles("1"))
	clitest.Must(t, os.Rename(s.ws.SkillsDir(), s.dir+"/outside"))
	clitest.Must(t, os.Symlink("../outside", s.ws.SkillsDir()))
	before := clitest.Read(t, s.dir)
	for operation, request := range map[string]string{
		"applyRoot":            fmt.Sprintf(`{"extractedRoot":%q,"slug":"tide","mode":"update"}`+"\n"+agree, upload),
		"removeSkill":          s.encode(install.RemoveRequest{Plan: *plan}),
		"recordSource":         `{"origin":{"slug":"tide"}}`,
		"clawhubRecordInstall": fmt.Sprintf(`{"skillDir":%q,"origin":{"slug":"tide"}}`, plan.TargetDir),
		"clawhubReadFiles":     fmt.Sprintf(`{"skillDir":%q}`, plan.TargetDir),
		"clawhubPlanRemoval":   `{"slug":"tide","expectedVersion":"2"}`,
	} {
		cmd := s.command("--confine", "ws", "--confine", "home", "ws", "home", operation)
		cmd.Stdin = strings.NewReader(request)
		out, _ := cmd.CombinedOutput()
		if !strings.Contains(string(out), "outside the permitted folders") || !maps.Equal(clitest.Read(t, s.dir), before) {
			t.Errorf("%s: got %s", operation, out)
		}
	}
}

// standIn makes a package manager of a script.
func (s *site) standIn(name, body string) {
	clitest.Write(s.t, s.dir, clitest.Files{"bin/" + name: "#!/bin/sh\n" + body + "\n"})
	clitest.Must(s.t, os.Chmod(s.dir+"/bin/"+name, 0o755))
}

const npmRequest = `{"skillKey":"tide","spec":{"kind":"node","package":"tide"},"preferences":{"nodeManager":"npm"},"timeoutMs":900000}`

func TestNpmGetsOpenClawsPrefix(t *testing.T) {
	s := newSite(t)
	s.standIn("npm", `[ -d "$npm_config_prefix" ] && echo "$NPM_CONFIG_PREFIX $*"`)
	cmd := clitest.Unprivileged(t, s.command("ws", "home", "installDependencies"), s.dir)
	cmd.Stdin = strings.NewReader(npmRequest)
	out, err := cmd.Output()
	if want := s.dir + "/home/.openclaw/tools/node/npm install -g --ignore-scripts tide"; !strings.Contains(string(out), want) {
		t.Errorf("got %s, %v", out, err)
	}
}

func TestNoPackageManagerOutlivesTheWorker(t *testing.T) {
	for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		s := newSite(t)
		s.standIn("yarn", `/bin/sleep 600 & echo $! >"$HOME/pid"; wait`)
		child := clitest.Start(t, s.command("ws", "home", "installDependencies"))
		child.Send(strings.Replace(npmRequest, "npm", "yarn", 1))
		child.Stdin.Close()
		var pid int
		clitest.Eventually(t, "the manager has a child", func() bool {
			text, _ := os.ReadFile(s.dir + "/home/pid")
			pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
			return pid > 0
		})
		clitest.Must(t, child.Cmd.Process.Signal(sig))
		child.Wait()
		clitest.Eventually(t, "that child is gone", func() bool { return syscall.Kill(pid, 0) != nil })
	}
}
