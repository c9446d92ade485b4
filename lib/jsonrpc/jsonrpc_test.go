package jsonrpc_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"ockit/lib/jsonl"
	"ockit/lib/jsonrpc"
)

var samples = map[string]string{
	`{"jsonrpc":"2.0","id":9007199254740993,"method":"a/b","params":{"id":1},"x":[]}`: `request 9007199254740993 a/b {"id":1}`,
	` { "params" : [ "}\\" ] , "m\u0065thod" : "n" , "jsonrpc" : "2.0" }` + "\r":      `notification  n [ "}\\" ]`,
	`{"jsonrpc":"2.0","id":null,"method":"n"}`:                                        `notification  n `,
	`{"result":null,"error":null,"jsonrpc":"2.0","id":"\"x"}`:                         `response "\"x"  `,
	`{"jsonrpc":"2.0","id":1,"id":2,"error":{"code":1,"message":""}}`:                 `response 2  `,
	`[{"jsonrpc":"2.0","method":"a"}, {"jsonrpc":"2.0","id":1,"result":{}}]`:          `batch of 2`,
	`{"jsonrpc":"2.0","method":"a"`:                                                   "invalid JSON",
	`{"jsonrpc":"2.0","method":"a"}{}`:                                                "invalid JSON",
	`{"jsonrpc":"2.0","method":"a"}` + "\x00":                                         "invalid JSON",
	strings.Repeat("[", 20_000) + strings.Repeat("]", 20_000):                         "invalid JSON",
	`{"level":"info"}`:                       "invalid JSON-RPC version",
	`[]`:                                     "invalid JSON-RPC version",
	`7`:                                      "invalid JSON-RPC version",
	`{"jsonrpc":"2.0","id":1}`:               "invalid JSON-RPC message",
	`{"jsonrpc":"2.0","id":{},"method":"a"}`: "invalid JSON-RPC message",
	`{"jsonrpc":"2.0","id":1,"method":"a","result":{}}`: "invalid JSON-RPC message",
}

func describe(m *jsonrpc.Message, err error) string {
	kind := "notification"
	switch {
	case err != nil:
		return err.Error()
	case m.Batch != nil:
		return fmt.Sprint("batch of ", len(m.Batch))
	case m.IsRequest():
		kind = "request"
	case m.IsResponse():
		kind = "response"
	}
	return strings.Join([]string{kind, string(m.ID), m.Method, string(m.Params)}, " ")
}

func TestParse(t *testing.T) {
	for text, want := range samples {
		if got := describe(jsonrpc.Parse([]byte(text))); got != want {
			t.Errorf("%.80s: got %s, want %s", text, got, want)
		}
	}
}

func TestParseBody(t *testing.T) {
	m, err := jsonrpc.ParseBody([]byte("\uFEFF{\r\n \"jsonrpc\": \"2.0\",\r\n \"method\": \"a\\n\"\r\n}\r\n"))
	if want := `{ "jsonrpc": "2.0", "method": "a\n"}`; err != nil || string(m.Raw) != want {
		t.Errorf("got %v, %v", m, err)
	}
	if _, err := jsonrpc.ParseBody([]byte("{\"jsonrpc\":\"2.0\",\"method\":\"a\nb\"}")); !errors.Is(err, jsonrpc.ErrSyntax) {
		t.Errorf("a line break inside a string gave %v", err)
	}
}

func TestSet(t *testing.T) {
	for _, c := range []struct{ object, value, path, want string }{
		{`{"z":1.50,"a":{"b":1e400,"c":2}}`, `"\u00e9"`, "a.c", `{"z":1.50,"a":{"b":1e400,"c":"\u00e9"}}`},
		{``, `1`, "a.b", `{"a":{"b":1}}`},
		{`{"a":1,"b":2,"\u0061":3}`, `4`, "a", `{"a":4,"b":2}`},
		{`{"a":1,"b":2,"a":3}`, ``, "a", `{"b":2}`},
		{`{"a": 1}`, ``, "b.c", `{"a": 1}`},
	} {
		var value jsonrpc.Raw
		if got := jsonrpc.Set(jsonrpc.Raw(c.object), append(value, c.value...), strings.Split(c.path, ".")...); string(got) != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestRefusedLinesKeepTheirID(t *testing.T) {
	long := strings.Repeat("x", 100_000)
	for line, want := range map[string]string{
		`{"jsonrpc":"2.0","id":7,"result":{"id":1,"t":"` + long + `"}}`:          "7 true",
		`{"result":{"t":"` + long + `","id":1},"jsonrpc":"2.0","id":"a"}`:        `"a" true`,
		`{"result": {"t": "` + long + `"}, "id": 8, "jsonrpc": "2.0"}`:           "8 true",
		`{"method":"a","params":{"t":"` + long + `"},"id":9}`:                    "9 false",
		`{"jsonrpc":"2.0","method":"a","params":{"t":"` + long + `","id":1}}`:    " false",
		`{"jsonrpc":"2.0","method":"a","params":{"t":"` + long + `,\"id\":1}"}}`: " false",
	} {
		r := jsonrpc.NewReader(strings.NewReader(line+"\n"+`{"jsonrpc":"2.0","method":"next"}`), 5000)
		_, err := r.Next()
		id, response := r.Refused()
		next, _ := r.Next()
		if got := fmt.Sprint(string(id), " ", response); !errors.Is(err, jsonl.ErrTooLong) || got != want || next.Method != "next" {
			t.Errorf("%.40s: got %s, %v; want %s", line, got, err, want)
		}
	}
}

// FuzzReader checks the frame parser against encoding/json, however the stream is cut into reads.
func FuzzReader(f *testing.F) {
	for text := range samples {
		if len(text) < 1000 {
			f.Add([]byte("log "+text+"\n\n"+text), uint8(200))
			f.Add([]byte(text+"\n"), uint8(20))
		}
	}
	f.Fuzz(func(t *testing.T, stream []byte, limit uint8) {
		r := jsonrpc.NewReader(iotest.OneByteReader(bytes.NewReader(stream)), int(limit)+1)
		for framed := range bytes.Lines(stream) {
			line := bytes.TrimSuffix(framed, []byte("\n"))
			if len(line) == 0 {
				continue
			}
			m, err := r.Next()
			bad, isBad := errors.AsType[*jsonrpc.LineError](err)
			switch {
			case errors.Is(err, jsonl.ErrTooLong) != (len(framed) > int(limit)+1):
				t.Fatalf("%q: %v", framed, err)
			case isBad && errors.Is(err, jsonrpc.ErrSyntax) == json.Valid(line), err == nil && !json.Valid(line):
				t.Fatalf("%q: %v, against encoding/json", line, err)
			case isBad:
				if text, m := bad.Salvage(); m != nil && !bytes.Equal(slices.Concat(text, m.Raw), line) {
					t.Fatalf("%q: salvaged %q and %q", line, text, m.Raw)
				}
				if m := jsonrpc.Garbled(bad.Line, bad); m != nil && !json.Valid(m.Raw) {
					t.Fatalf("%q is answered with %q", line, m.Raw)
				}
			case err != nil:
				if id, _ := r.Refused(); id != nil && !json.Valid(id) {
					t.Fatalf("%q: id %q", line, id)
				}
			case !bytes.Equal(m.Raw, line):
				t.Fatalf("%q became %q", line, m.Raw)
			default:
				for part := range m.Each() {
					checkFields(t, part)
				}
			}
		}
		if _, err := r.Next(); !errors.Is(err, io.EOF) {
			t.Fatalf("after the last line: %v", err)
		}
	})
}

func checkFields(t *testing.T, m *jsonrpc.Message) {
	t.Helper()
	var before, after map[string]json.RawMessage
	edited := m.With(jsonrpc.Number(5), "id")
	if err := errors.Join(json.Unmarshal(m.Raw, &before), json.Unmarshal(edited.Raw, &after)); err != nil {
		t.Fatalf("%q: %v", m.Raw, err)
	}
	if !bytes.Equal(m.Params, before["params"]) || !bytes.Equal(m.Result, before["result"]) || string(after["id"]) != "5" {
		t.Fatalf("%q: found %+v, edited %q", m.Raw, m, edited.Raw)
	}
	for key, value := range before {
		if key != "id" && !bytes.Equal(after[key], value) || utf8.Valid(m.Raw) && !bytes.Equal(jsonrpc.Get(m.Raw, key), value) {
			t.Fatalf("%q: key %q changed or was not found", m.Raw, key)
		}
	}
}
