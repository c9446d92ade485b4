// Package worker holds the forms that the memory and skills workers share: one request and its reply,
// a stream of them, and reports of changed files for OpenClaw, for scripts and for people.
package worker

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/goccy/go-json/jsontext"

	"ockit/lib/jscompat"
	"ockit/lib/jsonl"
	"ockit/lib/safefs"
)

// MaxRequest is the size limit of a request, in bytes.
const MaxRequest = 256 << 20

// Handler answers one request, which is a valid JSON object. A nil result is null on the wire.
type Handler func(request []byte) (result any, err error)

// NoValue is the result of an operation that has none. Its reply has no "result" key.
type NoValue struct{}

// Error is a failure as the wire shows it. Any other error is shown with the name "Error" and its errno.
type Error struct {
	Message     string `json:"message"`
	Name        string `json:"name"`
	Code        string `json:"code,omitzero"`
	Publication string `json:"publication,omitzero"`
}

func (e *Error) Error() string { return e.Message }

// AsError returns err as the wire shows it.
func AsError(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return &Error{Message: err.Error(), Name: "Error", Code: safefs.Code(err)}
}

type reply struct {
	ID     jsontext.Value `json:"id,omitzero"`
	Result *any           `json:"result,omitzero"`
	Error  *Error         `json:"error,omitzero"`
}

// ParseObject decodes a request into v, and refuses any JSON value but an object.
func ParseObject(request []byte, v any) error {
	if !bytes.HasPrefix(bytes.TrimLeft(request, " \t\r\n"), []byte("{")) {
		return errors.New("the request must be a JSON object")
	}
	if err := jscompat.Parse(request, v); err != nil {
		return fmt.Errorf("read the request: %w", err)
	}
	return nil
}

// answer runs one request. Its error says that there was no request to run.
func (h Handler) answer(request []byte) (reply, error) {
	var head struct {
		ID jsontext.Value `json:"id"`
	}
	request = bytes.TrimPrefix(request, []byte("\ufeff"))
	if err := ParseObject(request, &head); err != nil {
		return reply{}, err
	}
	result, err := h(request)
	switch _, none := result.(NoValue); {
	case err != nil:
		return reply{ID: head.ID, Error: AsError(err)}, nil
	case none:
		return reply{ID: head.ID}, nil
	}
	return reply{ID: head.ID, Result: &result}, nil
}

// ServeOne answers the one request that fills in. As from OpenClaw's worker, the reply has no "id" and no LF.
func (h Handler) ServeOne(in io.Reader, out io.Writer) error {
	request, err := jsonl.ReadAll(in, MaxRequest)
	if err != nil {
		return err
	}
	r, err := h.answer(request)
	if err != nil {
		return err
	}
	r.ID = nil
	data, err := jscompat.Stringify(r)
	if err == nil {
		_, err = out.Write(data)
	}
	return err
}

// serveStream answers each line of in, in order. A line that is no request gets an error, and the stream goes on.
func (h Handler) serveStream(in io.Reader, out *jsonl.Writer) error {
	for lines := jsonl.NewReader(in, MaxRequest); ; {
		var r reply
		line, err := lines.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, jsonl.ErrTooLong):
		case err != nil:
			return err
		case len(bytes.TrimSpace(line)) == 0:
			continue
		default:
			r, err = h.answer(line)
		}
		if err != nil {
			r.Error = &Error{Message: err.Error(), Name: "SyntaxError"}
		}
		if err := out.Encode(r); err != nil {
			return err
		}
	}
}
