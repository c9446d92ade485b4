// Package finding describes what is wrong with a skill: where, why, and what to do about it.
package finding

import (
	"fmt"
	"strconv"
)

// Finding is one fault of one skill. As an error, it says why the skill does not load.
type Finding struct {
	Path string `json:"path"`
	Line int    `json:"line,omitzero"` // 0 if it concerns the whole file
	*Rule
	Message string `json:"message"`
	Fix     string `json:"fix"`
}

// Place returns "path:line", or the path alone.
func (f *Finding) Place() string {
	if f.Line == 0 {
		return f.Path
	}
	return f.Path + ":" + strconv.Itoa(f.Line)
}

// Error gives the cause, with the line but not the path.
func (f *Finding) Error() string {
	if f.Line == 0 {
		return f.Message
	}
	return fmt.Sprintf("line %d: %s", f.Line, f.Message)
}

// In sets the path and returns f.
func (f *Finding) In(path string) *Finding {
	f.Path = path
	return f
}

// Fixed sets the advice and returns f.
func (f *Finding) Fixed(format string, args ...any) *Finding {
	f.Fix = fmt.Sprintf(format, args...)
	return f
}

// Severity says whether a finding fails a check.
type Severity string

// The severities, as SARIF names them.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// Rule is a kind of finding.
type Rule struct {
	ID       string   `json:"rule"`
	Severity Severity `json:"severity"`
	Summary  string   `json:"-"`
}

// At returns a finding of the rule at a line.
func (r *Rule) At(line int, format string, args ...any) *Finding {
	return &Finding{Line: line, Rule: r, Message: fmt.Sprintf(format, args...)}
}

// Why a skill does not load.
var (
	Frontmatter = &Rule{"frontmatter", Error, "The frontmatter is missing, or its meaning cannot be told."}
	Description = &Rule{"description", Error, "A skill needs a description of at most 1,024 characters."}
	FileName    = &Rule{"file-name", Error, "Only a file named exactly SKILL.md makes a folder a skill."}
	Unreadable  = &Rule{"unreadable", Error, "A file or folder cannot be read."}
	Link        = &Rule{"link", Error, "A link leads nowhere, or where it may not."}
	Limit       = &Rule{"limit", Error, "A limit on number, size or depth cuts a skill."}
	Shadowed    = &Rule{"shadowed", Warning, "Another skill has the same name, and wins."}
)

// What OpenClaw does with a skill that ockit loads.
var (
	Dropped = &Rule{"openclaw-drops", Error, "OpenClaw skips a skill that ockit loads."}
	Misread = &Rule{"openclaw-misreads", Error, "OpenClaw loses or garbles a value that ockit reads."}
	Title   = &Rule{"openclaw-title", Warning, "OpenClaw shows another title than the first heading."}
	Bundle  = &Rule{"bundle", Warning, "The skill's files cannot be sent to another machine."}
)

// What is probably not as the author meant it.
var (
	Ambiguous = &Rule{"ambiguous", Warning, "A value loads, but perhaps not as it was meant."}
	Ignored   = &Rule{"ignored", Warning, "A key or value has no effect."}
	Name      = &Rule{"name", Error, "A name is 1 to 64 lower-case letters, digits and single hyphens."}
	Format    = &Rule{"format", Warning, "The skill departs from the Agent Skills format in a way that OpenClaw accepts."}
)

// Rules lists every rule.
var Rules = []*Rule{
	Frontmatter, Description, FileName, Unreadable, Link, Limit, Shadowed,
	Dropped, Misread, Title, Bundle, Ambiguous, Ignored, Name, Format,
}
