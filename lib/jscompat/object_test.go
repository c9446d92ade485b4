package jscompat_test

import (
	"testing"

	"ockit/lib/jscompat"
)

func TestObjectIsWrittenAsJavaScriptWritesIt(t *testing.T) {
	var o jscompat.Object
	const text = `{"b":1,"gone":0,"10":1.0,"a":{"z":[{"y":"\u003c","1":null}],"2":{}},"02":[],"9":1e21,"b":true}`
	if err := jscompat.Parse([]byte(text), &o); err != nil {
		t.Fatal(err)
	}
	o.Delete("gone")
	o.Set("4294967295", "no index")
	const want = `{
  "9": 1e+21,
  "10": 1,
  "b": true,
  "a": {
    "2": {},
    "z": [
      {
        "1": null,
        "y": "<"
      }
    ]
  },
  "02": [],
  "4294967295": "no index"
}
`
	if got, err := jscompat.Indented(&o); err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
	for _, bad := range []string{`[]`, `{"a":[1,`, `{"a":{"b"}}`, `{"a":1`} {
		if jscompat.Parse([]byte(bad), new(jscompat.Object)) == nil {
			t.Errorf("%s was accepted", bad)
		}
	}
}
