// Package json5 reads JSON5, the format of openclaw.json and of a skill's metadata, by rewriting it as JSON.
package json5

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/goccy/go-json/jsontext"
	json "github.com/goccy/go-json/v2"

	"ockit/lib/jscompat"
)

// MaxDepth is how deep objects and arrays may nest.
const MaxDepth = 256

// SyntaxError says where and why a text is not JSON5. Line and Column count from 1, Column in characters.
type SyntaxError struct {
	Line, Column int
	Reason       string
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("line %d, column %d: %s", e.Line, e.Column, e.Reason)
}

// Unmarshal decodes JSON5 into v by the rules of jscompat.Parse.
func Unmarshal(data []byte, v any) error {
	plain, err := ToJSON(data)
	if err != nil {
		return err
	}
	return json.Unmarshal(plain, v, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true),
		json.WithUnmarshalers(json.UnmarshalFromFunc(forget)))
}

// forget makes the value of a repeated key replace the earlier one, which the decoder would merge it into.
func forget(_ *jsontext.Decoder, earlier *any) error {
	*earlier = nil
	return errors.ErrUnsupported // so that the decoder goes on as usual
}

// ToJSON returns data as compact JSON. Keys keep their order, repeated ones too, and decimal numbers keep
// their digits. What JSON cannot hold is an error: Infinity, NaN, and a string that is not UTF-8.
// Every error is a *SyntaxError.
func ToJSON(data []byte) ([]byte, error) {
	r := reader{text: strings.TrimPrefix(string(data), "\ufeff"), out: make([]byte, 0, len(data))}
	if err := r.value(0); err != nil {
		return nil, err
	}
	if r.skipSpace(); r.pos < len(r.text) {
		return nil, r.expected("the end of the text")
	}
	return r.out, nil
}

// reader copies values from text to out.
type reader struct {
	text string
	pos  int
	out  []byte
}

const eof = -1

func (r *reader) rest() string { return r.text[r.pos:] }

func (r *reader) peek() rune {
	if r.pos == len(r.text) {
		return eof
	}
	c, _ := utf8.DecodeRuneInString(r.rest())
	return c
}

// next steps over one character, and returns it.
func (r *reader) next() rune {
	c := r.peek()
	_, size := utf8.DecodeRuneInString(r.rest())
	r.pos += size
	return c
}

// take steps over prefix, if that is what comes next.
func (r *reader) take(prefix string) bool {
	found := strings.HasPrefix(r.rest(), prefix)
	if found {
		r.pos += len(prefix)
	}
	return found
}

// takeWhile steps over the longest run of characters that ok accepts, and returns it.
func (r *reader) takeWhile(ok func(rune) bool) string {
	start := r.pos
	r.pos = len(r.text) - len(strings.TrimLeftFunc(r.rest(), ok))
	return r.text[start:r.pos]
}

// skipSpace steps over blanks and comments. It stops at a comment that is never closed.
func (r *reader) skipSpace() {
	for {
		r.takeWhile(jscompat.IsSpace)
		if r.take("//") {
			r.takeWhile(func(c rune) bool { return !isLineEnd(c) })
			continue
		}
		comment, opened := strings.CutPrefix(r.rest(), "/*")
		if !opened {
			return
		}
		_, after, closed := strings.Cut(comment, "*/")
		if !closed {
			return
		}
		r.pos = len(r.text) - len(after)
	}
}

func isLineEnd(c rune) bool { return c == '\n' || c == '\r' || c == '\u2028' || c == '\u2029' }

func (r *reader) value(depth int) error {
	r.skipSpace()
	switch c := r.peek(); {
	case c == '{':
		return r.collection('{', '}', depth+1, r.member)
	case c == '[':
		return r.collection('[', ']', depth+1, r.value)
	case c == '"' || c == '\'':
		return r.string(c)
	case isDigit(c) || c == '+' || c == '-' || c == '.' || c == 'I' || c == 'N':
		return r.number()
	}
	for _, word := range [...]string{"true", "false", "null"} {
		if r.take(word) {
			r.out = append(r.out, word...)
			return nil
		}
	}
	return r.expected("a value")
}

// collection copies an object or an array, less any trailing comma.
func (r *reader) collection(open, end byte, depth int, item func(depth int) error) error {
	if depth > MaxDepth {
		return r.errorf("nested more than %d levels deep", MaxDepth)
	}
	r.pos++
	r.out = append(r.out, open)
	for r.skipSpace(); r.peek() != rune(end); r.skipSpace() {
		if err := item(depth); err != nil {
			return err
		}
		if r.skipSpace(); !r.take(",") && r.peek() != rune(end) {
			return r.expected(fmt.Sprintf("',' or '%c'", end))
		}
		r.out = append(r.out, ',')
	}
	r.pos++
	r.out = append(bytes.TrimSuffix(r.out, []byte(",")), end)
	return nil
}

func (r *reader) member(depth int) error {
	if err := r.key(); err != nil {
		return err
	}
	if r.skipSpace(); !r.take(":") {
		return r.expected("':' after the key")
	}
	r.out = append(r.out, ':')
	return r.value(depth)
}

// key copies a quoted key, or quotes an ECMAScript identifier.
func (r *reader) key() error {
	if c := r.peek(); c == '"' || c == '\'' {
		return r.string(c)
	}
	r.out = append(r.out, '"')
	for first := true; ; first = false {
		start := r.pos
		c := r.next()
		if c == '\\' && r.take("u") {
			c = r.hex(4)
		}
		if !isIdentifier(c, first) {
			if r.pos = start; first {
				return r.expected("a key or '}'")
			}
			r.out = append(r.out, '"')
			return nil
		}
		r.out = utf8.AppendRune(r.out, c)
	}
}

func isIdentifier(c rune, first bool) bool {
	return c == '$' || c == '_' || unicode.IsLetter(c) || unicode.Is(unicode.Nl, c) ||
		!first && (c == '\u200c' || c == '\u200d' || unicode.In(c, unicode.Nd, unicode.Mn, unicode.Mc, unicode.Pc))
}

// expected reports that something other than what comes next.
func (r *reader) expected(what string) error {
	switch {
	case r.peek() == eof:
		return r.errorf("expected %s, but the text ends", what)
	case strings.HasPrefix(r.rest(), "/*"):
		return r.errorf("the comment is never closed")
	}
	return r.errorf("expected %s, found %q", what, r.peek())
}

func (r *reader) errorf(format string, args ...any) error {
	before := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(r.text[:r.pos])
	return &SyntaxError{
		Line:   strings.Count(before, "\n") + 1,
		Column: utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:]) + 1,
		Reason: fmt.Sprintf(format, args...),
	}
}
