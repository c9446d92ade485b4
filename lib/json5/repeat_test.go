package json5

import (
	"fmt"
	"testing"
)

func TestTheLastOfARepeatedKeyWins(t *testing.T) {
	var v any
	err := Unmarshal([]byte(`{a: "x", a: {b: 1}, c: {d: 1}, c: {e: [{f: 1, f: "y"}]}}`), &v)
	if got := fmt.Sprint(v, err); got != "map[a:map[b:1] c:map[e:[map[f:y]]]] <nil>" {
		t.Error(got)
	}
}
