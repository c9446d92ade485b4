package host

import (
	"slices"
	"strconv"

	"ockit/lib/codemode"
	"ockit/lib/jsonrpc"
)

// What a model is told of a cut. The first two are OpenClaw's words, since they are part of a cell's value.
const (
	guidanceCut     = "Output truncated; rerun with narrower args."
	guidanceSaved   = "Full result saved for this run; use results.load(reference.id) in a later exec."
	guidanceNotKept = "Not retained: the saved results have no room for it. Delete references or return less data."
)

var errTooMuchOutput = &codemode.Failure{
	Code: codemode.OutputLimitExceeded, Phase: codemode.PhaseGuest, Message: "the cell's output or value exceeds the output limit",
}

// A transcript is a run's output. Over all its waits, that shares one limit with its value or error.
type transcript struct {
	limit     int
	all       codemode.Output
	delivered int    // entries
	summary   string // the last that stood in for all of them
}

// A cut stands in for JSON that does not fit.
type cut struct {
	Truncated    bool   `json:"truncated"`
	OmittedBytes int    `json:"omittedBytes"`
	Guidance     string `json:"guidance"`
	Prefix       string `json:"prefix"`
}

// kept stands in for a value that does not fit, and is saved.
type kept struct {
	Truncated bool      `json:"truncated"`
	Reference reference `json:"reference"`
	Guidance  string    `json:"guidance"`
}

func (t *transcript) add(step codemode.Output) {
	if t.all.Count == 0 {
		t.all = step
	} else if step.Count > 0 && step.Source.Text != "" {
		text := t.all.Source.Text
		if t.all.Source.Complete() && text != "" {
			text = text[:len(text)-1] + "," + step.Source.Text[1:]
		}
		t.all.Count += step.Count
		t.all.Source = codemode.Capture(text, t.all.Source.Size()+step.Source.Size()-1, t.limit)
	}
}

// fit puts the new output and the value into result. Whatever competes for the limit is sure of half of it.
// A value that is too large goes into saved, unless that is nil.
func (t *transcript) fit(result *Result, value *codemode.JSON, saved *store) {
	room, outputBytes := t.limit, 0
	if t.all.Count > 0 {
		outputBytes = t.all.Source.Size()
	}
	if result.Failure != nil {
		result.Failure.Message = codemode.BoundError(result.Failure.Message, room-min(outputBytes, room/2))
		room -= codemode.QuotedSize(result.Failure.Message)
	}
	if value == nil {
		result.Output, _ = t.deliver(outputBytes, room)
		return
	}
	guidance := guidanceCut
	if value.Size() > room-min(outputBytes, room-room/2) && value.Structured() && saved != nil {
		guidance = guidanceNotKept
		if whole, ok := parse(*value); ok {
			if ref, err := saved.save(whole); err == nil {
				result.Value = standIn(ref, room/2)
				result.Output, _ = t.deliver(outputBytes, room-len(result.Value))
				return
			}
		}
	}
	result.Output, outputBytes = t.deliver(outputBytes, room-min(value.Size(), room/2))
	if room -= outputBytes; value.Size() <= room {
		result.Value, _ = parse(*value)
	}
	if result.Value == nil {
		result.Value = cutTo(*value, room, guidance)
	}
}

// deliver returns the entries that are new, or a summary of them all if they exceed room; and what they cost.
func (t *transcript) deliver(size, room int) (entries []jsonrpc.Raw, cost int) {
	if all, ok := parse(t.all.Source); ok && size <= room {
		entries = slices.Collect(jsonrpc.Elements(all))
		entries, t.delivered = entries[min(t.delivered, len(entries)):], len(entries)
		return entries, size
	}
	summary := cutTo(t.all.Source, room-len("[]"), guidanceCut)
	if string(summary) != t.summary {
		entries, t.summary = []jsonrpc.Raw{summary}, string(summary)
	}
	return entries, len(summary) + len("[]")
}

// parse returns JSON from a child, if it is whole and really is JSON.
func parse(j codemode.JSON) (jsonrpc.Raw, bool) {
	if raw := jsonrpc.Raw(j.Text); j.Complete() && jsonrpc.Valid(raw) {
		return raw, true
	}
	return nil, false
}

// cutTo returns the cut with the longest prefix that fits in room.
func cutTo(j codemode.JSON, room int, guidance string) jsonrpc.Raw {
	c := cut{Truncated: true, Guidance: guidance}
	frame := len(jsonrpc.Encode(c)) - len(`0""`)
	for range 2 { // a longer prefix can shorten the count of the rest by a digit
		digits := len(strconv.Itoa(j.Size() - len(c.Prefix)))
		c.Prefix = codemode.QuotedPrefix(j.Text, room-frame-digits)
	}
	c.OmittedBytes = j.Size() - len(c.Prefix)
	return jsonrpc.Encode(c)
}

// standIn returns the value that refers to a saved one. Only its samples shrink to fit in room.
func standIn(ref reference, room int) jsonrpc.Raw {
	k := kept{Truncated: true, Reference: ref, Guidance: guidanceSaved}
	k.Reference.Shape, k.Reference.Preview = "", ""
	room = (room - len(jsonrpc.Encode(k))) / 2
	k.Reference.Shape, k.Reference.Preview = codemode.QuotedPrefix(ref.Shape, room), codemode.QuotedPrefix(ref.Preview, room)
	return jsonrpc.Encode(k)
}
