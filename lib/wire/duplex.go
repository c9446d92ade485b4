package wire

import (
	"errors"
	"fmt"
	"iter"

	"ockit/lib/jscompat"
)

// fragmentSize is the exact size of every fragment of a message but the last.
const fragmentSize = 8192

// ReadyFrame opens a duplex stream. Only the node sends it.
const ReadyFrame = `{"v":1,"kind":"ready"}`

// dataFrame is one fragment of a message. The peer wants exactly these keys.
type dataFrame struct {
	V       int    `json:"v"`
	Kind    string `json:"kind"`
	Message int    `json:"message"`
	Index   int    `json:"index"`
	Last    bool   `json:"last"`
	Data    []byte `json:"data"`
}

// Fragments returns the duplex frames of a message. number counts the messages of one direction from 0.
func Fragments(number int, message []byte) iter.Seq[string] {
	return func(yield func(string) bool) {
		for f, rest := (dataFrame{V: 1, Kind: "data", Message: number}), message; !f.Last; f.Index++ {
			size := min(len(rest), fragmentSize)
			f.Data, rest = rest[:size], rest[size:]
			f.Last = len(rest) == 0
			text, _ := jscompat.Stringify(f) // numbers and bytes always encode
			if !yield(string(text)) {
				return
			}
		}
	}
}

// Assembler joins the duplex frames of one direction into messages.
type Assembler struct {
	Limit int // of one message, in bytes

	number int
	data   []byte
}

// Add takes the next frame, and returns the message if that was its last.
func (a *Assembler) Add(frame string) (message []byte, complete bool, err error) {
	var f dataFrame
	if err := jscompat.Parse([]byte(frame), &f); err != nil {
		return nil, false, fmt.Errorf("malformed duplex frame: %w", err)
	}
	switch size := len(f.Data); {
	case f.V != 1 || f.Kind != "data":
		return nil, false, errors.New("duplex frame of an unknown version or kind")
	case f.Message != a.number || f.Index != len(a.data)/fragmentSize:
		return nil, false, errors.New("duplex frame out of order")
	case size > fragmentSize, size < fragmentSize && !f.Last, size == 0 && f.Index > 0:
		return nil, false, fmt.Errorf("duplex fragment of the wrong size: %d bytes", size)
	case len(a.data)+size > a.Limit:
		return nil, false, fmt.Errorf("duplex message over the limit of %d bytes", a.Limit)
	}
	if a.data = append(a.data, f.Data...); !f.Last {
		return nil, false, nil
	}
	message, a.data = a.data, nil
	a.number++
	return message, true, nil
}
