package guest

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"ockit/lib/codemode"
	"ockit/lib/quickjs"
)

const (
	userFile = codemode.UserFile
	// The opening shares the source's first line, so that even a raw stack has the right line numbers.
	opening = "globalThis.__openclawResult = __openclawRunCell(async () => {"
	closing = "\n})"
)

var (
	errModules = codemode.Invalid("code mode module access is disabled.")
	errShell   = codemode.Invalid("code-mode exec runs JavaScript, not shell commands. " +
		"Call a tool as an async function; catalog.search(query) finds one.")
)

// launch checks the cell's source and runs it up to its first await.
func (c *child) launch(p *codemode.Program) error {
	script, err := c.compileCell(p)
	if err == nil {
		err = c.setJSON("input", string(p.Input))
	}
	if err == nil {
		_, err = c.vm.Run(script)
	}
	if err == nil {
		c.cell.promise, err = c.vm.Get(c.vm.Global(), "__openclawResult")
	}
	return err
}

func (c *child) compileCell(p *codemode.Program) (quickjs.Value, error) {
	if p.TypeScript {
		p.Source = withoutTypeImports(p.Source)
	}
	c.cell.origin = newOrigin(opening+p.Prelude, p.Source)
	code := opening + p.Prelude + p.Source + closing
	script, err := c.vm.Compile(code, userFile)
	if c.ours && looksLikeShell(p.Source, err == nil) { // the SDK checks the cells of its own controller
		return script, errShell
	}
	// The engine knows neither TypeScript nor "using".
	if p.TypeScript || err != nil && strings.Contains(p.Source, "using") {
		if code, err = c.cell.origin.transpile(code, p.TypeScript); err != nil {
			return script, err
		}
		script, err = c.vm.Compile(code, userFile)
	}
	if e, ok := errors.AsType[*quickjs.Exception](err); ok && !c.vm.OutOfMemory() {
		thrown := c.vm.Describe(e.Value)
		frame, _, _ := strings.Cut(thrown.Stack, "\n")
		_, at, _, _ := splitFrame(frame)
		return script, c.cell.origin.syntaxError(c.cell.origin.sourceMap.resolve(at), thrown.Message)
	}
	if err == nil && c.ours && c.loadsModules(code) {
		err = errModules
	}
	return script, err
}

// syntaxError reports a mistake at a position of the wrapped source.
func (o origin) syntaxError(at position, message string) *codemode.Failure {
	at, inside := o.unwrap(at)
	if !inside {
		message = "unexpected end of input, or an unmatched bracket"
	} else if word := o.firstWord(at.line); word == "import" || word == "export" {
		message = "a cell is the body of a function, and cannot " + word
	}
	return codemode.Invalid(fmt.Sprintf("SyntaxError at %s:%s: %s. No tools were called; correct the source and submit it again.",
		userFile, at, codemode.Prefix(message, 240)))
}

// firstWord returns the word that starts a line of the source.
func (o origin) firstWord(line int) string {
	for text := range strings.Lines(o.source) {
		if line--; line == 0 {
			word, _, _ := strings.Cut(strings.TrimSpace(text), " ")
			return word
		}
	}
	return ""
}

var loaderCall = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(^|[^\w$#])(?:require|import)(\s*(?:\?\.\s*)?\()`)
})

// loadsModules reports whether valid code calls require or import. It lets the parser tell a call from
// text, a comment or a method: a reserved word in that place is an error only as a call.
func (c *child) loadsModules(code string) bool {
	if !strings.Contains(code, "require") && !strings.Contains(code, "import") {
		return false
	}
	probe, err := c.vm.Compile(loaderCall().ReplaceAllString(code, "${1}enum${2}"), userFile)
	c.vm.Free(probe)
	return err != nil && !c.vm.OutOfMemory()
}

// commands are the programs that a model is likely to mistake exec for.
const commands = " apt awk bash brew bun cargo cat cd chmod cp curl cut date df docker du echo env find git go grep head " +
	"hostname id jq kill kubectl ln ls make mkdir mv node npm npx pip pip3 pnpm printf ps pwd pytest python python3 rg rm " +
	"sed sh sleep sort ssh stat sudo tail tar tee touch tree uname uniq unzip uv wc wget which whoami xargs yarn zip "

// looksLikeShell reports whether source is a command line. Some, such as "ls -la", are valid JavaScript.
func looksLikeShell(source string, parses bool) bool {
	var line string
	for line = range strings.Lines(source) {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "//") && !strings.HasPrefix(line, "# ") {
			break
		}
	}
	word, rest := line, ""
	if i := strings.IndexAny(line, " \t\r;|&"); i >= 0 {
		word, rest = line[:i], strings.TrimSpace(line[i:])
	}
	switch {
	case strings.HasPrefix(word, "#!"), strings.HasPrefix(word, "./"), strings.HasPrefix(word, "~/"):
		return true
	case word == "" || !strings.Contains(commands, " "+word+" "):
		return false
	case !parses:
		return !strings.HasPrefix(rest, "=") && !strings.HasPrefix(rest, "(")
	}
	declared := strings.Contains(source, "function "+word) || strings.Contains(source, "var "+word)
	return !declared && (rest == "" || strings.ContainsAny(rest[:1], "-/.;|&<>"))
}
