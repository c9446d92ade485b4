package approval

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
)

func attended() *Desk {
	d := &Desk{}
	d.Attend(func(string, jsonrpc.Raw) {})
	return d
}

func TestNoAnswerMeansNo(t *testing.T) {
	for ms, want := range map[float64]time.Duration{0: 2 * time.Minute, -1: 2 * time.Minute, 1500: 1500 * time.Millisecond, 1e30: 10 * time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			if got, err := attended().Ask(t.Context(), Request{Title: "t", TimeoutMs: ms}); got != TimedOut || err != nil || time.Since(start) != want {
				t.Errorf("timeoutMs %v: %s, %v after %v", ms, got, err, time.Since(start))
			}
		})
	}
	if got, err := new(Desk).Ask(t.Context(), Request{Title: "t"}); got.Allows() || !errors.Is(err, ErrNoReviewer) {
		t.Errorf("unattended: %s, %v", got, err)
	}
}

func TestACancelledCallerIsNotAllowed(t *testing.T) {
	d := attended()
	ctx, cancel := context.WithCancel(t.Context())
	p, _ := d.Request(ctx, Request{Title: "t"})
	err := d.Resolve(p.ShortID(), AllowOnce, "")
	cancel()
	if _, got, _ := d.Wait(ctx, p.ID); got != Cancelled || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestTheDeskIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := attended()
		for i := range maxPending + 1 {
			if _, err := d.Request(t.Context(), Request{Title: "t"}); errors.Is(err, ErrFull) != (i == maxPending) {
				t.Fatal(i, err)
			}
		}
		if err := d.Resolve(d.List()[0].ShortID()[:1], AllowOnce, ""); !errors.Is(err, ErrUnknown) {
			t.Errorf("an ambiguous id gave %v", err)
		}
		time.Sleep(time.Hour)
		if d.List(); len(d.records)+d.waiting != 0 {
			t.Errorf("%d records are left", len(d.records))
		}
	})
}

func TestWhatReviewersSee(t *testing.T) {
	long := strings.Repeat("😀", 300)
	r, err := Request{Title: "rm\n\x1b[2K\u202e" + long, Description: long + "the end", Allowed: []Decision{"sure", AllowOnce}}.shown()
	if err != nil || jscompat.Len(r.Title) > maxTitle || jscompat.Len(r.Description) > maxDescription || !strings.HasPrefix(r.Title, `rm\u{A}\u{1B}[2K\u{202E}`) {
		t.Errorf("got %+v, %v", r, err)
	}
	if !strings.HasSuffix(r.Detail, "the end") || !slices.Equal(r.Allowed, []Decision{AllowOnce, Deny}) {
		t.Errorf("got %+v", r)
	}
	if _, err := (Request{Title: "t", Detail: strings.Repeat("x", maxDetail+1)}).shown(); err == nil {
		t.Error("an oversized detail passed")
	}
}

func TestOnlyAnAnswerToTheQuestionOnScreenCounts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in, keyboard := io.Pipe()
		defer keyboard.Close()
		var d Desk
		terminal := NewTerminal(in, io.Discard)
		d.Attend(terminal.Hear)
		go terminal.Run(t.Context(), func(id string, decision Decision) error { return d.Resolve(id, decision, "") })
		var ids []string
		for _, r := range []Request{{Title: "lapses", TimeoutMs: 5000}, {Title: "once", Allowed: []Decision{AllowOnce}}, {Title: "last"}} {
			p, _ := d.Request(t.Context(), r)
			ids = append(ids, p.ID)
		}
		time.Sleep(5100 * time.Millisecond)
		for _, line := range []string{"y", "always", "", " YES\r"} { // the first was meant for the one that lapsed
			fmt.Fprintln(keyboard, line)
			time.Sleep(2 * time.Second)
		}
		for i, want := range []Decision{TimedOut, Deny, AllowOnce} {
			if _, got, err := d.Wait(t.Context(), ids[i]); got != want {
				t.Errorf("request %d: %s, %v", i, got, err)
			}
		}
	})
}
