package mcp

import (
	"errors"
	"maps"
	"math"
	"slices"
	"strconv"

	"ockit/lib/jsonl"
	"ockit/lib/jsonrpc"
)

// frameError is a breach of the stdio contract. OpenClaw's callers match on these words.
type frameError string

const (
	errFrameSize    frameError = "response exceeded the line-size limit"
	errFrameJSON    frameError = "returned invalid JSON"
	errFrameVersion frameError = "returned an invalid JSON-RPC version"
	errFrameID      frameError = "returned an invalid response id"
	errFrameShape   frameError = "returned an invalid JSON-RPC message"
)

func (e frameError) Error() string { return "server " + string(e) }

// strictFault judges the outcome of reading one line, in the order of OpenClaw's checks.
func strictFault(m *jsonrpc.Message, err error, integerIDs bool) error {
	var line jsonrpc.Raw
	switch bad, isBad := errors.AsType[*jsonrpc.LineError](err); {
	case errors.Is(err, jsonl.ErrTooLong):
		return errFrameSize
	case errors.Is(err, jsonrpc.ErrSyntax):
		return errFrameJSON
	case isBad:
		line = bad.Line
	case err != nil:
		return err
	default:
		line = m.Raw
	}
	fields := maps.Collect(jsonrpc.Members(line))
	switch answered := fields["result"] != nil || fields["error"] != nil; {
	case jsonrpc.Text(fields["jsonrpc"]) != "2.0":
		return errFrameVersion
	case answered && integerIDs && !isSafeInteger(fields["id"]):
		return errFrameID
	case err != nil || !wellFormed(fields):
		return errFrameShape
	}
	return nil
}

// wellFormed applies MCP's schema of a message, which allows no other keys.
func wellFormed(fields map[string]jsonrpc.Raw) bool {
	id, params, failure := fields["id"], fields["params"], fields["error"]
	only := func(keys ...string) bool {
		for key := range fields {
			if key != "jsonrpc" && key != "id" && !slices.Contains(keys, key) {
				return false
			}
		}
		return id == nil || id.Kind() == '"' || isInteger(id)
	}
	switch {
	case fields["method"] != nil:
		return only("method", "params") && (params == nil || params.Kind() == '{')
	case failure != nil:
		return only("error") && isSafeInteger(jsonrpc.Get(failure, "code")) && jsonrpc.Get(failure, "message").Kind() == '"'
	}
	return only("result") && id != nil && fields["result"].Kind() == '{'
}

func isInteger(value jsonrpc.Raw) bool {
	n, err := strconv.ParseFloat(string(value), 64)
	return err == nil && n == math.Trunc(n)
}

// safeInteger returns a number that JavaScript holds exactly, however it is spelled.
func safeInteger(value jsonrpc.Raw) (int64, bool) {
	n, err := strconv.ParseFloat(string(value), 64)
	return int64(n), err == nil && n == math.Trunc(n) && math.Abs(n) < 1<<53
}

func isSafeInteger(value jsonrpc.Raw) bool {
	_, ok := safeInteger(value)
	return ok
}
