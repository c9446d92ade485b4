package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// completeArg starts the call that a completion script makes: the words typed so far follow it.
const completeArg = "__complete"

// Each script asks the binary for candidates, and offers file names when there are none.
const (
	bashScript = `_NAME() {
	local IFS=$'\n'
	COMPREPLY=($(NAME __complete "${COMP_WORDS[@]:1:COMP_CWORD}"))
}
complete -o default -F _NAME NAME
`
	zshScript = `#compdef NAME
_NAME() {
	local -a found=(${(f)"$(NAME __complete "${(@)words[2,CURRENT]}")"})
	if (($#found)); then compadd -a found; else _files; fi
}
if [[ $funcstack[1] == _NAME ]]; then _NAME; else compdef _NAME NAME; fi
`
	fishScript = `complete -c NAME -a '(NAME __complete (commandline -opc)[2..] (commandline -ct | string collect -a))'
`
)

type completionCmd struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (completionCmd) Help() string {
	return `Load it from your shell's start-up file, with the name of this program for PROGRAM:

  source <(PROGRAM completion bash)
  source <(PROGRAM completion zsh)
  PROGRAM completion fish | source`
}

func (c completionCmd) Run(ctx *kong.Context) error {
	script := map[string]string{"bash": bashScript, "zsh": zshScript, "fish": fishScript}[c.Shell]
	_, err := io.WriteString(ctx.Stdout, strings.ReplaceAll(script, "NAME", ctx.Model.Name))
	return err
}

// complete prints the candidates for the last of words, one a line.
func complete(w io.Writer, root *kong.Node, words []string) error {
	if len(words) == 0 {
		return nil
	}
	last := words[len(words)-1]
	for _, candidate := range candidates(root, words[:len(words)-1], strings.HasPrefix(last, "-")) {
		if candidate == "" || !strings.HasPrefix(candidate, last) {
			continue
		}
		if _, err := fmt.Fprintln(w, candidate); err != nil {
			return err
		}
	}
	return nil
}

// candidates lists what may follow the typed words.
func candidates(node *kong.Node, typed []string, wantFlag bool) (found []string) {
	if slices.Contains(typed, "--") {
		return nil
	}
	for _, word := range typed {
		if c := child(node, word); c != nil {
			node = c
		} else if node.DefaultCmd != nil {
			node = node.DefaultCmd
		}
	}
	if wantFlag && node.DefaultCmd != nil {
		node = node.DefaultCmd
	}
	for _, flag := range slices.Concat(node.AllFlags(true)...) {
		if !flag.IsBool() && len(typed) > 0 && typed[len(typed)-1] == "--"+flag.Name {
			return flag.EnumSlice()
		}
		found = append(found, "--"+flag.Name)
	}
	if wantFlag {
		return found
	}
	found = nil
	for _, c := range node.Children {
		if !c.Hidden {
			found = append(found, c.Name)
		}
	}
	if len(node.Positional) > 0 {
		found = append(found, node.Positional[0].EnumSlice()...)
	}
	return found
}
