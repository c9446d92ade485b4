package main

import (
	"errors"
	"io"
	"log"
	"os"
	"strings"
	"syscall"
	"unicode"

	"ockit/lib/agent"
	"ockit/lib/cli"
	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
)

// turnView prints a turn.
type turnView struct {
	json, live bool
	readerLeft func()
	shown      strings.Builder // of the answer, since the last tool
	err        error
}

func (v *turnView) print(text string) {
	if _, err := io.WriteString(os.Stdout, text); err != nil && v.err == nil {
		v.err = err
		v.readerLeft()
	}
}

func (v *turnView) show(e agent.Event) {
	var p agent.Progress
	switch {
	case v.json:
		v.print(string(jsonrpc.Encode(e)) + "\n")
	case !v.live || jscompat.Parse(e.Data, &p) != nil:
	case e.Stream == agent.StreamAssistant:
		v.shown.WriteString(p.Delta)
		v.print(printableLines(p.Delta))
	case e.Stream == agent.StreamTool && p.Phase == "start":
		v.endLine()
		log.Printf("calling %s", cli.Printable(p.Name))
	case e.Stream == agent.StreamCompaction && p.Phase == "start":
		v.endLine()
		log.Print("compacting the conversation")
	}
}

func (v *turnView) endLine() {
	if v.shown.Len() > 0 && !strings.HasSuffix(v.shown.String(), "\n") {
		v.print("\n")
	}
	v.shown.Reset()
}

func (v *turnView) finish(o agent.Outcome) error {
	seen := strings.HasSuffix(strings.TrimSpace(v.shown.String()), strings.TrimSpace(o.Text))
	v.endLine()
	switch text := strings.TrimSuffix(o.Text, "\n") + "\n"; {
	case v.json:
		v.print(string(jsonrpc.Encode(o)) + "\n")
	case seen:
	case v.live:
		v.print(printableLines(text))
	default:
		v.print(text)
	}
	if errors.Is(v.err, syscall.EPIPE) {
		return cli.Status(cli.ExitFailure) // nobody is there to tell
	} else if v.err == nil && o.Status != agent.OK {
		return errors.New(printableLines(o.Error))
	}
	return v.err
}

// printableLines keeps a model's text from acting on the terminal. Unlike cli.Printable, it leaves the rest as it is.
func printableLines(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\r':
			return -1
		case r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control):
			return unicode.ReplacementChar
		}
		return r
	}, text)
}
