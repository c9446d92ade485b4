package install

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"

	"ockit/lib/clawhub"
	"ockit/lib/clitest"
	"ockit/lib/safefs"
)

const (
	lockPath  = ".clawhub/lock.json"
	skillPath = "skills/tide/SKILL.md"
	stagePath = "skills/.ockit-install-KILLED/"
	oldLock   = `{"version":1,"skills":{"tide":{"version":"1"}}}`
)

// The journals here are literal samples of the format, which every later release must read.
func TestTidyAfterAKill(t *testing.T) {
	const update = `{"version":1,"slug":"tide","inode":"%d","track":true,"entry":{"version":"2"}}`
	const removal = `{"version":1,"slug":"tide","inode":"%d","track":true}`
	const newLock = "{\n  \"version\": 1,\n  \"skills\": {\n    \"tide\": {\n      \"version\": \"2\"\n    }\n  }\n}\n"
	old := clitest.Files{skillPath: "old", lockPath: oldLock}
	for moment, c := range map[string]struct {
		journal     string
		files, want clitest.Files
	}{
		"while copying":   {"", clitest.Files{skillPath: "old", stagePath + "new/SKILL.md": "new"}, old},
		"before the swap": {update, clitest.Files{skillPath: "old", stagePath + "new/SKILL.md": "new"}, old},
		"between renames": {update, clitest.Files{stagePath + "old/SKILL.md": "old", stagePath + "new/SKILL.md": "new"}, old},
		"after the swap": {
			update, clitest.Files{skillPath: "new", stagePath + "new/SKILL.md": "old"},
			clitest.Files{skillPath: "new", lockPath: newLock},
		},
		"before a removal": {removal, clitest.Files{skillPath: "old"}, old},
		"after a removal": {
			removal, clitest.Files{stagePath + "old/SKILL.md": "old"},
			clitest.Files{lockPath: "{\n  \"version\": 1,\n  \"skills\": {}\n}\n"},
		},
	} {
		c.files[lockPath] = oldLock
		dir := clitest.Tree(t, c.files)
		var newFolder safefs.Info
		for path, text := range c.files {
			if text == "new" {
				newFolder, _ = safefs.Stat(dir + "/" + strings.TrimSuffix(path, "SKILL.md"))
			}
		}
		if c.journal != "" {
			clitest.Write(t, dir, clitest.Files{stagePath + "journal.json": fmt.Sprintf(c.journal, newFolder.Ino)})
		}
		clitest.Must(t, Tidy(clawhub.Workspace{Dir: dir}))
		if got := clitest.Read(t, dir); !maps.Equal(got, c.want) {
			t.Errorf("killed %s: got %q", moment, got)
		}
	}
}

func TestTidyLeavesWhatIsNotItsOwn(t *testing.T) {
	later := clitest.Files{stagePath + "journal.json": `{"version":2,"slug":"tide"}`}
	ws := clawhub.Workspace{Dir: clitest.Tree(t, later)}
	clitest.Must(t, inStage(ws, func(_ context.Context, live *stage) error {
		err := Tidy(ws)
		if !ws.Exists(live.dir.Name()) {
			t.Error("the stage of a live process was deleted")
		}
		return err
	}))
	if got := clitest.Read(t, ws.Dir); !maps.Equal(got, later) {
		t.Errorf("got %q", got)
	}
}

func TestAFailedCommitPutsTheOldSkillBack(t *testing.T) {
	for _, installs := range []bool{true, false} {
		for cause, lock := range map[string]string{"a late edit": oldLock, "a broken lock file": "{"} {
			files := clitest.Files{skillPath: "old", lockPath: lock}
			ws := clawhub.Workspace{Dir: clitest.Tree(t, files)}
			err := inStage(ws, func(ctx context.Context, s *stage) error {
				if installs {
					clitest.Must(t, s.build(func(root *os.Root) error { return root.WriteFile("SKILL.md", []byte("new"), 0o644) }))
				}
				return s.commit(ctx, journal{Slug: "tide", Track: true}, func(dir string) error {
					if moved := strings.Contains(dir, stagePrefix); moved && lock == oldLock {
						return errors.New("edited")
					}
					return nil
				})
			})
			if got := clitest.Read(t, ws.Dir); err == nil || !maps.Equal(got, files) {
				t.Errorf("%s, installs %v: got %v and %q", cause, installs, err, got)
			}
		}
	}
}

// The origin file is a literal sample of the format, with our own field.
func TestARecordedSourceCanBeRemoved(t *testing.T) {
	in := Installer{Workspace: clawhub.Workspace{Dir: clitest.Tree(t, clitest.Files{
		skillPath: "text", "skills/tide/link": "-> SKILL.md",
		"skills/tide/.openclaw/source-origin.json": `{"version":1,"source":"git","spec":"git:file:///tide@v1","slug":"tide",
			"installedAt":1767225600000,"git":{"url":"file:///tide","ref":"v1","commit":"abc","resolvedAt":"2026-01-01T00:00:00.000Z"},
			"fileTreeSha256":"sha256:3f6f64b08f1c9c20944ea7f2dc2dbbc946c66367ee75cee729871fd3aadb3383"}`,
	})}}
	if result, err := in.Remove("tide"); err != nil || result.PreviousVersion != "abc" || in.Workspace.Exists(result.TargetDir) {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestParseGit(t *testing.T) {
	for source, want := range map[string]string{
		"git:acme/tide":                         "https://github.com/acme/tide.git ",
		"GIT:github.com/acme/tide.git@v1":       "https://github.com/acme/tide.git v1",
		"https://host.example/a/b.git#fix/a@b":  "https://host.example/a/b.git fix/a@b",
		"git:https://u:p@host.example/a@fix/b":  "https://host.example/a fix/b",
		"https://token@host.example/@scope/a":   "https://host.example/@scope/a ",
		"ssh://git:p@host.example/a":            "ssh://git@host.example/a ",
		"git://host.example/a":                  "git://host.example/a ",
		"git@host.example:a/b.git@v1":           "git@host.example:a/b.git v1",
		"git:/srv/a#v1":                         "/srv/a v1",
		"git:ext::sh -c date":                   "",
		"git:--upload-pack=date@host.example:a": "",
		"git:acme/tide#--force":                 "",
		"https://host.example/a.zip":            "",
		"git:":                                  "",
	} {
		repo, ref, err := parseGit(source)
		got := withoutSecrets(repo) + " " + ref
		if err != nil {
			got = ""
		}
		if got != want {
			t.Errorf("%s: got %q, %v", source, got, err)
		}
	}
}
