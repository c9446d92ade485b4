package jscompat

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strconv"

	"github.com/goccy/go-json/jsontext"
	json "github.com/goccy/go-json/v2"
)

// Object is a JSON object that keeps its keys in JavaScript's order, for documents that are edited and
// written back. A decoded value is nil, a bool, a float64, a string, a []any or an *Object.
// The zero Object is empty, and a nil one may be read.
type Object struct {
	keys   []string
	values map[string]any
}

// Member returns the value of key in o if it is a T, and otherwise the zero T.
func Member[T any](o *Object, key string) T {
	value, _ := o.Lookup(key)
	typed, _ := value.(T)
	return typed
}

// Lookup returns the value of key, and whether there is one.
func (o *Object) Lookup(key string) (value any, ok bool) {
	if o != nil {
		value, ok = o.values[key]
	}
	return value, ok
}

// Set gives key a value. A key that exists keeps its place.
func (o *Object) Set(key string, value any) {
	if o.values == nil {
		o.values = map[string]any{}
	}
	if _, ok := o.values[key]; !ok {
		o.keys = append(o.keys, key)
	}
	o.values[key] = value
}

// Delete removes key.
func (o *Object) Delete(key string) {
	delete(o.values, key)
	o.keys = slices.DeleteFunc(o.keys, func(k string) bool { return k == key })
}

// Keys is Object.keys: array indexes in ascending order, then the rest as they were added.
func (o *Object) Keys() []string {
	if o == nil {
		return nil
	}
	return slices.SortedStableFunc(slices.Values(o.keys), func(a, b string) int {
		return cmp.Compare(arrayIndex(a), arrayIndex(b))
	})
}

// arrayIndex returns the index that key spells, or the first number that is none.
func arrayIndex(key string) uint64 {
	if key == "0" || key != "" && '1' <= key[0] && key[0] <= '9' {
		if n, err := strconv.ParseUint(key, 10, 32); err == nil {
			return n
		}
	}
	return math.MaxUint32
}

// MarshalJSONTo writes the object.
func (o *Object) MarshalJSONTo(enc *jsontext.Encoder) error {
	if err := enc.WriteToken(jsontext.BeginObject); err != nil {
		return err
	}
	for _, key := range o.Keys() {
		if err := enc.WriteToken(jsontext.String(key)); err != nil {
			return err
		}
		if err := json.MarshalEncode(enc, o.values[key]); err != nil {
			return err
		}
	}
	return enc.WriteToken(jsontext.EndObject)
}

// UnmarshalJSONFrom reads an object.
func (o *Object) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	token, err := dec.ReadToken()
	if err != nil {
		return err
	}
	if token.Kind() != '{' {
		return errors.New("expected an object")
	}
	for dec.PeekKind() != '}' {
		if token, err = dec.ReadToken(); err != nil {
			return err
		}
		key := token.String()
		value, err := readValue(dec)
		if err != nil {
			return err
		}
		o.Set(key, value)
	}
	_, err = dec.ReadToken()
	return err
}

func readValue(dec *jsontext.Decoder) (value any, err error) {
	switch dec.PeekKind() {
	case '{':
		object := new(Object)
		return object, object.UnmarshalJSONFrom(dec)
	case '[':
		return readArray(dec)
	case '"': // most values, and a token costs far less than a decode
		token, err := dec.ReadToken()
		return token.String(), err
	}
	err = json.UnmarshalDecode(dec, &value)
	return value, err
}

func readArray(dec *jsontext.Decoder) ([]any, error) {
	items := []any{}
	if _, err := dec.ReadToken(); err != nil {
		return nil, err
	}
	for dec.PeekKind() != ']' {
		item, err := readValue(dec)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	_, err := dec.ReadToken()
	return items, err
}

// Indented is JSON.stringify(v, null, 2) and a newline, the form of OpenClaw's JSON files.
func Indented(v any) ([]byte, error) {
	data, err := json.Marshal(v, jsontext.AllowInvalidUTF8(true), jsontext.WithIndent("  "))
	return append(data, '\n'), err
}
