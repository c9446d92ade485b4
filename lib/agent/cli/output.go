package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"ockit/lib/agent/backend"
	"ockit/lib/agent/program"
	"ockit/lib/jscompat"
	"ockit/lib/jsonl"
	"ockit/lib/jsonrpc"
	"ockit/lib/session"
)

// The kinds of event.
const (
	kindText       = "text"
	kindThinking   = "thinking"
	kindToolStart  = "toolStart"
	kindToolResult = "toolResult"
	kindResult     = "result"
)

// event is what a record of any dialect comes to. Its JSON is a result of parseJsonlEvent.
type event struct {
	Kind       string        `json:"kind"`
	Text       string        `json:"text"`
	ToolCallID string        `json:"toolCallId"`
	Name       string        `json:"name"`
	IsError    bool          `json:"isError"`
	SessionID  string        `json:"sessionId"`
	Usage      session.Usage `json:"usage"`
	ErrorText  string        `json:"errorText"`
}

// output is what a program has printed so far.
type output struct {
	launch  *launch
	dialect dialect

	said       strings.Builder // since the last tool
	final      string
	failure    string
	sessionID  string
	usage      session.Usage
	understood bool
	own        map[string]string // the names of the program's own tools at work, by call
}

func (o *output) text() string { return strings.TrimSpace(cmp.Or(o.final, o.said.String())) }

// read takes the program's stdout to its end, and calls alive for each line.
func (o *output) read(ctx context.Context, stdout io.Reader, alive func()) error {
	var document []byte
	o.own = map[string]string{}
	lines := jsonl.NewReader(stdout, program.MaxLine)
	for {
		line, err := lines.Next()
		if errors.Is(err, io.EOF) {
			o.readDocument(document)
			return nil
		} else if err == nil && len(document)+o.said.Len() > program.MaxLine {
			err = jsonl.ErrTooLong
		}
		if err != nil {
			return fmt.Errorf("read the output of %s: %w", o.launch.Command, err)
		}
		alive()
		switch o.launch.Output {
		case "jsonl":
			if err := o.readRecord(ctx, line); err != nil {
				return err
			}
		case "json":
			document = append(append(document, line...), '\n')
		default:
			o.apply(event{Kind: kindText, Text: jscompat.Decode(line) + "\n"})
		}
	}
}

// readDocument takes the one JSON value of a program, which may follow some lines of chatter.
func (o *output) readDocument(text []byte) {
	for line := range bytes.Lines(text) {
		if (line[0] == '{' || line[0] == '[') && jsonrpc.Valid(text) {
			for record := range jsonrpc.Elements(text) {
				o.interpret(record)
			}
			o.interpret(text)
			return
		}
		text = text[len(line):]
	}
}

func (o *output) readRecord(ctx context.Context, line []byte) error {
	if parse := o.launch.backend.ParseJSONLEvent; parse.Defined() {
		value, err := parse.Call(ctx, jscompat.Decode(line), struct {
			BackendID string      `json:"backendId"`
			Backend   jsonrpc.Raw `json:"backend"`
		}{o.launch.backend.id, o.launch.config.JSON})
		var events []event
		if err == nil && value.JSON.Kind() == '{' {
			value.JSON = jsonrpc.Array([]jsonrpc.Raw{value.JSON})
		}
		if err := cmp.Or(err, value.Decode(&events)); err != nil {
			return fmt.Errorf("parseJsonlEvent: %w", err)
		} else if events != nil {
			o.apply(events...)
			return nil
		}
	}
	if jsonrpc.Valid(line) {
		o.interpret(line)
	}
	return nil
}

func (o *output) interpret(record jsonrpc.Raw) {
	fields := o.launch.SessionIDFields
	if fields == nil {
		fields = []string{"session_id", "sessionId", "conversation_id", "conversationId", "thread_id"}
	}
	for _, field := range slices.Backward(fields) {
		o.sessionID = cmp.Or(textAt(record, field), o.sessionID)
	}
	o.apply(o.dialect.events(record)...)
}

func (o *output) apply(events ...event) {
	host := o.launch.attempt.Host
	for _, e := range events {
		o.sessionID, o.understood = cmp.Or(e.SessionID, o.sessionID), o.understood || e.Kind == kindText || e.Kind == kindResult
		switch e.Kind {
		case kindText:
			o.said.WriteString(e.Text)
			host.Say(e.Text)
		case kindThinking:
			host.Think(e.Text)
		case kindToolStart:
			if o.said.Reset(); !strings.Contains(e.Name, program.ServerName) { // the bridge reports ours
				o.own[e.ToolCallID] = e.Name
				host.Report(backend.ToolEvent{Phase: backend.ToolStart, ID: e.ToolCallID, Name: e.Name})
			}
		case kindToolResult:
			if name, own := o.own[e.ToolCallID]; own {
				delete(o.own, e.ToolCallID)
				host.Report(backend.ToolEvent{Phase: backend.ToolResult, ID: e.ToolCallID, Name: name, IsError: e.IsError})
			}
		case kindResult:
			o.final, o.failure, o.usage = cmp.Or(e.Text, o.final), e.ErrorText, cmp.Or(e.Usage, o.usage)
		}
	}
}
