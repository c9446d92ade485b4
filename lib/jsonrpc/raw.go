package jsonrpc

import (
	"bytes"
	"iter"
	"slices"

	"github.com/goccy/go-json"
	"github.com/goccy/go-json/jsontext"

	"ockit/lib/jscompat"
)

// Raw is the text of a JSON value; nil means absent. The functions here read and edit valid JSON where it
// lies, so that everything else keeps its bytes. They never change their argument, and they treat a value
// of the wrong kind as empty.
type Raw = jsontext.Value

// Get returns the value at a path of object keys. Of repeated keys the last counts, as in JavaScript.
func Get(value Raw, path ...string) Raw {
	for _, key := range path {
		object := value
		value = nil
		for m := range members(object) {
			if m.is(key) {
				value = object[m.start:m.end]
			}
		}
	}
	return value
}

// Set returns object with value at a path of keys, along which missing objects are made. A nil value
// removes the last key.
func Set(object, value Raw, path ...string) Raw {
	key := path[0]
	if len(path) > 1 {
		inner := Get(object, key)
		if value == nil && Get(inner, path[1:]...) == nil {
			return object
		}
		value = Set(inner, value, path[1:]...)
	}
	out := append(make(Raw, 0, len(object)+len(key)+len(value)+len(`{"":}`)), '{')
	add := func(name, value []byte) {
		if len(out) > 1 {
			out = append(out, ',')
		}
		out = append(append(append(out, name...), ':'), value...)
	}
	for m := range members(object) {
		if !m.is(key) {
			add(m.name, object[m.start:m.end])
		} else if value != nil {
			add(m.name, value)
			value = nil
		}
	}
	if value != nil {
		add(Quote(key), value)
	}
	return append(out, '}')
}

// Members yields the keys and values of an object, in order.
func Members(object Raw) iter.Seq2[string, Raw] {
	return func(yield func(string, Raw) bool) {
		for m := range members(object) {
			if !yield(Text(m.name), object[m.start:m.end]) {
				return
			}
		}
	}
}

// Elements yields the values of an array.
func Elements(array Raw) iter.Seq[Raw] {
	return func(yield func(Raw) bool) {
		for i, ok := after(array, 0, '['); ok && array[i] != ']'; {
			end := skipValue(array, i)
			if !yield(array[i:end]) {
				return
			}
			i, ok = after(array, end, ',')
		}
	}
}

// Array joins values into an array.
func Array(values []Raw) Raw {
	size := len("[]")
	for _, v := range values {
		size += len(v) + 1
	}
	out := append(make(Raw, 0, size), '[')
	for i, v := range values {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(out, v...)
	}
	return append(out, ']')
}

// Text returns the content of a string, and "" for any other value.
func Text(value Raw) string { return string(unquote(value)) }

func unquote(value []byte) []byte {
	if len(value) < len(`""`) || value[0] != '"' {
		return nil
	}
	if bytes.IndexByte(value, '\\') < 0 {
		return value[1 : len(value)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, value) // a lone surrogate becomes U+FFFD
	return text
}

// Quote returns text as a JSON string.
func Quote(text string) Raw {
	quoted, _ := jsontext.AppendQuote(nil, text) // a bad byte becomes U+FFFD
	return quoted
}

// Valid reports whether data is one JSON value, as JSON.parse judges it. Nesting is limited to 10,000.
func Valid(data []byte) bool {
	if len(data) > 1<<20 { // json.Valid is twice as fast, but works on a copy
		return Raw(data).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	}
	return json.Valid(data)
}

// Encode returns v as JSON. A Raw is taken as it is, and nil gives nil. It panics on a type that has no
// JSON form, which is a fault of the program.
func Encode(v any) Raw {
	switch v := v.(type) {
	case nil:
		return nil
	case Raw:
		return v
	}
	data, err := jscompat.Stringify(v)
	if err != nil {
		panic(err)
	}
	return data
}

// OneLine removes the line breaks of valid JSON, where they can only be white space.
func OneLine(value Raw) Raw {
	if bytes.IndexByte(value, '\n') < 0 && bytes.IndexByte(value, '\r') < 0 {
		return value
	}
	return slices.DeleteFunc(slices.Clone(value), func(c byte) bool { return c == '\n' || c == '\r' })
}

// member locates one member of an object.
type member struct {
	name       Raw
	start, end int // of the value
}

func (m member) is(key string) bool { return string(unquote(m.name)) == key }

// members stops quietly where the text does, so it can also read the start of a message that was cut.
func members(object Raw) iter.Seq[member] {
	return func(yield func(member) bool) {
		for i, ok := after(object, 0, '{'); ok && object[i] == '"'; {
			nameEnd := skipString(object, i)
			start, ok2 := after(object, nameEnd, ':')
			if !ok2 {
				return
			}
			end := skipValue(object, start)
			if !yield(member{object[i:nameEnd], start, end}) {
				return
			}
			i, ok = after(object, end, ',')
		}
	}
}

// after reports whether c is the next token at i and another follows it, and returns the place of that.
func after(data []byte, i int, c byte) (int, bool) {
	if i = skipSpace(data, i); i == len(data) || data[i] != c {
		return i, false
	}
	i = skipSpace(data, i+1)
	return i, i < len(data)
}

func skipSpace(data []byte, i int) int {
	for i < len(data) && data[i] <= ' ' {
		i++
	}
	return i
}

// skipString returns the end of the string that opens at i.
func skipString(data []byte, i int) int {
	for {
		n := bytes.IndexByte(data[i+1:], '"')
		if n < 0 {
			return len(data)
		}
		i += 1 + n
		slashes := 0
		for data[i-1-slashes] == '\\' {
			slashes++
		}
		if slashes%2 == 0 {
			return i + 1
		}
	}
}

// skipValue returns the end of the value that starts at i.
func skipValue(data []byte, i int) int {
	if c := data[i]; c != '"' && c != '{' && c != '[' {
		for i < len(data) && data[i] > ' ' && data[i] != ',' && data[i] != '}' && data[i] != ']' {
			i++
		}
		return i
	}
	for depth := 0; i < len(data); {
		switch data[i] {
		case '"':
			i = skipString(data, i) - 1
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		}
		if i++; depth == 0 {
			break
		}
	}
	return i
}
