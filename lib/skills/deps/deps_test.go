package deps

import (
	"archive/zip"
	"bytes"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"ockit/lib/clitest"
	"ockit/lib/jscompat"
	"ockit/lib/skills/catalog"
)

// standIns makes PATH hold only the given scripts, each of which logs its command line in the returned file.
func standIns(t *testing.T, scripts map[string]string) (log string) {
	dir := clitest.Tree(t, clitest.Files{"calls": ""})
	t.Setenv("PATH", dir)
	t.Setenv("HOME", dir)
	for name, body := range scripts {
		text := "#!/bin/sh\necho \"${0##*/} $*\" >>\"$HOME/calls\"\n" + body + "\n"
		clitest.Must(t, os.WriteFile(dir+"/"+name, []byte(text), 0o755))
	}
	return dir + "/calls"
}

// withoutBrew keeps a test from finding the machine's own Homebrew.
var withoutBrew = Installer{brewDirs: []string{}}

var goRecipe = Request{Spec: catalog.Recipe{Kind: "go", Module: "example.org/kit@v1"}}

func TestGoFromApt(t *testing.T) {
	const sudo = `case $1 in -k) echo "    Options: !setenv, !authenticate";; *) shift; exec "$@";; esac`
	const addGo = `[ "$1" != install ] || /bin/mv "$HOME/later-go" "$HOME/go"`
	for name, c := range map[string]struct {
		aptGet, candidate, lastCall, skip string
		ok                                bool
	}{
		"recent":       {aptGet: addGo, candidate: "2:1.22~2", lastCall: "go install example.org/kit@v1", ok: true},
		"old":          {aptGet: addGo, candidate: "2:1.19~1", lastCall: "apt-cache policy golang-go", skip: "go"},
		"none":         {aptGet: addGo, candidate: "(none)", lastCall: "apt-cache policy golang-go", skip: "go"},
		"update fails": {aptGet: "exit 100", candidate: "(none)", lastCall: "apt-cache policy golang-go"},
		"all fails":    {aptGet: "exit 100", candidate: "1.24", lastCall: aptInstall},
	} {
		log := standIns(t, map[string]string{
			"sudo": sudo, "apt-get": c.aptGet, "apt-cache": "echo '  Candidate: " + c.candidate + "'", "later-go": "",
		})
		result := withoutBrew.Install(t.Context(), goRecipe)
		calls, err := os.ReadFile(log)
		if err != nil || result.OK != c.ok || result.SkipReason != c.skip || !strings.HasSuffix(string(calls), c.lastCall+"\n") {
			t.Errorf("%s: got %+v after\n%s", name, result, calls)
		}
	}
}

func TestSudoMustNeedNoPassword(t *testing.T) {
	for body, want := range map[string]bool{
		`echo "Options: !authenticate"`: true, `echo "Options: authenticate"`: false, `echo "Options: !authenticate"; exit 1`: false,
	} {
		standIns(t, map[string]string{"sudo": body})
		if result := (job{ctx: t.Context()}).sudoAllows([]string{"true"}); result.OK != want {
			t.Errorf("%s: got %+v", body, result)
		}
	}
}

func TestAMissingManagerIsNamed(t *testing.T) {
	standIns(t, nil)
	for _, recipe := range []catalog.Recipe{goRecipe.Spec, {Kind: "uv", Package: "kit"}, {Kind: "brew", Formula: "kit"}} {
		result := withoutBrew.Install(t.Context(), Request{Spec: recipe})
		if result.OK || result.Code != nil || !strings.HasPrefix(result.Message, recipe.Kind+" is not installed") {
			t.Errorf("got %+v", result)
		}
	}
}

func TestOutputIsBounded(t *testing.T) {
	standIns(t, map[string]string{"uv": `s=0123456789; for i in 1 2 3 4 5; do s=$s$s$s$s$s$s$s$s$s$s; done
		echo $s$s$s$s; echo end; printf 'note\nError: no  luck\nbye' >&2; exit 3`})
	result := withoutBrew.Install(t.Context(), Request{Spec: catalog.Recipe{Kind: "uv", Package: "kit"}})
	if len(result.Stdout) != maxOutputBytes-1 || !strings.HasSuffix(result.Stdout, "9\nend") || result.Message != "uv failed (exit 3): Error: no luck" {
		t.Errorf("%d bytes of output, message %q", len(result.Stdout), result.Message)
	}
}

func zipOf(t *testing.T, names ...string) string {
	var data bytes.Buffer
	w := zip.NewWriter(&data)
	for _, name := range names {
		content, err := w.Create(name)
		clitest.Must(t, err)
		_, err = io.WriteString(content, "new")
		clitest.Must(t, err)
	}
	clitest.Must(t, w.Close())
	return data.String()
}

func TestDownload(t *testing.T) {
	kit := zipOf(t, "kit/bin/run", "kit/README")
	served := clitest.Tree(t, clitest.Files{"tool": "text", "kit.zip": kit, "kit": kit, "evil.zip": zipOf(t, "a", "../b")})
	server := httptest.NewServer(http.FileServer(http.Dir(served)))
	defer server.Close()
	old := clitest.Files{"bin/run": "old", "bin/other": "old", "out": "-> ../..", stageName + "/left": "by a killed run"}
	for name, c := range map[string]struct {
		recipe catalog.Recipe
		want   clitest.Files // what is added; nil for a failure
	}{
		"a file": {catalog.Recipe{URL: "/tool?x=1", TargetDir: new("a/b"), SHA256: jscompat.Hash([]byte("text"))}, clitest.Files{"a/b/tool": "text"}},
		"an archive": {
			catalog.Recipe{URL: "/kit.zip", StripComponents: new(1.5)},
			clitest.Files{"kit.zip": kit, "bin/run": "new", "README": "new", stageName + "/left": ""},
		},
		"a declared archive": {
			catalog.Recipe{URL: "/kit", Archive: new("ZIP"), TargetDir: new("a"), StripComponents: new(2.0)},
			clitest.Files{"a/kit": kit, "a/run": "new", stageName + "/left": ""},
		},
		"an archive kept whole": {catalog.Recipe{URL: "/kit.zip", Extract: new(false)}, clitest.Files{"kit.zip": kit}},
		"another digest":        {catalog.Recipe{URL: "/tool", SHA256: jscompat.Hash(nil)}, nil},
		"not found":             {catalog.Recipe{URL: "/nothing"}, nil},
		"not an archive":        {catalog.Recipe{URL: "/tool", Extract: new(true)}, nil},
		"an unsafe archive":     {catalog.Recipe{URL: "/evil.zip"}, nil},
		"a target outside":      {catalog.Recipe{URL: "/tool", TargetDir: new("..")}, nil},
		"a link that leads out": {catalog.Recipe{URL: "/tool", TargetDir: new("out")}, nil},
	} {
		state := clitest.Tree(t, nil)
		t.Setenv("OPENCLAW_STATE_DIR", state)
		clitest.Write(t, state+"/tools/kit", old)
		want := clitest.Read(t, state)
		for path, text := range c.want {
			want["tools/kit/"+path] = text
		}
		maps.DeleteFunc(want, func(_, text string) bool { return text == "" })
		c.recipe.Kind, c.recipe.URL = "download", server.URL+c.recipe.URL
		result := Installer{client: server.Client()}.Install(t.Context(), Request{SkillKey: "kit", Spec: c.recipe})
		if got := clitest.Read(t, state); result.OK != (c.want != nil) || !maps.Equal(got, want) {
			t.Errorf("%s: got %+v and %q", name, result, got)
		}
	}
}

func TestPreferred(t *testing.T) {
	ids := func(kinds string, preferBrew bool) (ids string) {
		recipes := []catalog.Recipe{{Kind: "uv", OS: []string{"win32"}}}
		for kind := range strings.FieldsSeq(kinds) {
			recipes = append(recipes, catalog.Recipe{Kind: kind})
		}
		for _, option := range Preferred(Options(recipes), preferBrew) {
			ids += option.ID + " "
		}
		return ids
	}
	standIns(t, nil)
	got := ids("brew go node", true) + ids("brew download", true) + ids("download download", true)
	standIns(t, map[string]string{"brew": ""})
	got += ids("node brew", true) + ids("brew node", false) + ids("go brew", false)
	if want := "node-3 download-2 download-1 download-2 brew-2 node-2 brew-2 "; got != want {
		t.Errorf("got %s", got)
	}
}
