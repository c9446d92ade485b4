package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"ockit/lib/archive/download"
	"ockit/lib/cli"
)

// prompt returns nil if the person at the terminal types one of the accepted answers. flag names the option
// that answers where there is nobody.
func prompt(ctx context.Context, question, flag string, accepted ...string) error {
	if !cli.IsTerminal(os.Stdin) {
		return fmt.Errorf("not confirmed, since there is no terminal to ask at: add %s to go on", flag)
	}
	fmt.Fprint(os.Stderr, question)
	typed := make(chan string, 1)
	go func() { // if ctx ends first, so does the process
		answer, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		typed <- strings.TrimSpace(answer)
	}()
	select {
	case <-ctx.Done():
	case answer := <-typed:
		if slices.ContainsFunc(accepted, func(want string) bool { return strings.EqualFold(answer, want) }) {
			return nil
		}
	}
	return errors.New("not confirmed")
}

// progress returns a display of one download on stderr, or nil if that is no terminal.
func progress(label string) download.Progress {
	if !cli.IsTerminal(os.Stderr) {
		return nil
	}
	var drawn time.Time
	return func(done, total int64) {
		if done != total && time.Since(drawn) < 100*time.Millisecond {
			return
		}
		drawn = time.Now()
		text := fmt.Sprintf("downloading %s: %d KiB", cli.Printable(label), (done+1023)>>10)
		if total > 0 {
			text += fmt.Sprintf(", %d%%", done*100/total)
		}
		if done == total {
			text += "\n"
		}
		fmt.Fprint(os.Stderr, "\r", text) // the line never gets shorter
	}
}
