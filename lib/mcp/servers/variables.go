package servers

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
)

// reference matches ${NAME}, ${NAME:-default}, ${env:NAME} and ${input:id}, and $${...}, which escapes them.
var reference = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\$?\$\{(?:(env|input):)?([A-Za-z_/][\w.-]*)(:-[^}]*)?\}`)
})

// variables expands the references in one entry.
type variables struct {
	file     string
	getenv   func(string) string // beyond our environment; may be nil
	forChild map[string]string   // the entry's own env, which some servers expand in their arguments themselves
	err      error               // the first reference without a value
}

// Expand replaces the references in a text that comes from no file.
func Expand(text string) (string, error) {
	var v variables
	text = v.expand(text)
	return text, v.err
}

func (v *variables) expand(text string) string {
	if !strings.Contains(text, "${") {
		return text
	}
	return reference().ReplaceAllStringFunc(text, v.substitute)
}

// path is expand for a file name, which may start with "~/".
func (v *variables) path(text string) string {
	if rest, ok := strings.CutPrefix(text, "~/"); ok {
		text = "${userHome}/" + rest
	}
	return v.expand(text)
}

func (v *variables) substitute(ref string) string {
	if strings.HasPrefix(ref, "$$") {
		return ref[1:]
	}
	m := reference().FindStringSubmatch(ref)
	kind, name, fallback := m[1], m[2], m[3]
	if kind == "input" { // VS Code would prompt for it
		name = strings.NewReplacer("-", "_", ".", "_").Replace(strings.ToUpper(name))
	}
	value, set := v.lookup(name)
	_, theirs := v.forChild[name]
	switch {
	case value == "" && fallback != "":
		return fallback[len(":-"):]
	case set:
		return value
	case kind == "" && (theirs || name != strings.ToUpper(name)): // a script's own variable
		return ref
	}
	v.err = cmp.Or(v.err, fmt.Errorf("%s needs the environment variable %s, which is not set", ref, name))
	return ref
}

func (v *variables) lookup(name string) (string, bool) {
	switch name {
	case "userHome":
		return os.LookupEnv("HOME")
	case "workspaceFolder":
		return v.workspace(), true
	case "workspaceFolderBasename":
		return filepath.Base(v.workspace()), true
	case "pathSeparator", "/":
		return "/", true
	}
	value, set := os.LookupEnv(name)
	if value == "" && v.getenv != nil {
		value = v.getenv(name)
	}
	return value, set || value != ""
}

// workspace is the folder that holds the file, or that holds its .vscode or .cursor.
func (v *variables) workspace() string {
	dir, _ := filepath.Abs(filepath.Dir(v.file))
	if name := filepath.Base(dir); name == ".vscode" || name == ".cursor" {
		return filepath.Dir(dir)
	}
	return dir
}
