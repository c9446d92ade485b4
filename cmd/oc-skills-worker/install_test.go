package main

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"ockit/lib/clawhub"
	"ockit/lib/clawhub/hubtest"
	"ockit/lib/clitest"
	"ockit/lib/jscompat"
)

// withRegistry points a script at a mock registry that serves its folder "registry", and never at a real one.
func withRegistry(env *testscript.Env) {
	server := httptest.NewServer(hubtest.Handler(env.WorkDir + "/registry"))
	env.Defer(server.Close)
	env.Setenv("OPENCLAW_CLAWHUB_URL", server.URL)
	env.Setenv("CLAWHUB_GITHUB_CODELOAD_BASE_URL", server.URL+"/codeload")
	archives, _ := filepath.Abs("testdata/archives")
	env.Setenv("ARCHIVES", archives)
}

func TestRecordedInstallCases(t *testing.T) { clitest.Replay(t, "testdata/installs.jsonl", binary) }

// site is a scratch folder with a workspace, a home folder, and a registry that has two versions of "tide".
type site struct {
	t        *testing.T
	dir, url string
	ws       clawhub.Workspace
	tokens   atomic.Int32 // how many requests had one
}

func newSite(t *testing.T) *site {
	s := &site{t: t, dir: clitest.Tree(t, clitest.Files{"ws/": "", "home/": "", "tmp/": ""})}
	s.ws.Dir = s.dir + "/ws"
	for _, version := range []string{"1", "2"} {
		clitest.Write(t, s.dir+"/registry/acme/tide/"+version, releaseFiles(version))
	}
	hub := hubtest.Handler(s.dir + "/registry")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.tokens.Add(int32(len(r.Header.Values("Authorization"))))
		hub.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

func releaseFiles(version string) clitest.Files {
	files := clitest.Files{"SKILL.md": "---\ndescription: Version " + version + ".\n---\n"}
	for i := range 8 {
		files[fmt.Sprintf("part%d/%d.md", i%3, i)] = version
	}
	return files
}

func (s *site) command(args ...string) *exec.Cmd {
	cmd := exec.Command(binary, args...)
	cmd.Dir = s.dir
	cmd.Env = []string{
		"HOME=" + s.dir + "/home", "TMPDIR=" + s.dir + "/tmp", "PATH=" + s.dir + "/bin",
		"OPENCLAW_CLAWHUB_URL=" + s.url, "GORACE=" + os.Getenv("GORACE"),
	}
	return cmd
}

func (s *site) run(cmd *exec.Cmd) {
	s.t.Helper()
	if out, err := cmd.CombinedOutput(); err != nil {
		s.t.Errorf("%v: %v\n%s", cmd.Args, err, out)
	}
}

// version returns the version whose files, all of them, are in the skill's folder; "" if there is no folder.
func (s *site) version() string {
	s.t.Helper()
	dir := s.ws.SkillsDir() + "/tide"
	if !s.ws.Exists(dir) {
		return ""
	}
	files := clitest.Read(s.t, dir)
	version, origin := files["part0/0.md"], files[".clawhub/origin.json"]
	delete(files, ".clawhub/origin.json")
	if !maps.Equal(files, releaseFiles(version)) || !strings.Contains(origin, `"installedVersion": "`+version+`"`) {
		s.t.Fatalf("the folder holds no one version: %q with origin %s", files, origin)
	}
	return version
}

// disorder says what is stray, or how the lock file disagrees with the folder; "" if all is well.
func (s *site) disorder() string {
	for _, pattern := range []string{"/tmp/*", "/ws/skills/.*", "/ws/.clawhub/.*"} {
		if stray, _ := filepath.Glob(s.dir + pattern); len(stray) > 0 {
			return "stray " + stray[0]
		}
	}
	version := s.version()
	if link := s.ws.Linker().Link(s.ws.SkillsDir()+"/tide", "tide"); link == nil && version == "" {
		return ""
	} else if _, err := s.ws.PlanRemoval("tide", version); err != nil {
		return err.Error()
	}
	return ""
}

// interruptChanges sends sig at random moments of installs, updates and removals. After each, the folder must
// hold the old version or the new one. settled is then called.
func interruptChanges(t *testing.T, sig syscall.Signal, times int, settled func(*site)) {
	s, random := newSite(t), rand.New(rand.NewPCG(2026, uint64(sig)))
	reach := time.Millisecond // follows the length of a run, whatever the machine's load
	for landed := 0; landed < times && !t.Failed(); {
		old := s.version()
		target := map[string][]string{"": {"1", "2"}, "1": {"", "2"}, "2": {"", "1"}}[old][random.IntN(2)]
		cmd := s.command("install", "ws", "tide", "--force", "--version", target)
		if target == "" {
			cmd = s.command("remove", "ws", "tide")
		}
		clitest.Must(t, cmd.Start())
		timer := time.AfterFunc(time.Duration(random.Int64N(int64(reach))), func() { _ = cmd.Process.Signal(sig) })
		err := cmd.Wait()
		timer.Stop()
		now := s.version()
		switch killed := cmd.ProcessState.ExitCode() < 0; {
		case killed && (now == old || now == target):
			landed++
			reach += reach / 10
		case err == nil && now == target:
			reach -= reach / 4
		default:
			t.Fatalf("%v: %v; version %q became %q", cmd.Args, err, old, now)
		}
		if settled(s); s.version() != now || s.disorder() != "" {
			t.Fatalf("after %v: version %q became %q; %s", cmd.Args, now, s.version(), s.disorder())
		}
	}
}

func TestAKilledChangeIsTidiedByTheNextRun(t *testing.T) {
	t.Parallel()
	untidy := map[bool]int{}
	interruptChanges(t, syscall.SIGKILL, 200, func(s *site) {
		if s.disorder() != "" {
			_, err := s.ws.PlanRemoval("tide", s.version())
			untidy[err != nil && s.version() != ""]++
			if s.command("remove", "ws", "another").Run() == nil {
				t.Error("a skill that is not there was removed")
			}
		}
	})
	if t.Logf("%d kills left a stage, %d also a stale lock file", untidy[false]+untidy[true], untidy[true]); len(untidy) == 0 {
		t.Error("no kill came in the middle of a change")
	}
}

func TestATerminatedChangeLeavesNothing(t *testing.T) {
	t.Parallel()
	interruptChanges(t, syscall.SIGTERM, 80, func(*site) {})
}

func TestRivalProcessesLoseNoLockEntry(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	var group sync.WaitGroup
	const rivals = 12
	for i := range rivals {
		installed, recorded := fmt.Sprint("a", i), fmt.Sprint("b", i)
		clitest.Write(t, s.dir+"/registry/acme/"+installed+"/1", releaseFiles("1"))
		group.Go(func() { s.run(s.command("install", "ws", installed)) })
		group.Go(func() {
			cmd := s.command("ws", "home", "clawhubRecordInstall")
			cmd.Stdin = strings.NewReader(fmt.Sprintf(`{"skillDir":"%s/%s","origin":{"slug":%[2]q}}`, s.ws.SkillsDir(), recorded))
			s.run(cmd)
		})
	}
	group.Wait()
	lock, err := s.ws.ReadLock()
	if got := lock.Skills.Keys(); err != nil || len(got) != 2*rivals || s.disorder() != "" {
		t.Errorf("the lock file has %v, %v; %s", got, err, s.disorder())
	}
}

func TestTheTokenGoesOnlyToTheUsersRegistry(t *testing.T) {
	s := newSite(t)
	withToken := func(args ...string) int32 {
		cmd := s.command(args...)
		cmd.Env = append(cmd.Env, "CLAWHUB_TOKEN=secret")
		s.run(cmd)
		return s.tokens.Swap(0)
	}
	if withToken("install", "ws", "tide", "--version", "1") == 0 {
		t.Error("the registry got no token")
	}
	if withToken("update", "ws", "--registry", s.url+"/another") > 0 || s.version() != "2" {
		t.Error("a registry that only the workspace names got the token, or was not asked")
	}
}

func TestAReadOnlySkillIsInstalledAndRemoved(t *testing.T) {
	s := newSite(t)
	source := s.dir + "/registry/acme/tide/1"
	for _, dir := range []string{source + "/part0", source} {
		clitest.Must(t, os.Chmod(dir, 0o555))
		t.Cleanup(func() { _ = os.Chmod(dir, 0o755) })
	}
	s.run(clitest.Unprivileged(t, s.command("install", "ws", source, "--as", "tide"), s.dir))
	s.run(clitest.Unprivileged(t, s.command("remove", "ws", "tide"), s.dir))
	if left := clitest.Read(t, s.ws.Dir); len(left) > 0 {
		t.Errorf("left: %q", left)
	}
}

func (s *site) encode(v any) string {
	data, err := jscompat.Stringify(v)
	clitest.Must(s.t, err)
	return string(data)
}
