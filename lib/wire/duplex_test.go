package wire

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestFrameText(t *testing.T) {
	for message, want := range map[string]string{
		"start": `{"v":1,"kind":"data","message":3,"index":0,"last":true,"data":"c3RhcnQ="}`,
		"":      `{"v":1,"kind":"data","message":3,"index":0,"last":true,"data":""}`,
	} {
		if got := slices.Collect(Fragments(3, []byte(message))); !slices.Equal(got, []string{want}) {
			t.Errorf("%q: got %q", message, got)
		}
	}
}

func TestMessagesSurviveFragmentation(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	a := Assembler{Limit: 3 * 8192}
	for number, c := range []struct{ size, frames int }{{0, 1}, {1, 1}, {8191, 1}, {8192, 1}, {8193, 2}, {3 * 8192, 3}} {
		want := make([]byte, c.size)
		_, _ = random.Read(want)
		frames := slices.Collect(Fragments(number, want))
		if len(frames) != c.frames {
			t.Errorf("%d bytes took %d frames", c.size, len(frames))
		}
		for i, frame := range frames {
			got, complete, err := a.Add(frame)
			if err != nil || len(frame) > 16<<10 || complete != (i == len(frames)-1) || complete && !bytes.Equal(got, want) {
				t.Fatalf("%d bytes, frame %d: got %d bytes, %v, %v", c.size, i, len(got), complete, err)
			}
		}
	}
}

func TestAssemblerRefusals(t *testing.T) {
	long := slices.Collect(Fragments(0, make([]byte, 3*8192)))
	for want, frames := range map[string][]string{
		"malformed":      {`{"v":1,"kind":"data","last":true,"data":"*"}`},
		"unknown":        {`{"v":2,"kind":"data","last":true,"data":""}`},
		"out of order":   {long[0], long[2]},
		"size: 0 bytes":  {long[0], `{"v":1,"kind":"data","message":0,"index":1,"last":true,"data":""}`},
		"size: 1 bytes":  {`{"v":1,"kind":"data","message":0,"index":0,"last":false,"data":"AA=="}`},
		"over the limit": long,
	} {
		var err error
		for a := (Assembler{Limit: 2 * 8192}); err == nil && len(frames) > 0; frames = frames[1:] {
			_, _, err = a.Add(frames[0])
		}
		if err == nil || !strings.Contains(err.Error(), want) || len(frames) > 0 {
			t.Errorf("want %q at the last frame, got %v with %d to go", want, err, len(frames))
		}
	}
}

func TestDeliverNeverBlocks(t *testing.T) {
	s := new(Conn).NewStream("i", "n")
	deliver := func(seq int) error {
		return s.Deliver(InvokeInput{Seq: seq, PayloadJSON: slices.Collect(Fragments(seq, nil))[0]})
	}
	if deliver(1) == nil {
		t.Error("a gap was accepted")
	}
	for seq := range backlog + 1 {
		if err := deliver(seq); (err != nil) != (seq == backlog) {
			t.Errorf("message %d: %v", seq, err)
		}
	}
}
