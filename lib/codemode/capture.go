package codemode

import (
	"unicode/utf8"
)

// JSON is a JSON text, or the start of one that was too long.
type JSON struct {
	Kind          string `json:"kind"` // "complete" or "prefix"
	Text          string `json:"json"`
	OriginalBytes int    `json:"originalBytes,omitzero"`
}

// Capture keeps at most limit bytes of a JSON text whose whole has the given size.
func Capture(text string, size, limit int) JSON {
	if size <= limit && size == len(text) {
		return JSON{Kind: "complete", Text: text}
	}
	return JSON{Kind: "prefix", Text: Prefix(text, limit), OriginalBytes: size}
}

// Complete reports whether nothing was cut.
func (j JSON) Complete() bool { return j.Kind == "complete" }

// Size returns the length of the whole text.
func (j JSON) Size() int { return max(len(j.Text), j.OriginalBytes) }

// Structured reports whether the value is an object or an array.
func (j JSON) Structured() bool { return j.Text != "" && (j.Text[0] == '{' || j.Text[0] == '[') }

// Output is what a cell has emitted: an array of Count entries.
type Output struct {
	Count  int  `json:"count"`
	Source JSON `json:"source"`
}

// NoOutput is the output of a cell that has emitted nothing.
var NoOutput = Output{Source: JSON{Kind: "complete", Text: "[]"}}

// Prefix returns the longest start of s that has at most n bytes and splits no character.
func Prefix(s string, n int) string {
	if len(s) <= n {
		return s
	}
	for n > 0 && !utf8.RuneStart(s[n]) {
		n--
	}
	return s[:max(n, 0)]
}

// QuotedSize returns the length of s as a JSON string.
func QuotedSize(s string) int {
	size := len(`""`)
	for i := range len(s) {
		size += quotedWidth(s[i])
	}
	return size
}

// QuotedPrefix returns the longest start of s that has at most n bytes as a JSON string.
func QuotedPrefix(s string, n int) string {
	n -= len(`""`)
	for i := range len(s) {
		if n -= quotedWidth(s[i]); n < 0 {
			return Prefix(s, i)
		}
	}
	return s
}

func quotedWidth(b byte) int {
	switch b {
	case '"', '\\', '\b', '\t', '\n', '\f', '\r':
		return len(`\n`)
	}
	if b < ' ' {
		return len(`\u0000`)
	}
	return 1
}

// BoundError shortens message to at most limit bytes as a JSON string.
func BoundError(message string, limit int) string {
	const mark = " [error truncated]"
	if QuotedSize(message) <= limit {
		return message
	}
	return QuotedPrefix(message, limit-len(mark)) + mark
}
