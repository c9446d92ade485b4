package clawhub_test

import (
	"errors"
	"maps"
	"strings"
	"testing"

	"ockit/lib/clawhub"
	"ockit/lib/clitest"
	"ockit/lib/jscompat"
	"ockit/lib/safefs"
)

const (
	originPath = "skills/tide/.clawhub/origin.json"
	lockPath   = ".clawhub/lock.json"
	origin     = `{"version":1,"registry":"https://hub.example/","slug":"tide","installedVersion":"1","installedAt":0}`
	lock       = `{"version":1,"skills":{"tide":{"version":"1","installedAt":0}}}`
)

func TestLink(t *testing.T) {
	const known = `"registry":"https://hub.example","slug":"tide","installedVersion":"1","installedAt":0,"originPath":"/` + originPath + `"`
	const locked = `"lockPath":"/` + lockPath + `"`
	const linked, invalid = `{"status":"linked","valid":true,`, `{"status":"invalid","valid":false,`
	t.Setenv("OPENCLAW_CLAWHUB_URL", "https://default.example")
	for name, c := range map[string]struct {
		origin, lock, want string
	}{
		"neither":          {"", "", "null"},
		"both":             {origin, lock, linked + known + "," + locked + "}"},
		"saved on Windows": {"\ufeff" + origin + "\r\n", "\ufeff" + strings.ReplaceAll(lock, ",", ",\r\n\t"), linked + known + "," + locked + "}"},
		"no lock":          {origin, "", invalid + known + "}"},
		"broken lock":      {origin, "{", invalid + known + "," + locked + "}"},
		"other version":    {origin, strings.Replace(lock, `"1"`, `"2"`, 1), invalid + known + "," + locked + "}"},
		"broken origin":    {"{}", lock, invalid + `"originPath":"/` + originPath + `",` + locked + "}"},
		"no origin": {"", lock, invalid +
			`"registry":"https://default.example","slug":"tide","installedVersion":"1","installedAt":0,` + locked + "}"},
	} {
		files := clitest.Files{"skills/tide/SKILL.md": "text", originPath: c.origin, lockPath: c.lock}
		maps.DeleteFunc(files, func(_, text string) bool { return text == "" })
		dir := clitest.Tree(t, files)
		link := clawhub.Workspace{Dir: dir}.Linker().Link(dir+"/skills/tide", "tide")
		if link != nil {
			if (link.Reason == "") != link.Valid {
				t.Errorf("%s: reason %q", name, link.Reason)
			}
			link.Reason = ""
		}
		data, err := jscompat.Stringify(link)
		if got := strings.ReplaceAll(string(data), dir, ""); err != nil || got != c.want {
			t.Errorf("%s:\ngot  %s, %v\nwant %s", name, got, err, c.want)
		}
	}
}

func TestLinkKnowsItsFolderAndKey(t *testing.T) {
	dir := clitest.Tree(t, clitest.Files{originPath: origin, lockPath: lock, "copy/.clawhub/origin.json": origin})
	links := clawhub.Workspace{Dir: dir}.Linker()
	if link := links.Link(dir+"/copy", "tide"); link.Valid {
		t.Error("a copy in another folder is linked")
	}
	if link := links.Link(dir+"/skills/constructor", "constructor"); link != nil {
		t.Errorf("a name that every JavaScript object has is tracked: %+v", link)
	}
}

func TestAJailHoldsTrackingFiles(t *testing.T) {
	outside := clitest.Files{"out/lock.json": lock, "out/origin.json": origin}
	dir := clitest.Tree(t, outside)
	clitest.Write(t, dir, clitest.Files{"ws/.clawhub": "-> ../out", "ws/skills/tide/.clawhub": "-> ../../../out"})
	before := clitest.Read(t, dir)
	jail, err := safefs.Confine(dir + "/ws")
	clitest.Must(t, err)
	ws := clawhub.Workspace{Dir: dir + "/ws", Jail: jail}
	_, readErr := ws.ReadLock()
	for what, err := range map[string]error{
		"read": readErr, "track": ws.Track("a", new(jscompat.Object)), "origin": ws.WriteOrigin(dir+"/ws/skills/tide", nil),
	} {
		if !errors.Is(err, safefs.ErrOutside) {
			t.Errorf("%s: got %v", what, err)
		}
	}
	if link := ws.Linker().Link(dir+"/ws/skills/tide", "tide"); link.Registry != "" || !maps.Equal(before, clitest.Read(t, dir)) {
		t.Errorf("link %+v, files %v", link, clitest.Read(t, dir))
	}
}

func TestARememberedLockFollowsTheFile(t *testing.T) {
	rival := clawhub.Workspace{Dir: clitest.Tree(t, nil)}
	ws := rival.Remembering()
	for i, slug := range []string{"a", "b", "c"} {
		if lock, err := ws.ReadLock(); err != nil || len(lock.Skills.Keys()) != i {
			t.Fatalf("after %d installs: got %v, %v", i, lock.Skills.Keys(), err)
		}
		clitest.Must(t, rival.Track(slug, new(jscompat.Object)))
	}
}
