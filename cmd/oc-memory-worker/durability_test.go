package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"ockit/lib/clitest"
	"ockit/lib/jscompat"
)

func expectLines(t *testing.T, path string, want []string) {
	t.Helper()
	data, err := os.ReadFile(path)
	clitest.Must(t, err)
	got := slices.Sorted(strings.Lines(string(data)))
	if slices.Sort(want); len(want) == 0 || !slices.Equal(got, want) {
		t.Errorf("%d lines were acknowledged, and the file has %d", len(want), len(got))
	}
}

func TestRivalWritersLoseNoLine(t *testing.T) {
	root := clitest.Tree(t, clitest.Files{"ws/MEMORY.md": ""})
	var acknowledged [8][]string
	var writers sync.WaitGroup
	for id := range acknowledged {
		child := clitest.Start(t, command(root, "--files", "ws", "--stream"))
		writers.Go(func() {
			for cycle := range 200 {
				var old []byte
				clitest.Must(t, json.Unmarshal(ask(t, child, maintain("readFile", "ws/MEMORY.md")).Result, &old))
				line := fmt.Sprintln(id, cycle)
				change := commit{FilePath: "ws/MEMORY.md", Content: new(string(old) + line), ExpectedHash: jscompat.Hash(old)}
				if r := ask(t, child, maintain("commitContent", change)); r.Error == nil {
					acknowledged[id] = append(acknowledged[id], line)
				} else if r.String() != "MemoryWriteConflictError" {
					t.Error(r.Error)
				}
			}
		})
	}
	writers.Wait()
	expectLines(t, root+"/ws/MEMORY.md", slices.Concat(acknowledged[:]...))
}

func TestRivalAppendersLoseNoLine(t *testing.T) {
	root := clitest.Tree(t, clitest.Files{"ws/": ""})
	var lines []string
	var writers sync.WaitGroup
	for i := range 64 {
		line := fmt.Sprintln(i, strings.Repeat("x", 20*i)) // some fit in the file's last page, and some do not
		lines = append(lines, line)
		writers.Go(func() {
			cmd := command(root, "append", "ws", "memory/new/log.md")
			cmd.Stdin = strings.NewReader(line)
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("%v: %s", err, out)
			}
		})
	}
	writers.Wait()
	expectLines(t, root+"/ws/memory/new/log.md", lines)
}

// A writer is stopped at a random moment of the time that an undisturbed one takes.
func TestStoppedWriterLeavesOldOrNew(t *testing.T) {
	old, text := strings.Repeat("old line\n", 10_000), strings.Repeat("new line\n", 100_000)
	for verb, want := range map[string]string{"write": text, "append": old + text} {
		for signal, rounds := range map[syscall.Signal]int{syscall.SIGKILL: 200, syscall.SIGTERM: 50} {
			t.Run(verb+"/"+signal.String(), func(t *testing.T) {
				root := clitest.Tree(t, nil)
				run := func(limit time.Duration) clitest.Files {
					clitest.Write(t, root, clitest.Files{"MEMORY.md": old})
					cmd := command(root, verb, ".", "MEMORY.md")
					cmd.Stdin = strings.NewReader(text)
					clitest.Must(t, cmd.Start())
					defer time.AfterFunc(limit, func() { _ = cmd.Process.Signal(signal) }).Stop()
					_ = cmd.Wait() // the files tell
					return clitest.Read(t, root)
				}
				begin := time.Now()
				run(time.Hour)
				span, random := time.Since(begin), rand.New(rand.NewPCG(1, 2))
				for range rounds {
					files := run(time.Duration(random.Int64N(int64(span))))
					if got := files["MEMORY.md"]; got != old && got != want {
						t.Fatalf("the note has %d bytes", len(got))
					}
					if len(files) > 1 && signal == syscall.SIGTERM {
						t.Fatalf("left behind: %.10q", files)
					}
				}
				if files := run(time.Hour); len(files) != 1 || files["MEMORY.md"] != want {
					t.Errorf("the next run left %.10q", files)
				}
			})
		}
	}
}
