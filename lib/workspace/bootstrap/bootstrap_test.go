package bootstrap

import (
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"ockit/lib/clitest"
	"ockit/lib/config"
	"ockit/lib/jscompat"
)

func TestPolicy(t *testing.T) {
	root := clitest.Tree(t, clitest.Files{"openclaw.json": `{hooks: {internal: {entries: {"bootstrap-extra-files":
		{paths: ["apps/*/AGENTS.md", "./one/SOUL.md", "all/**", "../out/AGENTS.md", "/ws/{a,b/c}/USER.md"]}}}}}`})
	cfg, err := config.Load(root + "/openclaw.json")
	clitest.Must(t, err)
	p, err := PolicyOf(cfg, "/ws")
	clitest.Must(t, err)
	for _, c := range []struct {
		can     func(string) bool
		yes, no string
	}{
		{p.CanRead, "MEMORY.md apps/x/AGENTS.md one/SOUL.md all/x/y/USER.md b/c/USER.md",
			"a.md apps/x/SOUL.md apps/x/y/AGENTS.md apps/.x/AGENTS.md all/key.pem ../out/AGENTS.md all/../AGENTS.md /AGENTS.md"},
		{p.CanList, ". apps apps/x all all/x/y b/c", ".. all/.git"},
		{Policy{p.extras[:2]}.CanList, "apps apps/x", ". apps/x/y one"},
		{p.CanWrite, "AGENTS.md SOUL.md IDENTITY.md USER.md", "MEMORY.md BOOTSTRAP.md one/SOUL.md"},
	} {
		for want, names := range map[bool]string{true: c.yes, false: c.no} {
			for name := range strings.FieldsSeq(names) {
				if c.can(name) != want {
					t.Errorf("%s, among %q: want %v", name, names, want)
				}
			}
		}
	}
}

func TestACutKeepsToItsLimit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"word ", "记", "😀", "\n", "never do it\n"}
	for range 500 {
		var text strings.Builder
		for range 2 + random.IntN(400) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		limit := 1 + random.IntN(jscompat.Len(text.String())-1)
		for _, name := range []string{Agents, Soul} {
			if kept := shorten(name, text.String(), limit); jscompat.Len(kept) > limit || jscompat.Len(kept) < limit-2 || !utf8.ValidString(kept) {
				t.Fatalf("%s cut to %d is %q", name, limit, kept)
			}
		}
	}
}

func TestACutKeepsTheRules(t *testing.T) {
	prose := strings.Repeat("Some background.\n", 100)
	text := "First.\n" + prose + "- Never push to main.\n" + prose + "不得删除笔记。\n" + prose + "Last."
	kept := shorten(Agents, text, 500)
	if !strings.HasPrefix(kept, "First.") || !strings.Contains(kept, "\n- Never push to main.\n不得删除笔记。\n") || !strings.HasSuffix(kept, "Last.") {
		t.Errorf("kept %q", kept)
	}
}

func TestAudienceOf(t *testing.T) {
	for want, names := range map[Audience]string{
		Direct:   "main group direct:ada chat:direct:ada chat:work:direct:group chat:work:direct:a:group:1 cron:1:run:2 chat:subagent:1",
		Group:    "group:1 chat:group:1 Chat:GROUP:1 chat:work:group:1:thread:2 chat:direct:group:1 whatsapp:12@g.us",
		Channel:  "chat:channel:1 discord:guild-1:channel-2",
		Subagent: "subagent:1",
	} {
		for name := range strings.FieldsSeq(names) {
			if got := AudienceOf("agent:group:" + name); got != want {
				t.Errorf("%s is for %s, want %s", name, got, want)
			}
		}
	}
}
