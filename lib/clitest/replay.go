package clitest

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"unicode/utf8"

	"ockit/lib/jscompat"
)

// recorded is one run of OpenClaw's own worker. "$ROOT" in any string stands for the scratch folder.
type recorded struct {
	Name        string
	Tree        map[string]entry
	Args        []string
	Env         map[string]string
	Stdin       json.RawMessage // sent as one line
	StdinText   *string         // or sent as it is
	Ignore      []string        // keys whose values vary; only their types are compared
	IgnorePaths []string        // prefixes left out of the changed files
}

type outcome struct {
	Exit    int               `json:"exit"`
	Stdout  []json.RawMessage `json:"stdout"`
	Changed map[string]*entry `json:"changed"`
}

// entry is a file, link or folder. In a case, a bare string is a file with that text.
type entry struct {
	Text     *string `json:"text,omitempty"`
	Base64   string  `json:"base64,omitempty"`
	Repeat   int     `json:"repeat,omitempty"`
	Mode     string  `json:"mode,omitempty"`
	Symlink  string  `json:"symlink,omitempty"`
	Hardlink string  `json:"hardlink,omitempty"`
	Dir      bool    `json:"dir,omitempty"`
}

func (e *entry) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &e.Text)
	}
	type plain entry
	return json.Unmarshal(data, (*plain)(e))
}

// Replay runs binary on each recorded case in file, and compares its status, output and effect on the files.
func Replay(t *testing.T, file, binary string) {
	t.Helper()
	data, err := os.ReadFile(file)
	Must(t, err)
	syscall.Umask(0o022)
	for line := range bytes.Lines(data) {
		var head struct {
			Name   string
			Expect any
		}
		Must(t, json.Unmarshal(line, &head))
		t.Run(head.Name, func(t *testing.T) {
			t.Parallel()
			root, err := os.MkdirTemp("", "case") // TempDir would put the case's name in every path
			Must(t, err)
			defer os.RemoveAll(root)
			root, err = filepath.EvalSymlinks(root)
			Must(t, err)
			var c recorded
			Must(t, json.Unmarshal(bytes.ReplaceAll(line, []byte("$ROOT"), []byte(root)), &c))
			if got := c.steady(t, c.run(t, root, binary), root); !reflect.DeepEqual(got, head.Expect) {
				t.Errorf("got  %s\nwant %s", encode(t, got), encode(t, head.Expect))
			}
		})
	}
}

func (c *recorded) run(t *testing.T, root, binary string) outcome {
	Write(t, root, Files{"home/": "", "ws/": ""})
	plant(t, root, c.Tree)
	before := survey(t, root)

	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, binary, c.Args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = root, &stdout, &stderr
	cmd.Env = []string{"HOME=" + root + "/home", "PATH=/usr/bin:/bin", "GORACE=" + raceOptions}
	for name, value := range c.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	cmd.Stdin = strings.NewReader(string(c.Stdin) + "\n")
	if c.StdinText != nil {
		cmd.Stdin = strings.NewReader(*c.StdinText)
	}
	if err := cmd.Run(); err != nil && stderr.Len() == 0 {
		t.Errorf("%v, and nothing on stderr", err)
	}
	t.Logf("stderr: %s", &stderr)

	got := outcome{cmd.ProcessState.ExitCode(), []json.RawMessage{}, map[string]*entry{}}
	for line := range bytes.Lines(stdout.Bytes()) {
		got.Stdout = append(got.Stdout, line)
	}
	after := survey(t, root)
	for _, files := range []map[string]*entry{before, after} {
		for path := range files {
			ignored := slices.ContainsFunc(c.IgnorePaths, func(p string) bool { return strings.HasPrefix(path, p) })
			if !ignored && !reflect.DeepEqual(before[path], after[path]) {
				got.Changed[path] = after[path]
			}
		}
	}
	return got
}

// steady masks what varies between runs, as the recorder did.
func (c *recorded) steady(t *testing.T, got outcome, root string) any {
	const long = 2000 // longer strings are recorded by length and digest
	var mask func(value any, key, parent string) any
	mask = func(value any, key, parent string) any {
		if key == "mtimeMs" || slices.Contains(c.Ignore, key) {
			return map[reflect.Kind]string{reflect.Float64: "<number>", reflect.String: "<str>"}[reflect.ValueOf(value).Kind()]
		}
		switch v := value.(type) {
		case map[string]any:
			for k, item := range v {
				v[k] = mask(item, k, key)
			}
		case []any:
			for i, item := range v {
				v[i] = mask(item, key, parent)
			}
		case string:
			if key == "message" && parent == "error" && v != "" {
				return "<message>"
			}
			if n := utf8.RuneCountInString(v); n > long {
				return fmt.Sprintf("<%d characters, sha256 %s>", n, jscompat.Hash([]byte(v)))
			}
		}
		return value
	}
	var value any
	Must(t, json.Unmarshal(bytes.ReplaceAll(encode(t, got), []byte(root), []byte("$ROOT")), &value))
	return mask(value, "", "")
}

func encode(t *testing.T, v any) []byte {
	data, err := json.Marshal(v)
	Must(t, err)
	return data
}

func plant(t *testing.T, root string, tree map[string]entry) {
	for name, e := range tree {
		path := filepath.Join(root, name)
		Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		switch {
		case e.Hardlink != "":
		case e.Symlink != "":
			Must(t, os.Symlink(e.Symlink, path))
		case e.Dir:
			Must(t, os.MkdirAll(path, 0o755))
		default:
			data, err := base64.StdEncoding.DecodeString(e.Base64)
			Must(t, err)
			if e.Text != nil {
				data = []byte(*e.Text)
			}
			Must(t, os.WriteFile(path, bytes.Repeat(data, max(e.Repeat, 1)), 0o644))
		}
	}
	for name, e := range tree { // now that their targets exist
		path := filepath.Join(root, name)
		if e.Hardlink != "" {
			Must(t, os.Link(filepath.Join(root, e.Hardlink), path))
		}
		if mode, err := strconv.ParseUint(e.Mode, 8, 32); err == nil {
			Must(t, os.Chmod(path, fs.FileMode(mode)))
		}
	}
}

// survey describes everything below root.
func survey(tb testing.TB, root string) map[string]*entry {
	found := map[string]*entry{}
	Must(tb, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil || path == root {
			return err
		}
		e := &entry{Dir: info.IsDir()}
		found[path[len(root)+1:]] = e
		if info.Mode()&fs.ModeSymlink != 0 {
			e.Symlink, err = os.Readlink(path)
		} else if !e.Dir {
			var data []byte
			data, err = os.ReadFile(path)
			e.Text, e.Mode = new(string(data)), fmt.Sprintf("%04o", info.Mode().Perm())
		}
		return err
	}))
	return found
}
