package guest

import (
	"cmp"
	"strconv"
	"strings"
	"unicode/utf8"

	"ockit/lib/codemode"
	"ockit/lib/quickjs"
)

// maxFrames is how much of a stack an error shows.
const maxFrames = 10

// A position is a line and a column, from 1.
type position struct{ line, column int }

func (p position) String() string { return strconv.Itoa(p.line) + ":" + strconv.Itoa(p.column) }

func (p position) before(q position) bool {
	return p.line < q.line || p.line == q.line && p.column < q.column
}

// after returns where text ends if it starts at p.
func (p position) after(text string) position {
	if i := strings.LastIndexByte(text, '\n'); i >= 0 {
		p, text = position{p.line + strings.Count(text, "\n"), 1}, text[i+1:]
	}
	return position{p.line, p.column + utf8.RuneCountInString(text)}
}

// An origin leads from the code that the engine runs back to the source that the cell's author wrote.
type origin struct {
	source     string
	start, end position // of the source in its wrapping
	sourceMap  sourceMap
}

func newOrigin(before, source string) origin {
	start := position{1, 1}.after(before)
	return origin{source: source, start: start, end: start.after(source)}
}

// unwrap turns a position in the wrapped source into the nearest in the source itself.
func (o origin) unwrap(p position) (_ position, inside bool) {
	switch {
	case p.before(o.start):
		p = o.start
	case o.end.before(p):
		p = o.end
	default:
		inside = true
	}
	if p.line == o.start.line {
		p.column -= o.start.column - 1
	}
	p.line -= o.start.line - 1
	return p, inside
}

// splitFrame cuts a line of a stack trace around its position in the cell.
func splitFrame(frame string) (head string, at position, tail string, ok bool) {
	i := strings.LastIndex(frame, userFile+":")
	if i < 0 {
		return "", at, "", false
	}
	head = frame[:i+len(userFile)+1]
	numbers := strings.TrimRight(frame[len(head):], ")\n")
	line, column, _ := strings.Cut(numbers, ":")
	at.line, _ = strconv.Atoi(line)
	at.column, _ = strconv.Atoi(column)
	return head, at, frame[len(head)+len(numbers):], true
}

// rewrite gives a stack trace the source's positions, and drops the frames of the controller and the wrapping.
func (o origin) rewrite(stack string) string {
	var out strings.Builder
	frames := 0
	for frame := range strings.Lines(stack) {
		if head, at, tail, ok := splitFrame(frame); ok {
			if at, ok = o.unwrap(o.sourceMap.resolve(at)); !ok {
				continue
			}
			frame = head + at.String() + tail
		} else if strings.Contains(frame, controllerFile) {
			continue
		}
		out.WriteString(frame)
		if frames++; frames == maxFrames {
			break
		}
	}
	return out.String()
}

// explain turns an uncaught error into a failure, in the words of OpenClaw's engine where hosts and models know those.
func (o origin) explain(t quickjs.Thrown) *codemode.Failure {
	name, undefined := strings.CutSuffix(t.Message, "' is not defined")
	switch name = strings.TrimPrefix(name, "'"); {
	case t.Name == "":
		return codemode.Internal(cmp.Or(t.Message, "the cell threw a value that has no text"))
	case t.Name == "ReferenceError" && undefined && (name == "require" || name == "module" || name == "process"):
		return errModules
	case t.Name == "ReferenceError" && undefined:
		t.Message = name + " is not defined"
	case t.Name == "InternalError" && t.Message == "stack overflow":
		t.Name, t.Message = "RangeError", "Maximum call stack size exceeded"
	}
	header := t.Name
	if t.Message != "" {
		header += ": " + t.Message
	}
	if stack := o.rewrite(t.Stack); stack != "" {
		header += "\n" + stack
	}
	return codemode.Internal(header)
}
