package kit_test

import (
	"crypto/rand"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"ockit/lib/clawhub/hubtest"
	"ockit/lib/clitest"
)

const (
	policyKeys = `security: {installPolicy: {enabled: true, exec: {source: "exec", command: "$ROOT/bin/policy", passEnv: ["PATH"]}}}`
	// policyProgram keeps its request, and judges a skill by the text of its SKILL.md.
	policyProgram = `#!/bin/sh
cat > "$ROOT/asked"
case $(cat "$(sed 's/.*"sourcePath":"\([^"]*\)".*/\1/' "$ROOT/asked")/SKILL.md") in
*harmful*) echo '{"protocolVersion":1,"decision":"block","reason":"it is harmful"}' ;;
*dubious*) echo '{"protocolVersion":1,"decision":"warn","reason":"it is dubious"}' ;;
*Steps*) echo '{"protocolVersion":1,"decision":"allow"}' ;;
esac
`
	needsWidget = `metadata: {"openclaw": {"requires": {"bins": ["widget"]}, "install": [{"id": "npm", "kind": "node", "package": "widget"}]}}`
	fakeNpm     = "#!/bin/sh\necho \"$@\" > \"$ROOT/bin/widget\" && chmod +x \"$ROOT/bin/widget\"\n"
)

func TestSkillSources(t *testing.T) {
	everywhere(t, `skills: {load: {extraDirs: ["$ROOT/extra"]}, entries: {off: {enabled: false}}}`, clitest.Files{
		"extra/both/SKILL.md": skill("both", "the gateway's"), "extra/shared/SKILL.md": skill("shared", "extra"),
		"WS/skills/both/SKILL.md": skill("both", "the workspace's"), "WS/skills/both/more/a.txt": "detail",
		"WS/skills/off/SKILL.md": skill("off", "off"), "WS/skills/needy/SKILL.md": skill("needy", "needy", needsWidget),
	}, func(s *site) {
		has(s, s.call("skills_list", `{}`), "the workspace's", `"shared"`, "!the gateway's", `!"off"`, "!needy", "!decoy")
		has(s, s.call("skills_read", `{"name":"both"}`), "Steps of the workspace's.")
		has(s, s.call("skills_read", `{"name":"shared"}`), "Steps of extra.")
		has(s, s.call("skills_read", `{"name":"both","path":"./more/a.txt"}`), `"content":"detail"`)
		has(s, s.call("skills_read", `{"name":"both","path":"../off/SKILL.md"}`), "400 ")
		has(s, s.call("skills_read", `{"name":"off"}`), "400 ")
		has(s, s.ask("skills.status", `{}`), `"missing":{"bins":["widget"]`, `"disabled":true`, `"source":"openclaw-extra"`)

		s.write(clitest.Files{"WS/skills/late/SKILL.md": skill("late", "late"), "extra/shared/SKILL.md": skill("shared", "edited")})
		s.soon("skills_list", `{}`, `"late"`)
		s.soon("skills_list", `{}`, "edited")
	})
}

func TestSkillsWithoutAWatch(t *testing.T) {
	everywhere(t, `skills: {load: {watch: false}}`, clitest.Files{"WS/skills/a/SKILL.md": skill("a", "first")}, func(s *site) {
		has(s, s.call("skills_list", `{}`), "first")
		s.write(clitest.Files{"WS/skills/a/SKILL.md": skill("a", "second")})
		has(s, s.call("skills_list", `{}`), "first")
		has(s, s.ask("skills.status", `{}`), "second")
		has(s, s.call("skills_list", `{}`), "second")
	})
}

func TestInstallAndRemoveASkill(t *testing.T) {
	var large strings.Builder // several messages of the stream
	for large.Len() < 3<<19 {
		large.WriteString(rand.Text())
	}
	everywhere(t, policyKeys, clitest.Files{
		"bin/policy": policyProgram, "src/good/SKILL.md": skill("good", "useful"), "src/good/data/large.txt": large.String(),
		"src/good/run.sh": "", "src/bad/SKILL.md": skill("bad", "harmful"), "src/odd/SKILL.md": skill("odd", "dubious"),
	}, func(s *site) {
		install := func(name, more string) string {
			return s.ask("skills.install", `{"source":"path","spec":"$ROOT/src/`+name+`"`+more+`}`)
		}
		clitest.Must(s, os.Chmod(s.path("src/good/run.sh"), 0o755))
		has(s, s.call("skills_list", `{}`), "!useful")
		has(s, install("good", ""), `"ok":true`, s.path("WS/skills/good"))
		has(s, s.read("asked"), `"mode":"install"`, `"kind":"local-path"`)
		has(s, s.call("skills_list", `{}`), "useful")
		equal(s, s.read("WS/skills/good/data/large.txt"), large.String())
		if info, err := os.Stat(s.path("WS/skills/good/run.sh")); err != nil || info.Mode()&0o100 == 0 {
			s.Errorf("run.sh is not executable: %v", err)
		}

		s.write(clitest.Files{"src/good/SKILL.md": skill("good", "better")})
		has(s, install("good", ""), "INVALID_REQUEST", "already")
		has(s, install("good", `,"force":true`), `"ok":true`)
		has(s, s.read("asked"), `"mode":"update"`)
		s.write(clitest.Files{"src/good/SKILL.md": skill("good", "harmful")})
		has(s, install("good", `,"force":true`), "it is harmful")
		has(s, s.read("WS/skills/good/SKILL.md"), "better")

		has(s, install("bad", ""), "INVALID_REQUEST", "it is harmful")
		has(s, install("odd", ""), "acknowledgeInstallPolicyWarning")
		has(s, install("none", ""), "INVALID_REQUEST")
		equal(s, s.read("WS/skills/bad/SKILL.md")+s.read("WS/skills/odd/SKILL.md"), "absentabsent")
		has(s, install("odd", `,"acknowledgeInstallPolicyWarning":true`), `"ok":true`)

		s.write(clitest.Files{"WS/skills/mine/SKILL.md": skill("mine", "handmade")})
		has(s, s.ask("skills.remove", `{"slug":"mine"}`), `"code":"INVALID_REQUEST"`, "force")
		has(s, s.ask("skills.remove", `{"slug":"mine","force":true}`), `"ok":true`)
		has(s, s.ask("skills.remove", `{"slug":"odd"}`), `"ok":true`, s.path("WS/skills/odd"))
		has(s, s.ask("skills.remove", `{"slug":"","force":true}`), "INVALID_REQUEST")
		has(s, s.call("skills_list", `{}`), "better", "!dubious", "!handmade")
		if left := clitest.Read(s, s.path("state/ockit/staging")); len(left) > 0 {
			s.Errorf("%d files are left in the staging folder", len(left))
		}
	})
}

func TestInstallFromClawHub(t *testing.T) {
	hub := httptest.NewServer(hubtest.Handler(clitest.Tree(t, clitest.Files{"acme/maps/1.0.0/SKILL.md": skill("maps", "routes")})))
	t.Cleanup(hub.Close)
	everywhere(t, policyKeys, clitest.Files{"bin/policy": policyProgram, ".env": "OPENCLAW_CLAWHUB_URL=" + hub.URL}, func(s *site) {
		has(s, s.ask("skills.install", `{"source":"clawhub","slug":"maps"}`), `"version":"1.0.0"`)
		has(s, s.read("asked"), `"kind":"clawhub"`, `"version":"1.0.0"`)
		has(s, s.read("WS/.clawhub/lock.json"), `"maps"`)
		has(s, s.ask("skills.status", `{}`), `"status":"linked"`)
		has(s, s.ask("skills.remove", `{"slug":"maps"}`), `"ok":true`)
		has(s, s.read("WS/.clawhub/lock.json"), `!"maps"`)
		equal(s, s.read("WS/skills/maps/SKILL.md"), "absent")
	})
}

func TestInstallFromGit(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip(err)
	}
	s := remote(t, policyKeys, clitest.Files{"bin/policy": policyProgram, "repo/SKILL.md": skill("tides", "tables")})
	commit := exec.Command("sh", "-c", "git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm first")
	commit.Dir, commit.Env = s.path("repo"), s.Env
	clitest.Must(t, commit.Run())
	has(t, s.ask("skills.install", `{"source":"git","spec":"$ROOT/repo"}`), `"slug":"tides"`)
	has(t, s.read("asked"), `"kind":"git"`, `"commit":"`)
	has(t, s.call("skills_read", `{"name":"tides"}`), "Steps of tables.")
}

func TestInstallDependencies(t *testing.T) {
	everywhere(t, policyKeys, clitest.Files{
		"bin/policy": policyProgram, "bin/npm": fakeNpm,
		"WS/skills/good/SKILL.md": skill("good", "useful", needsWidget), "WS/skills/bad/SKILL.md": skill("bad", "harmful", needsWidget),
	}, func(s *site) {
		has(s, s.ask("skills.install", `{"name":"bad","installId":"npm"}`), "it is harmful")
		has(s, s.ask("skills.install", `{"name":"good","installId":"brew"}`), "no installer")
		equal(s, s.read("bin/widget"), "absent")
		has(s, s.ask("skills.install", `{"name":"good","installId":"npm"}`), `"ok":true`)
		has(s, s.read("bin/widget"), "install -g", "widget")
		has(s, s.call("skills_list", `{}`), "useful")
		if s.node != nil { // its path would mean nothing here
			has(s, s.read("asked"), `"sourcePath":"`+s.path("state/ockit/staging"))
		}
	})
}

func TestANodeMustAllowInstalls(t *testing.T) {
	s := declared(t, "", clitest.Files{"bin/npm": fakeNpm, "WS/skills/a/SKILL.md": skill("a", "a", needsWidget), "src/SKILL.md": skill("b", "b")})
	has(t, s.ask("skills.install", `{"source":"path","spec":"$ROOT/src"}`), unavailable)
	s.StartNode()
	has(t, s.ask("skills.install", `{"source":"path","spec":"$ROOT/src"}`), "--allow-install")
	has(t, s.ask("skills.remove", `{"slug":"a","force":true}`), "--allow-install")
	has(t, s.ask("skills.install", `{"name":"a","installId":"npm"}`), "--allow-install")
	has(t, s.ask("skills.status", `{}`), `"name":"a"`, `!"name":"b"`, `"missing":{"bins":["widget"]`)
}
