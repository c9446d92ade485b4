package jsonl

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
)

func TestReader(t *testing.T) {
	const limit = 100_000 // more than one buffer
	fits := strings.Repeat("x", limit-1)
	r := NewReader(strings.NewReader("a\n\n"+fits+"\n"+fits+"y\n"+strings.Repeat(fits, 3)+"\nlast"), limit)
	var got []string
	for {
		line, err := r.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if errors.Is(err, ErrTooLong) {
			line = []byte("too long")
		}
		got = append(got, string(line))
	}
	if want := []string{"a", "", fits, "too long", "too long", "last"}; !slices.Equal(got, want) {
		t.Errorf("got %.10q, want %.10q", got, want)
	}
}

func TestReadAll(t *testing.T) {
	if data, err := ReadAll(strings.NewReader("abc"), 3); err != nil || string(data) != "abc" {
		t.Errorf("at the limit: %q, %v", data, err)
	}
	if _, err := ReadAll(strings.NewReader("abcd"), 3); !errors.Is(err, ErrTooLong) {
		t.Errorf("past the limit: %v", err)
	}
}
