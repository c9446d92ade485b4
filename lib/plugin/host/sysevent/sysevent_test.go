package sysevent_test

import (
	"strconv"
	"strings"
	"testing"

	"ockit/lib/plugin/host/sysevent"
)

func TestQueue(t *testing.T) {
	var q sysevent.Queue
	add := func(text string, opts sysevent.Options, want bool) {
		t.Helper()
		if added, err := q.Add(text, opts); added != want || err != nil {
			t.Errorf("add %q: got %v, %v", text, added, err)
		}
	}
	drain := func(session, want string) {
		t.Helper()
		var texts []string
		for _, event := range q.Drain(session) {
			texts = append(texts, event.Text)
		}
		if got := strings.Join(texts, " "); got != want {
			t.Errorf("session %s has %q, want %q", session, got, want)
		}
	}
	plain, battery := sysevent.Options{SessionKey: "a"}, sysevent.Options{SessionKey: "a", ContextKey: "battery", Replace: true}
	add("low", battery, true)
	add("mail", plain, true)
	add(" mail ", plain, false)
	add(" ", plain, false)
	add("full", battery, true)
	for n := range 22 {
		add(strconv.Itoa(n%10), sysevent.Options{SessionKey: "b"}, true)
	}
	drain("a", "mail full")
	drain("a", "")
	drain("b", "2 3 4 5 6 7 8 9 0 1 2 3 4 5 6 7 8 9 0 1")
	if _, err := q.Add("lost", sysevent.Options{}); err == nil {
		t.Error("an event needs no session")
	}
}
