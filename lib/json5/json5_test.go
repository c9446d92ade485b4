package json5

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
)

// Each text means what JSON5.parse of npm's json5 2.2.3 makes of it.
var valid = map[string]string{
	"\ufeff{a: 1, /* b */ 'c': [true, null,], // d\r\n}": `{"a":1,"c":[true,null]}`,
	`{$_é1: 0, \u0061b: 0, 日本: 0}`:                       `{"$_é1":0,"ab":0,"日本":0}`,
	`[+1, .5, 5., -0x1F, 0XaB, 1e+3, 1.5E-2, -0]`:        `[1,0.5,5,-31,171,1e+3,1.5E-2,-0]`,
	`12345678901234567890123`:                            `12345678901234567890123`,
	`'\ud83d\ude00 \x41 \0 \v \q \' " \/'`:               `"\ud83d\ude00 \u0041 \u0000 \u000b q ' \u0022 /"`,
	"'a\\\nb\\\r\nc\\\u2028d\te\u2028'":                  "\"abcd\\u0009e\u2028\"",
	"\u00a0\u2003[\v\f]\u2029":                           `[]`,
	`{a: 1, a: 2}`:                                       `{"a":1,"a":2}`,
	"1 // caf\xe9":                                       `1`,
	`["/* kept */", '// kept']/**/`:                      `["/* kept */","// kept"]`,
}

func TestToJSON(t *testing.T) {
	for text, want := range valid {
		if got, err := ToJSON([]byte(text)); err != nil || string(got) != want {
			t.Errorf("%q: got %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestErrorsNameThePlace(t *testing.T) {
	for text, want := range map[string]string{
		"":                              "line 1, column 1: expected a value, but the text ends",
		"{\r\n  é: 1\r\n  b: 2}":        "line 3, column 3: expected ',' or '}', found 'b'",
		"\ufeff{a-b: 1}":                "line 1, column 3: expected ':' after the key, found '-'",
		"{a: “x”}":                      "line 1, column 5: expected a value, found '“'",
		"[1,,]":                         "line 1, column 4: expected a value, found ','",
		"{,}":                           "line 1, column 2: expected a key or '}', found ','",
		"{} {}":                         "line 1, column 4: expected the end of the text, found '{'",
		"[\n'a\n']":                     "line 2, column 1: the string is not closed on its line",
		"[/* a */ /*/":                  "line 1, column 10: the comment is never closed",
		`"C:\users"`:                    `line 1, column 6: \u needs 4 hex digits; write \\ for a backslash`,
		`"\1"`:                          `line 1, column 3: a digit cannot follow a backslash; write \\ for a backslash`,
		"010":                           "line 1, column 1: a number cannot start with 0",
		"1e":                            "line 1, column 3: expected the digits of an exponent, but the text ends",
		"-Infinity":                     "line 1, column 2: a number must be finite",
		"['caf\xe9']":                   "line 1, column 2: the string is not UTF-8; save the file as UTF-8",
		strings.Repeat("[", MaxDepth+1): "line 1, column 257: nested more than 256 levels deep",
	} {
		if _, err := ToJSON([]byte(text)); err == nil || err.Error() != want {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestUnmarshal(t *testing.T) {
	var got struct {
		Name string `json:"name"`
		Port int    `json:"port"`
	}
	if err := Unmarshal([]byte(`{name: '\ud83d\ude00', NAME: 'x', port: 0x50}`), &got); err != nil || got.Name != "😀" || got.Port != 80 {
		t.Errorf("got %+v, %v", got, err)
	}
}

// FuzzToJSON checks that the result is always JSON, and that JSON keeps its meaning.
func FuzzToJSON(f *testing.F) {
	for text, plain := range valid {
		f.Add(text)
		f.Add(plain)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var got, want any
		out, err := ToJSON([]byte(text))
		if _, placed := errors.AsType[*SyntaxError](err); !placed && !json.Valid(out) {
			t.Fatalf("got %q, %v", out, err)
		}
		if json.Unmarshal([]byte(text), &want) != nil || strings.ToValidUTF8(text, "") != text || len(text) > MaxDepth {
			return
		}
		if json.Unmarshal(out, &got) != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %q, %v", out, err)
		}
	})
}
