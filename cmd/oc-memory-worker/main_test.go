package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"ockit/lib/clitest"
	"ockit/lib/worker"
)

const binary = "oc-memory-worker"

func TestMain(m *testing.M) { clitest.Main(m, binary) }

func TestRecordedCases(t *testing.T) { clitest.Replay(t, "testdata/memory.jsonl", binary) }

func TestRecordedEdges(t *testing.T) { clitest.Replay(t, "testdata/edges.jsonl", binary) }

func TestScripts(t *testing.T) {
	examples, err := filepath.Abs("../../examples")
	clitest.Must(t, err)
	clitest.Scripts(t, func(env *testscript.Env) { env.Setenv("EXAMPLES", examples) })
}

// command runs the worker in root, which is also its home.
func command(root string, args ...string) *exec.Cmd {
	cmd := exec.Command(binary, args...)
	cmd.Dir, cmd.Env = root, append(os.Environ(), "HOME="+root)
	return cmd
}

type reply struct {
	Result json.RawMessage
	Error  *worker.Error
}

// String is the result, or else the error's name and code.
func (r reply) String() string {
	if r.Error != nil {
		return strings.TrimSpace(r.Error.Name + " " + r.Error.Code)
	}
	return string(r.Result)
}

// ask sends one request to a worker that was started with --stream.
func ask(t *testing.T, child *clitest.Child, request string) (r reply) {
	t.Helper()
	child.Send(request)
	clitest.Must(t, json.Unmarshal([]byte(child.Line()), &r))
	return r
}

func maintain(method string, args ...any) string {
	encoded, _ := json.Marshal(args)
	return fmt.Sprintf(`{"operation":"maintenance","method":%q,"args":%s}`, method, encoded)
}

type commit struct {
	FilePath        string  `json:"filePath"`
	Content         *string `json:"content"`
	ExpectedHash    string  `json:"expectedHash,omitempty"`
	ExpectedContent *string `json:"expectedContent,omitempty"`
	InPlace         bool    `json:"allowInPlaceFallback,omitempty"`
}

func read(path string) string {
	return fmt.Sprintf(`{"operation":"read","params":{"relPath":%q}}`, path)
}

func onFile(operation, path string) string {
	return fmt.Sprintf(`{"operation":%q,"filePath":%q}`, operation, path)
}
