package openai

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"slices"
	"strings"

	"ockit/lib/agent/backend"
	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
	"ockit/lib/session"
)

// maxAnswer is the size limit of one answer, and of one event of its stream, in bytes.
const maxAnswer = 8 << 20

type chunk struct {
	Choices []struct {
		Delta        delta  `json:"delta"`
		FinishReason string `json:"finish_reason"`
	} `json:"choices"`
	Usage *struct {
		Prompt     int `json:"prompt_tokens"`
		Completion int `json:"completion_tokens"`
	} `json:"usage"`
	Error jsonrpc.Raw `json:"error"`
}

type delta struct {
	Content string `json:"content"`
	Refusal string `json:"refusal"`
	// ReasoningContent must be sent back with the calls that it led to. Reasoning, which is Ollama's, need not.
	ReasoningContent string      `json:"reasoning_content"`
	Reasoning        string      `json:"reasoning"`
	ToolCalls        []callDelta `json:"tool_calls"`
}

type callDelta struct {
	toolCall
	Index int `json:"index"`
}

// draft is an answer that is arriving.
type draft struct {
	attempt         *backend.Attempt
	text, reasoning strings.Builder
	calls           []*draftCall
	usage           session.Usage
	size            int
	finishReason    string
}

type draftCall struct {
	callDelta
	arguments strings.Builder
}

// add takes the data of one event.
func (d *draft) add(data []byte) error {
	var c chunk
	if err := jscompat.Parse(data, &c); err != nil {
		return errors.New("the endpoint sent an event that is not a chat completion chunk")
	} else if c.Error != nil && c.Error.Kind() != 'n' {
		return &refusal{text: complaint(data)}
	}
	if c.Usage != nil {
		d.usage = session.Usage{Input: c.Usage.Prompt, Output: c.Usage.Completion}
	}
	for _, choice := range c.Choices {
		d.finishReason = cmp.Or(choice.FinishReason, d.finishReason)
		d.extend(choice.Delta)
	}
	if d.size > maxAnswer {
		return fmt.Errorf("the answer is over the limit of %d MiB", maxAnswer>>20)
	}
	return nil
}

func (d *draft) extend(more delta) {
	thought, text := cmp.Or(more.ReasoningContent, more.Reasoning), more.Content+more.Refusal
	d.size += len(thought) + len(text)
	d.reasoning.WriteString(more.ReasoningContent)
	d.text.WriteString(text)
	d.attempt.Think(thought)
	d.attempt.Say(text)
	for _, part := range more.ToolCalls {
		call := d.callOf(part)
		call.ID, call.Function.Name = cmp.Or(call.ID, part.ID), cmp.Or(call.Function.Name, part.Function.Name)
		call.arguments.WriteString(part.Function.Arguments)
		if part.Extra != nil {
			call.Extra = part.Extra
		}
		d.size += len(part.ID) + len(part.Function.Name) + len(part.Function.Arguments) + 1
	}
}

// callOf returns the call that a part belongs to. Some servers give every call the index 0, and only a new id.
func (d *draft) callOf(part callDelta) *draftCall {
	for _, call := range slices.Backward(d.calls) {
		if call.Index == part.Index && (part.ID == "" || call.ID == "" || call.ID == part.ID) {
			return call
		}
	}
	d.calls = append(d.calls, &draftCall{callDelta: part})
	return d.calls[len(d.calls)-1]
}

func (d *draft) message() (session.Message, error) {
	if d.finishReason == "length" || d.finishReason == "content_filter" {
		if d.text.Len()+len(d.calls) == 0 {
			return session.Message{}, fmt.Errorf("the model stopped without an answer, for the reason %q", d.finishReason)
		}
		log.Printf("the model's answer is cut short, for the reason %q", d.finishReason)
	}
	m := session.NewMessage(session.Assistant, d.text.String())
	if m.Usage = d.usage; d.reasoning.Len() > 0 && len(d.calls) > 0 {
		m.Content = append(m.Content, session.Part{Type: session.Thinking, Thinking: d.reasoning.String()})
	}
	for _, call := range d.calls {
		name, offered := call.Function.Name, d.attempt.Tools
		if i := slices.IndexFunc(offered, func(t mcp.Tool) bool { return functionName(t.Name) == name }); i >= 0 {
			name = offered[i].Name
		}
		args := jsonrpc.Raw(cmp.Or(strings.TrimSpace(call.arguments.String()), "{}"))
		if !jsonrpc.Valid(args) {
			args = jsonrpc.Quote(string(args)) // the tool path refuses it, and the model hears why
		}
		id := cmp.Or(call.ID, "call_"+rand.Text())
		m.Content = append(m.Content, session.Part{Type: session.ToolCall, ID: id, Name: name, Arguments: args, Extra: call.Extra})
	}
	return m, nil
}
