package jsonl_test

import (
	"errors"
	"io"
	"strings"
	"testing"

	"ockit/lib/jsonl"
)

func TestTakeAndRefused(t *testing.T) {
	for _, size := range []int{3000, 65534, 200_000} {
		long, refused := strings.Repeat("b", size), "<"+strings.Repeat("x", 3*size)+">\n"
		r := jsonl.NewReader(strings.NewReader("a\n"+long+"\n"+refused+refused+"z"), size+1)
		first, _ := r.Take()
		second, _ := r.Take()
		_, err := r.Take()
		head, tail := r.Refused()
		if !errors.Is(err, jsonl.ErrTooLong) || string(head) != refused[:1024] || string(tail) != refused[len(refused)-1024:] {
			t.Errorf("size %d: error %v, ends %q and %q", size, err, head, tail)
		}
		_, again := r.Next()
		last, _ := r.Take()
		_, end := r.Take()
		if string(first) != "a" || string(second) != long || !errors.Is(again, jsonl.ErrTooLong) || string(last) != "z" || !errors.Is(end, io.EOF) {
			t.Errorf("size %d: got %q, %d bytes, %v, %q, %v", size, first, len(second), again, last, end)
		}
	}
}
