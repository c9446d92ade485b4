package main_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"ockit/lib/clitest"
	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == serverArg {
		serveFixture(os.Args[2])
		return
	}
	clitest.Main(m, "oc-codemode")
}

func TestScripts(t *testing.T) {
	t.Parallel()
	clitest.Scripts(t)
}

// outcome is the part of a result that must agree with OpenClaw's.
type outcome struct {
	Status string `json:"status"`
	Code   string `json:"code"`
	Phase  string `json:"failurePhase"`
	Value  any    `json:"value"`
	Output any    `json:"output"`
	Error  string `json:"error"`
	Lines  []int  `json:"lines"`
}

func TestCellsAgreeWithOpenClaw(t *testing.T) {
	t.Parallel()
	archive, err := txtar.ParseFile("testdata/agreed.txt")
	clitest.Must(t, err)
	for _, file := range archive.Files {
		t.Run(file.Name, func(t *testing.T) {
			t.Parallel()
			code, recorded, _ := strings.Cut(string(file.Data), "\n=> ")
			var want outcome
			clitest.Must(t, jscompat.Parse([]byte(recorded), &want))
			if len(want.Lines) == 0 {
				want.Lines = nil
			}
			if got := runCell(t, code); !reflect.DeepEqual(got, want) {
				t.Errorf("got  %+v\nwant %+v", got, want)
			}
		})
	}
}

func runCell(t *testing.T, code string) (got outcome) {
	t.Helper()
	limits := "{timeoutMs: 60000}"
	if match := regexp.MustCompile(`^// limits: {(.*)}`).FindStringSubmatch(code); match != nil {
		limits = "{timeoutMs: 60000, " + match[1] + "}"
	}
	dir := clitest.Tree(t, clitest.Files{"openclaw.json": "{tools: {codeMode: " + limits + "}}"})
	cmd := exec.Command("oc-codemode", "run", "--json", "-e", code, "--config", dir+"/openclaw.json",
		"--tool=echo=cat", "--tool=my-tool=cat", "--tool=text=cat", "--tool=slow=sleep 3; cat", "--tool=fail=echo boom >&2; exit 1")
	out, _ := cmd.Output() // the result says whether it failed
	out = regexp.MustCompile(`result_[0-9a-f-]{36}`).ReplaceAll(out, []byte("result_ID"))
	exact := !strings.Contains(code, "// other words")
	if !exact && jsonrpc.Get(out, "value", "reference") != nil {
		out = jsonrpc.Set(jsonrpc.Set(out, []byte(`""`), "value", "reference", "shape"), []byte(`""`), "value", "reference", "preview")
	}
	clitest.Must(t, jscompat.Parse(out, &got))
	if !exact {
		got.Error = ""
	}
	for _, match := range regexp.MustCompile(`user\.js:(\d+)`).FindAllStringSubmatch(got.Error, -1) {
		if line, _ := strconv.Atoi(match[1]); !slices.Contains(got.Lines, line) {
			got.Lines = append(got.Lines, line)
		}
	}
	got.Error, _, _ = strings.Cut(got.Error, "\n")
	return got
}

// These lines are what an installed plugin sends, and it outlives the release that wrote it.
func TestExecutorProtocol(t *testing.T) {
	t.Parallel()
	executor := clitest.Start(t, exec.Command("oc-codemode", "executor"))
	if line := executor.Line(); !strings.HasPrefix(line, `{"protocol":1,"isolation":"s`) {
		t.Fatal(line)
	}
	transcript, err := os.ReadFile("testdata/protocol.txt")
	clitest.Must(t, err)
	for line := range strings.Lines(string(transcript)) {
		switch arrow, text, _ := strings.Cut(strings.TrimSpace(line), " "); arrow {
		case ">":
			executor.Send(text)
		case "<":
			if got := regexp.MustCompile(`"retainedBytes":[1-9]\d*`).ReplaceAllString(executor.Line(), `"retainedBytes":N`); got != text {
				t.Errorf("got  %s\nwant %s", got, text)
			}
		}
	}
	executor.Stdin.Close()
	if status := executor.Wait(); status != 0 {
		t.Errorf("status %v: %s", status, executor.Stderr())
	}
}

func TestNothingOutlivesAKill(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat("/proc/self/task"); err != nil {
		t.Skip("it needs /proc")
	}
	const stuck = `text("started"); nap(); await new Promise((r) => setTimeout(r)); "a".repeat(4e6).indexOf("a".repeat(2e6) + "b")`
	run := clitest.Start(t, exec.Command("oc-codemode", "run", "--timeout=30s", "--tool=nap=exec sleep 60", "-e", stuck))
	run.Expect("started")
	var pids []string
	clitest.Eventually(t, "the sandbox, a keeper and the tool", func() bool {
		pids = descendants(strconv.Itoa(run.Cmd.Process.Pid))
		return len(pids) == 3
	})
	clitest.Must(t, run.Cmd.Process.Signal(syscall.SIGKILL))
	for _, pid := range pids {
		clitest.Eventually(t, "the end of "+pid, func() bool {
			stat, err := os.ReadFile("/proc/" + pid + "/stat")
			return err != nil || strings.Contains(string(stat), ") Z ")
		})
	}
}

func descendants(pid string) (all []string) {
	stats, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range stats {
		stat, _ := os.ReadFile(path)
		if _, rest, _ := strings.Cut(string(stat), ") "); strings.HasPrefix(rest[min(2, len(rest)):], pid+" ") {
			child := filepath.Base(filepath.Dir(path))
			all = append(append(all, child), descendants(child)...)
		}
	}
	return all
}
