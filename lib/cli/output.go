package cli

import (
	"bufio"
	"errors"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mattn/go-isatty"
	"golang.org/x/sys/unix"
	"golang.org/x/text/width"
)

// IsTerminal reports whether a person is at the other end of f.
func IsTerminal(f *os.File) bool { return isatty.IsTerminal(f.Fd()) }

// Color is an ANSI text attribute. The zero Color changes nothing.
type Color string

// The attributes in use.
const (
	Bold   Color = "1"
	Dim    Color = "2"
	Red    Color = "31"
	Green  Color = "32"
	Yellow Color = "33"
)

// Output is a buffered stdout that knows who reads it. A write error shows in Flush.
type Output struct {
	*bufio.Writer
	Terminal bool
	color    bool
}

// Stdout returns a new Output on the standard output.
func Stdout() *Output {
	terminal := IsTerminal(os.Stdout)
	color := terminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	return &Output{bufio.NewWriterSize(os.Stdout, 64<<10), terminal, color}
}

// Paint colours text, if the reader wants colour.
func (o *Output) Paint(c Color, text string) string {
	if !o.color || c == "" {
		return text
	}
	return "\x1b[" + string(c) + "m" + text + "\x1b[0m"
}

// Cell is one field of a table.
type Cell struct {
	Text  string
	Color Color
}

// Table writes rows: aligned under the header for a terminal, and as tab-separated fields for a pipe.
func (o *Output) Table(header []string, rows [][]Cell) {
	widths := make([]int, len(header))
	if o.Terminal {
		top := make([]Cell, len(header))
		for i, title := range header {
			top[i] = Cell{title, Bold}
		}
		rows = append([][]Cell{top}, rows...)
		for _, row := range rows {
			for i, cell := range row {
				widths[i] = max(widths[i], columns(Printable(cell.Text)))
			}
		}
	}
	for _, row := range rows {
		for i, cell := range row {
			text, gap := Printable(cell.Text), "\t"
			if i == len(row)-1 {
				gap = "\n"
			} else if o.Terminal {
				gap = strings.Repeat(" ", widths[i]-columns(text)+2)
			}
			_, _ = o.WriteString(o.Paint(cell.Color, text) + gap)
		}
	}
}

// columns returns how wide text is on a terminal.
func columns(text string) (n int) {
	for _, r := range text {
		switch kind := width.LookupRune(r).Kind(); {
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			n += 2
		case !unicode.In(r, unicode.Mn, unicode.Cf):
			n++
		}
	}
	return n
}

// Printable quotes text that holds a control character or is not UTF-8,
// so that a file's name or content can neither forge a line nor drive the terminal.
func Printable(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl) {
		return text
	}
	return strconv.Quote(text)
}

// Harmless is [Printable] for running text: it keeps lines and tabs, and replaces any other control character.
func Harmless(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// Shorten cuts text to width characters, the last of which is then an ellipsis.
func Shorten(text string, width int) string {
	if runes := []rune(text); len(runes) > width {
		return string(runes[:width-1]) + "…"
	}
	return text
}

// StdoutClosed returns a channel that is closed once nobody reads the standard output.
// A program that may stay silent for hours would otherwise outlive its pipeline.
func StdoutClosed() <-chan struct{} {
	closed := make(chan struct{})
	go func() {
		fds := []unix.PollFd{{Fd: int32(unix.Stdout)}} // POLLERR and POLLHUP need no asking
		for {
			if _, err := unix.Poll(fds, -1); !errors.Is(err, unix.EINTR) {
				break
			}
		}
		if fds[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0 {
			close(closed)
		}
	}()
	return closed
}

// Count returns "1 file" or "2 files", for a noun whose plural takes an s.
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
