package config

import (
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"ockit/lib/clitest"
)

// inHome makes a home folder that holds files, and the process's own.
func inHome(t *testing.T, files clitest.Files) string {
	home := clitest.Tree(t, files)
	t.Setenv("HOME", home)
	for _, name := range []string{"HOME", "STATE_DIR", "CONFIG_PATH", "INCLUDE_ROOTS"} {
		t.Setenv("OPENCLAW_"+name, "")
	}
	return home
}

func load(t *testing.T, files clitest.Files) *Config {
	t.Helper()
	inHome(t, files)
	c, err := Load("")
	clitest.Must(t, err)
	return c
}

const file = ".openclaw/openclaw.json"

func TestFind(t *testing.T) {
	for _, c := range []struct{ has, variable, value, want string }{
		{"x", "HOME", "", file},
		{".clawdbot/clawdbot.json", "HOME", "", ".clawdbot/clawdbot.json"},
		{".openclaw/clawdbot.json", "HOME", "", ".openclaw/clawdbot.json"},
		{file, "HOME", "~/h", "h/" + file},
		{file, "STATE_DIR", " ~/s ", "s/openclaw.json"},
		{file, "CONFIG_PATH", "~/c.json", "c.json"},
	} {
		home := inHome(t, clitest.Files{c.has: "{}"})
		t.Setenv("OPENCLAW_"+c.variable, c.value)
		if got := Find(); got != filepath.Join(home, c.want) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestOnlyANamedFileMustExist(t *testing.T) {
	if c := load(t, nil); c.Path != "" || c.Agent("").ID != "main" {
		t.Errorf("got %+v", c)
	}
	if _, err := Load("absent.json"); err == nil {
		t.Error("a missing file loaded")
	}
}

func TestIncludesAndVariables(t *testing.T) {
	t.Setenv("FROM_PROCESS", "p")
	c := load(t, clitest.Files{
		file: "\ufeff{ // settings\r\n env: {vars: {FROM_CONFIG: 'c', FROM_FILE: 'loses'}},\r\n" +
			" skills: {$include: ['a.json', 'sub/b.json'], allowBundled: ['last']}}",
		".openclaw/a.json":     `{allowBundled: ["${FROM_PROCESS}${FROM_FILE}${FROM_CONFIG}"], limits: {maxSkillFileBytes: 1}}`,
		".openclaw/sub/b.json": `{allowBundled: {$include: "c.json"}, limits: {maxSkillFileBytes: 2e3}}`,
		".openclaw/sub/c.json": `["$${FROM_PROCESS}", "${NOT_SET}", "${lower}"]`,
		".openclaw/.env":       "\ufeffFROM_PROCESS=loses\r\n# note\r\nexport FROM_FILE = 'f' # note\r\n",
	})
	want := []string{"pfc", "${FROM_PROCESS}", "${NOT_SET}", "${lower}", "last"}
	if got := c.Skills; !reflect.DeepEqual(got.AllowBundled, want) || *got.Limits.MaxSkillFileBytes != 2000 {
		t.Errorf("got %+v", got)
	}
	if value, ok := c.Lookup("skills.allowBundled.4"); !ok || value != "last" {
		t.Errorf("got %v, %t", value, ok)
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"{\n a: 1\n b: 2}":   "openclaw.json: line 3, column 2",
		"[]":                 "must be an object",
		"\xff\xfe{\x00}\x00": "UTF-16",
		`{skills: {load: {extraDirs: "secret"}}}`:     "skills.load.extraDirs must be a list",
		`{skills: {entries: {a: {enabled: "no"}}}}`:   "skills.entries.a.enabled must be true or false",
		`{security: {installPolicy: {enable: true}}}`: `unknown key "enable"`,
		`{$include: "openclaw.json"}`:                 "includes itself",
		`{$include: "absent.json"}`:                   "absent.json: no such file",
		`{$include: "../outside.json"}`:               "OPENCLAW_INCLUDE_ROOTS",
		`{$include: "link.json"}`:                     "OPENCLAW_INCLUDE_ROOTS",
		`{$include: 1}`:                               "must be a path",
		`{$include: "list.json", a: 1}`:               "to hold an object",
	} {
		inHome(t, clitest.Files{file: text, "outside.json": "{}", ".openclaw/link.json": "-> ../outside.json", ".openclaw/list.json": "[]"})
		if _, err := Load(""); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestAgents(t *testing.T) {
	c := load(t, clitest.Files{file: `{agents: {defaults: {skills: ["a"]},
		entries: {Writer: {default: true}, locked: {skills: [], agentDir: "/srv/locked"}}}}`})
	writer := Agent{ID: "writer", Default: true, Dir: filepath.Join(StateDir(), "agents/writer/agent"), Skills: []string{"a"}}
	if got := c.Agent(""); !reflect.DeepEqual(got, writer) {
		t.Errorf("got %+v", got)
	}
	if got := c.Agent("locked"); !reflect.DeepEqual(got, Agent{ID: "locked", Dir: "/srv/locked", Skills: []string{}}) {
		t.Errorf("got %+v", got)
	}
	if !c.HasAgent("WRITER") || c.HasAgent("main") {
		t.Error("HasAgent is wrong")
	}
}
