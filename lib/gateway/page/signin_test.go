package page_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"ockit/lib/auth"
	"ockit/lib/clitest"
	"ockit/lib/gateway/gatewaytest"
	"ockit/lib/gateway/page"
	"ockit/lib/interrupt"
	"ockit/lib/wire"
)

const spent, signedOut = "was used already", "no longer signed in"

func TestLinkWorksOnceAndItsTokenUntilSignOut(t *testing.T) {
	t.Parallel()
	g := gatewaytest.Start(t, clitest.Files{"ws/MEMORY.md": "tea"})
	code := link(t, g)
	first, err := connect(g, wire.Auth{BootstrapToken: code})
	if err != nil {
		t.Fatal(err)
	}
	token := first.Hello.Auth.DeviceToken
	wantRefusal(t, g, wire.Auth{BootstrapToken: code}, spent)
	wantRefusal(t, g, wire.Auth{DeviceToken: code}, signedOut)
	wantRefusal(t, g, wire.Auth{}, signedOut)
	if status, _ := g.HTTP("POST", "/tools/invoke", "{}", "Authorization", "Bearer "+token); status != 401 {
		t.Errorf("the page's token got %d at /tools/invoke", status)
	}

	g.Kill()
	g.Launch()
	one, errOne := connect(g, wire.Auth{DeviceToken: token})
	two, errTwo := connect(g, wire.Auth{DeviceToken: token})
	if err := errors.Join(errOne, errTwo); err != nil {
		t.Fatal("after a restart:", err)
	}
	stays, _ := signIn(t, g)
	_, _ = one.Try("dashboard.signOut", "{}") // its connection may close first
	if cause := two.Ended(); !strings.Contains(cause.Error(), signedOut) {
		t.Errorf("another tab of the browser ended with %v", cause)
	}
	stays.Must("health", "{}")
	g.Kill()
	g.Launch()
	wantRefusal(t, g, wire.Auth{DeviceToken: token}, signedOut)
}

func TestWhatEndsEverySignIn(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*gatewaytest.Gateway){
		"--sign-out":  func(g *gatewaytest.Gateway) { g.Run("dashboard", "--sign-out") },
		"a new token": func(g *gatewaytest.Gateway) { g.Reconfigure(`{gateway: {auth: {token: "another"}}}`) },
		"turning the page off": func(g *gatewaytest.Gateway) {
			g.Reconfigure(`{gateway: {controlUi: {enabled: false}}}`)
			if status, _ := g.HTTP("GET", "/", ""); status != 404 {
				t.Errorf("a page that is off has the status %d", status)
			}
			g.Reconfigure(`{}`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := gatewaytest.Start(t, clitest.Files{"ws/MEMORY.md": "tea", "openclaw.json": "{}"})
			browser, token := signIn(t, g)
			unused := link(t, g)
			end(g)
			_ = browser.Ended() // it fails the test unless the connection ends
			wantRefusal(t, g, wire.Auth{DeviceToken: token}, signedOut)
			wantRefusal(t, g, wire.Auth{BootstrapToken: unused}, spent)
		})
	}
}

func TestLinkDecidesTheScopes(t *testing.T) {
	t.Parallel()
	g := gatewaytest.Start(t, clitest.Files{"ws/MEMORY.md": "tea"})
	browser, _ := signIn(t, g, "--scopes", "operator.approvals")
	browser.Must("plugin.approval.list", "{}")
	for _, method := range []string{"dashboard.link", "tools.invoke", "device.pair.list"} {
		if _, err := browser.Try(method, "{}"); err == nil || !strings.Contains(err.Error(), "missing scope") {
			t.Errorf("%s gave %v", method, err)
		}
	}
	g.Tool("memory_search", `{"query":"tea"}`)
	if list := browser.Must("dashboard.processes", "{}"); !strings.Contains(list, `"oc-memory-worker"`) || strings.Contains(list, g.Root) {
		t.Errorf("the processes are %s", list)
	}
	for flag, want := range map[string]string{"--scopes=write": "not one of operator.read", "--for=1000h": "at most 30 days", "--for=0s": "at least 1s"} {
		if status, output := g.Run("dashboard", flag); status == 0 || !strings.Contains(output, want) {
			t.Errorf("%s: exit %d, %s", flag, status, output)
		}
	}
}

func TestPageIsServedToItsOwnOrigin(t *testing.T) {
	t.Parallel()
	g := gatewaytest.Start(t, clitest.Files{"ws/MEMORY.md": "tea", "openclaw.json": `{gateway: {publicOrigin: "https://192.0.2.1"}}`})
	for _, c := range []struct {
		path, host, origin string
		want               int
	}{
		{"/", "", "", 200},
		{"/_ockit/absent.js", "", "", 404},
		{"/_ockit/main.js", "192.0.2.1:80", "http://192.0.2.1:80", 200},
		{"/_ockit/main.js", "192.0.2.1:80", "http://192.0.2.1:81", 403},
		{"/_ockit/main.js", "", "null", 403},
	} {
		if status, _ := g.HTTP("GET", c.path, "", "Authorization", "", "Host", c.host, "Origin", c.origin); status != c.want {
			t.Errorf("%+v: got %d", c, status)
		}
	}
}

func openVisits(t *testing.T, state string) *page.Visits {
	t.Helper()
	home, err := auth.State(state).OpenHome()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { home.Close() })
	return &page.Visits{Home: home}
}

func TestLinksAndVisitsExpire(t *testing.T) {
	_, release := interrupt.Hold() // the first write would install the signal handler, which a bubble cannot
	release()
	synctest.Test(t, func(t *testing.T) {
		visits := openVisits(t, t.TempDir())
		early, late := visits.Invite("secret", nil, time.Hour), visits.Invite("secret", nil, time.Hour)
		time.Sleep(page.LinkLife - time.Second)
		visit, token, err := visits.Redeem("secret", early)
		if err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Second)
		if _, _, err := visits.Redeem("secret", late); !errors.Is(err, page.ErrLinkSpent) {
			t.Errorf("an old link gave %v", err)
		}
		start := time.Now()
		<-visit.Life().Done()
		if _, err := visits.Find("secret", token); !errors.Is(err, page.ErrSignedOut) || time.Since(start) != time.Hour-time.Second {
			t.Errorf("after %v the visit gave %v", time.Since(start), err)
		}
	})
}

func TestNewerFileIsLeftAlone(t *testing.T) {
	state := t.TempDir()
	visits, file := openVisits(t, state), filepath.Join(state, "serve", "visits.json")
	if err := os.WriteFile(file, []byte(`{"version":2}`), 0o600); err != nil {
		t.Fatal(err)
	}
	_, _, err := visits.Redeem("secret", visits.Invite("secret", nil, time.Hour))
	if kept, _ := os.ReadFile(file); err == nil || !strings.Contains(err.Error(), "later release") || string(kept) != `{"version":2}` {
		t.Errorf("got %v, and the file is %s", err, kept)
	}
}
