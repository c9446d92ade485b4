package approval

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
)

// readingTime is how long a question must have been up. An earlier line was typed for something else.
const readingTime = time.Second

// Terminal puts requests to a person, one at a time. Its events come from a Desk or from a gateway:
//
//	t := approval.NewTerminal(os.Stdin, os.Stderr)
//	desk.Attend(t.Hear)
//	go t.Run(ctx, func(id string, d approval.Decision) error { return desk.Resolve(id, d, "terminal") })
type Terminal struct {
	out     io.Writer
	lines   func() <-chan string // starts reading
	changed chan struct{}

	mu    sync.Mutex
	queue []Pending
}

// NewTerminal reads nothing before its first question. A read that is under way outlasts Run.
func NewTerminal(in io.Reader, out io.Writer) *Terminal {
	return &Terminal{out: out, changed: make(chan struct{}, 1), lines: sync.OnceValue(func() <-chan string {
		lines := make(chan string)
		go func() {
			defer close(lines)
			for s := bufio.NewScanner(in); s.Scan(); {
				lines <- s.Text()
			}
		}()
		return lines
	})}
}

// Hear takes an event, and ignores any that is not about approvals. It does not block.
func (t *Terminal) Hear(event string, payload jsonrpc.Raw) {
	var p Pending
	if event != EventRequested && event != EventResolved || jscompat.Parse(payload, &p) != nil {
		return
	}
	if event == EventResolved {
		t.drop(p.ID)
	} else if !t.has(p.ID) {
		t.mu.Lock()
		t.queue = append(t.queue, p)
		t.mu.Unlock()
	}
	select {
	case t.changed <- struct{}{}:
	default:
	}
}

func (t *Terminal) has(id string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.ContainsFunc(t.queue, func(p Pending) bool { return p.ID == id })
}

func (t *Terminal) drop(id string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.queue = slices.DeleteFunc(t.queue, func(p Pending) bool { return p.ID == id })
}

// next waits for the oldest request, and reports false if ctx ends first.
func (t *Terminal) next(ctx context.Context) (Pending, bool) {
	for ctx.Err() == nil {
		t.mu.Lock()
		head := slices.Clone(t.queue[:min(1, len(t.queue))])
		t.mu.Unlock()
		if len(head) > 0 {
			return head[0], true
		}
		select {
		case <-t.changed:
		case <-ctx.Done():
		}
	}
	return Pending{}, false
}

// Run asks until ctx or the input ends. What is then unanswered stays so.
func (t *Terminal) Run(ctx context.Context, resolve func(id string, d Decision) error) {
	for p, ok := t.next(ctx); ok; p, ok = t.next(ctx) {
		decision, err := t.ask(ctx, p)
		if errors.Is(err, io.EOF) {
			fmt.Fprintln(t.out)
			return
		} else if err == nil {
			err = resolve(p.ID, decision)
		}
		if t.drop(p.ID); err != nil {
			fmt.Fprintf(t.out, "\n%s\n", visible(err.Error(), false))
		}
	}
}

func (t *Terminal) ask(ctx context.Context, p Pending) (Decision, error) {
	answers, question := map[string]Decision{"": Deny, "n": Deny, "no": Deny}, "Allow? "
	if slices.Contains(p.Request.Allowed, AllowOnce) {
		answers["y"], answers["yes"], question = AllowOnce, AllowOnce, question+"[y]es, "
	}
	if slices.Contains(p.Request.Allowed, AllowAlways) {
		answers["a"], answers["always"], question = AllowAlways, AllowAlways, question+"[a]lways, "
	}
	question += "[N]o: "
	fmt.Fprint(t.out, "\n", p.Text(), question)
	for shown := time.Now(); t.has(p.ID); {
		select {
		case line, open := <-t.lines():
			if !open {
				return "", io.EOF
			} else if time.Since(shown) < readingTime {
				fmt.Fprint(t.out, "That came too soon after the question. ")
			} else if decision, known := answers[strings.ToLower(strings.TrimSpace(line))]; known {
				return decision, nil
			}
			fmt.Fprint(t.out, question)
		case <-t.changed:
		case <-ctx.Done():
			return "", io.EOF
		}
	}
	return "", errors.New("that request has expired, or was answered elsewhere")
}

// Text describes the request in lines that are safe for a terminal. Its own words cannot pass for another's.
func (p Pending) Text() string {
	r := p.Request
	var b strings.Builder
	fmt.Fprintf(&b, "%s\n", visible(fmt.Sprintf("%s (%s): %s", p.ShortID(), r.Severity, r.Title), false))
	for _, row := range [][2]string{
		{"why", r.Description}, {"plugin", r.PluginID}, {"tool", r.ToolName}, {"session", r.SessionKey},
		{"scope", string(r.Scope)}, {"detail", r.Detail}, {"expires", time.UnixMilli(p.ExpiresAtMs).Format(time.TimeOnly)},
	} {
		if row[1] != "" {
			fmt.Fprintf(&b, "  %-8s %s\n", row[0], strings.ReplaceAll(visible(row[1], true), "\n", "\n           "))
		}
	}
	return b.String()
}
