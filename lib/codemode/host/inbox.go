package host

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"ockit/lib/codemode"
	"ockit/lib/jsonrpc"
)

// maxErrorBytes bounds the message of a failed request.
const maxErrorBytes = 64 << 10

// A callError is a failed request with a code other than "tool_error". The cell gets both fields.
type callError struct {
	Message string `json:"message"`
	Code    string `json:"code"`
}

func (e *callError) Error() string { return e.Message }

func invalidInput(format string, args ...any) error {
	return &callError{fmt.Sprintf(format, args...), "invalid_input"}
}

// An inbox holds the replies that a cell has not had yet, in the order in which they came.
// It is safe for concurrent use.
type inbox struct {
	filled chan struct{} // has a token after a put

	mu       sync.Mutex
	room     int // in bytes
	replies  []codemode.Settled
	warnings []string
}

// put adds the outcome of a request. A reply arrives whole, or as an error.
func (b *inbox) put(id string, value jsonrpc.Raw, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err == nil && len(value) > b.room {
		err = fmt.Errorf("program-data budget exceeded: the reply has %d bytes, and there is room for %d; ask for less at a time",
			len(value), max(b.room, 0))
	}
	if err != nil {
		failure := callError{codemode.BoundError(err.Error(), maxErrorBytes), "tool_error"}
		if coded, ok := errors.AsType[*callError](err); ok {
			failure.Code = coded.Code
		}
		value = jsonrpc.Encode(failure)
	}
	b.room -= len(value)
	b.replies = append(b.replies, codemode.Settled{ID: id, OK: err == nil, JSON: string(value)})
	select {
	case b.filled <- struct{}{}:
	default:
	}
}

func (b *inbox) size() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.replies)
}

func (b *inbox) take() []codemode.Settled {
	b.mu.Lock()
	defer b.mu.Unlock()
	replies := b.replies
	b.replies = nil
	for _, reply := range replies {
		b.room += len(reply.JSON)
	}
	return replies
}

// drop discards the replies to requests that the cell has withdrawn.
func (b *inbox) drop(gone func(id string) bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.replies = slices.DeleteFunc(b.replies, func(reply codemode.Settled) bool {
		if !gone(reply.ID) {
			return false
		}
		b.room += len(reply.JSON)
		return true
	})
}

func (b *inbox) warn(text string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !slices.Contains(b.warnings, text) {
		b.warnings = append(b.warnings, text)
	}
}

func (b *inbox) takeWarnings() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	warnings := b.warnings
	b.warnings = nil
	return warnings
}
