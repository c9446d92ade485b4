package node

import (
	"errors"
	"io"
	"testing"
	"time"

	"ockit/lib/auth"
	"ockit/lib/clitest"
	"ockit/lib/glob"
	"ockit/lib/node/nodetest"
	"ockit/lib/wire"
)

func TestBackoffDoublesUpToItsCap(t *testing.T) {
	var r retrier
	for i, most := 0, 500*time.Millisecond; i < 100; i, most = i+1, min(2*most, 30*time.Second) {
		if got := r.delay(io.EOF, time.Time{}); got > most || got < most*3/4 {
			t.Fatalf("failure %d: waits %v, want up to %v", i, got, most)
		}
	}
}

func TestApprovalIsPolledBrisklyAtFirst(t *testing.T) {
	r, began := retrier{failures: 9}, time.Now()
	for _, c := range [][2]time.Duration{{0, time.Second}, {time.Minute, 2 * time.Second}, {time.Hour, 15 * time.Second}} {
		if got := r.delay(errPending, began.Add(c[0])); got != c[1] {
			t.Errorf("after %v: waits %v, want %v", c[0], got, c[1])
		}
	}
}

func TestWhatEndsTheNode(t *testing.T) {
	refusal := func(code, detail string) error {
		return &wire.Error{Code: code, Details: wire.ErrorDetails{Code: detail}}
	}
	for _, c := range []struct {
		err          error
		first, later bool
	}{
		{io.EOF, false, false},
		{refusal(wire.CodeUnavailable, ""), false, false},
		{refusal("NOT_PAIRED", "PAIRING_REQUIRED"), false, false},
		{refusal(wire.CodeInvalidRequest, "AUTH_RATE_LIMITED"), false, false},
		{refusal(wire.CodeInvalidRequest, "AUTH_DEVICE_TOKEN_MISMATCH"), true, true},
		{wire.ErrFingerprint, true, false},
	} {
		if first, later := new(retrier).hopeless(c.err), (&retrier{proven: true}).hopeless(c.err); first != c.first || later != c.later {
			t.Errorf("%v: hopeless at first %v, later %v", c.err, first, later)
		}
	}
}

func TestUnusedNodeDeclaresItsCommandsAgain(t *testing.T) {
	gateway := nodetest.New()
	gateway.Start()
	defer gateway.Close()
	n := &node{Config: Config{State: auth.State(t.TempDir())}, gateway: wire.Endpoint{URL: gateway.SocketURL()}, guide: guide{shown: true}}
	clitest.Must(t, n.openState())
	defer n.pairing.Close()
	conn, err := n.connect(t.Context())
	clitest.Must(t, err)
	if err := n.serve(t.Context(), conn, time.Millisecond); !errors.Is(err, errUnused) {
		t.Errorf("the session ended with %v", err)
	}
}

func TestPrintedGlobMatchesItsFolder(t *testing.T) {
	for dir, other := range map[string]string{
		"/srv/a*":       "/srv/ab",
		"/srv/[ab]?":    "/srv/ac",
		"/srv/{a,b}":    "/srv/a",
		"/srv/@(a|b)":   "/srv/a",
		`/srv/a\b (c)`:  "/srv/ab (c)",
		"/srv/My Notes": "/srv/My",
	} {
		pattern, err := glob.Compile(escapeGlob(dir)+"/**", glob.Options{Dot: true})
		clitest.Must(t, err)
		if !pattern.Match(dir+"/x") || pattern.Match(other+"/x") {
			t.Errorf("%s is written %s", dir, escapeGlob(dir))
		}
	}
}
