package jscompat

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"
)

func TestDecodeAndHash(t *testing.T) {
	for data, want := range map[string]string{
		"a\xe2\x82b":      "a\ufffdb",
		"\xc0\xaf":        "\ufffd\ufffd",
		"\xed\xa0\x80":    "\ufffd\ufffd\ufffd",
		"😀\xf0\x9f":       "😀\ufffd",
		"\ufeffa\r\n\x00": "\ufeffa\r\n\x00",
	} {
		if got := Decode([]byte(data)); got != want {
			t.Errorf("Decode(%q) = %q, want %q", data, got, want)
		}
		if got, err := HashText(iotest.OneByteReader(strings.NewReader(data))); err != nil || got != Hash([]byte(want)) {
			t.Errorf("HashText(%q) = %s, %v", data, got, err)
		}
	}
}

// Reads end in the middle of characters, good and bad, at every buffer size.
func TestHashTextOfLongText(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, pieces := range [][]string{{"a", "é", "汉", "😀"}, {"a", "汉", "😀", "\xe2\x82", "\xf0\x9f\x98", "\x80", "\xff"}} {
		var text strings.Builder
		for text.Len() < 1<<20 {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		got, err := HashText(iotest.HalfReader(strings.NewReader(text.String())))
		if want := Hash([]byte(Decode([]byte(text.String())))); err != nil || got != want {
			t.Errorf("%q: got %s, %v; want %s", pieces, got, err, want)
		}
	}
}

func TestUnits(t *testing.T) {
	if got := Trim("\ufeff\u00a0 a\u0085\n"); got != "a\u0085" {
		t.Errorf("Trim = %q", got)
	}
	if Len("汉😀") != 3 || Truncate("a😀b", 2) != "a" || Truncate("a😀b", 3) != "a😀" {
		t.Error("a surrogate pair is two units, and is never split")
	}
}

func TestCompareIsUTF16Order(t *testing.T) {
	letters := []string{"", "a", "é", "\ud7ff", "\ue000", "～", "😀", "\U0010ffff"}
	for _, a := range letters {
		for _, b := range letters {
			a, b := "x"+a, "x"+b+"y"
			if got, want := Compare(a, b), slices.Compare(utf16.Encode([]rune(a)), utf16.Encode([]rune(b))); got != want {
				t.Errorf("Compare(%q, %q) = %d, want %d", a, b, got, want)
			}
		}
	}
}

func TestParseAndStringify(t *testing.T) {
	var v struct {
		Path string `json:"path"`
		List []int  `json:"list"`
	}
	if err := Parse([]byte(`{"path":"first","path":"<\u2028\ud83d>","PATH":"other"}`), &v); err != nil {
		t.Fatal(err)
	}
	if got, err := Stringify(v); err != nil || string(got) != "{\"path\":\"<\u2028\ufffd>\",\"list\":[]}" {
		t.Errorf("got %s, %v", got, err)
	}
}
