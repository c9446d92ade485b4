// Package jsonrpc handles JSON-RPC 2.0 messages as the bytes that they arrived in. It finds the few fields
// that routing needs and decodes nothing else, so unknown fields, key order and large integers survive.
//
// [Parse] and the constructors make a [Message]; [Reader] and [Writer] carry one a line; [Get] and [Set]
// reach inside.
package jsonrpc

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
)

// The error codes of JSON-RPC itself.
const (
	CodeParse          = -32700
	CodeInvalidRequest = -32600
	CodeMethodNotFound = -32601
	CodeInvalidParams  = -32602
	CodeInternal       = -32603
)

// Error is the error object of a response.
type Error struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
	Data    Raw    `json:"data,omitzero"`
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an error that reaches the other side with the given code.
func Errorf(code int, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Why a text is not a message.
var (
	ErrSyntax  = Errorf(CodeParse, "invalid JSON")
	ErrVersion = Errorf(CodeInvalidRequest, "invalid JSON-RPC version")
	ErrShape   = Errorf(CodeInvalidRequest, "invalid JSON-RPC message")
)

// Message is a request, a notification, a response or a batch of them. Its fields are views of Raw, and
// nobody changes a Message once it is made.
type Message struct {
	Raw    Raw
	ID     Raw // nil in a notification
	Method string
	Params Raw
	Result Raw
	Error  Raw
	Batch  []*Message
	// Cause is set in an error response that this process made.
	Cause error
}

// Parse checks data and finds its fields. The message keeps data.
func Parse(data []byte) (*Message, error) {
	if !Valid(data) {
		return nil, ErrSyntax
	}
	if Raw(data).Kind() != '[' {
		return split(data)
	}
	batch := &Message{Raw: data}
	for element := range Elements(data) {
		m, err := split(element)
		if err != nil {
			return nil, err
		}
		batch.Batch = append(batch.Batch, m)
	}
	if batch.Batch == nil {
		return nil, ErrVersion
	}
	return batch, nil
}

// ParseBody is Parse for a text that may span lines or start with a BOM. The message does neither.
func ParseBody(data []byte) (*Message, error) {
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	line := OneLine(data)
	if len(line) != len(data) && !Valid(data) {
		return nil, ErrSyntax // a break inside a string, which must not be mended by removing it
	}
	return Parse(line)
}

// split returns what it found even with an error.
func split(data Raw) (*Message, error) {
	m := &Message{Raw: data}
	var version, method Raw
	for field := range members(data) {
		switch value := data[field.start:field.end]; string(unquote(field.name)) {
		case "jsonrpc":
			version = value
		case "id":
			m.ID = value
		case "method":
			method = value
		case "params":
			m.Params = value
		case "result":
			m.Result = value
		case "error":
			if string(value) != "null" {
				m.Error = value
			}
		}
	}
	m.Method = Text(method)
	id := m.ID.Kind()
	if m.Method != "" && id == 'n' {
		m.ID = nil
	}
	switch answered := m.Result != nil || m.Error != nil; {
	case string(unquote(version)) != "2.0":
		return m, ErrVersion
	case answered == (m.Method != ""), id != 0 && id != '"' && id != '0' && id != 'n':
		return m, ErrShape
	}
	return m, nil
}

// IsRequest reports a message that wants a response.
func (m *Message) IsRequest() bool { return m.Method != "" && m.ID != nil }

// IsResponse reports a result or an error.
func (m *Message) IsResponse() bool { return m.Result != nil || m.Error != nil }

// Each yields the members of a batch, or else the message itself.
func (m *Message) Each() iter.Seq[*Message] {
	return func(yield func(*Message) bool) {
		if m.Batch == nil {
			yield(m)
			return
		}
		slices.Values(m.Batch)(yield)
	}
}

// With returns a copy of m with value at the path, by the rules of Set.
func (m *Message) With(value Raw, path ...string) *Message {
	edited := made(Set(m.Raw, value, path...))
	edited.Cause = m.Cause
	return edited
}

// Code returns the code of an error response, and otherwise 0.
func (m *Message) Code() int {
	code, _ := strconv.Atoi(string(Get(m.Error, "code")))
	return code
}

// Err returns nil unless m is an error response: then its Cause, or else the other side's *Error.
func (m *Message) Err() error {
	if m.Error == nil || m.Cause != nil {
		return m.Cause
	}
	return &Error{m.Code(), Text(Get(m.Error, "message")), Get(m.Error, "data")}
}

func made(data Raw) *Message {
	m, _ := split(data)
	return m
}

// build joins keys and values into a message, leaving out the nil values.
func build(keys []string, values ...Raw) *Message {
	data := Raw(`{"jsonrpc":"2.0"`)
	for i, value := range values {
		if value != nil {
			data = slices.Grow(data, len(value)+len(`,"params":}`))
			data = append(append(append(append(data, `,"`...), keys[i]...), `":`...), OneLine(value)...)
		}
	}
	return made(append(data, '}'))
}

// Request makes a request. Here and below, params and result are encoded by Encode.
func Request(id Raw, method string, params any) *Message {
	return build([]string{"id", "method", "params"}, id, Quote(method), Encode(params))
}

// Notification makes a notification.
func Notification(method string, params any) *Message { return Request(nil, method, params) }

// Response makes a successful response. A nil result is the empty object.
func Response(id Raw, result any) *Message {
	value := Encode(result)
	if value == nil {
		value = Raw("{}")
	}
	return build([]string{"id", "result"}, id, value)
}

// Failure makes an error response. It has the code and data of the *Error that err wraps, if any,
// and otherwise CodeInternal. A nil id is null.
func Failure(id Raw, err error) *Message {
	wire := Error{Code: CodeInternal, Message: err.Error()}
	if known, ok := errors.AsType[*Error](err); ok {
		wire.Code, wire.Data = known.Code, known.Data
	}
	if id == nil {
		id = Raw("null")
	}
	m := build([]string{"id", "error"}, id, Encode(wire))
	m.Cause = err
	return m
}

// Number returns n as an id.
func Number(n int64) Raw { return strconv.AppendInt(nil, n, 10) }

// SameID reports whether a peer that decodes and encodes ids could have turned one into the other:
// it may respell a string, and JavaScript rounds a number past 2^53.
func SameID(a, b Raw) bool {
	if a.Kind() == '"' && b.Kind() == '"' {
		return Text(a) == Text(b)
	}
	x, errA := strconv.ParseFloat(string(a), 64)
	y, errB := strconv.ParseFloat(string(b), 64)
	return errA == nil && errB == nil && x == y
}

// IDOf returns the id of a text that failed to parse, if it has a usable one, and otherwise nil.
func IDOf(data []byte) Raw {
	if id := Get(data, "id"); Valid(data) && usableID(id) {
		return id
	}
	return nil
}

func usableID(id Raw) bool { return Valid(id) && (id.Kind() == '"' || id.Kind() == '0') }
