// Package finding describes what is wrong with a plugin: where, why, and what to do about it.
package finding

import (
	"fmt"
	"strconv"
)

// Severity says whether a finding fails a check.
type Severity string

// The severities.
const (
	Error        Severity = "error"
	Warning      Severity = "warning"
	Undetermined Severity = "undetermined" // the answer lies in code that inspection does not run
	Note         Severity = "note"
)

// Site is a place in a file. Line 0 is the whole file.
type Site struct {
	File string `json:"file"`
	Line int    `json:"line,omitzero"`
}

func (s Site) String() string {
	if s.Line == 0 {
		return s.File
	}
	return s.File + ":" + strconv.Itoa(s.Line)
}

// Finding is one fault of one plugin.
type Finding struct {
	Code     string   `json:"code"`
	Severity Severity `json:"severity"`
	Site     `json:",inline"`
	Message  string `json:"message"`
	Fix      string `json:"fix"`
}

// A Rule is a kind of finding, with its usual severity and fix.
type Rule struct {
	Code     string
	Severity Severity
	Summary  string
	Fix      string
}

// At returns a finding of r.
func (r *Rule) At(site Site, format string, args ...any) *Finding {
	return &Finding{r.Code, r.Severity, site, fmt.Sprintf(format, args...), r.Fix}
}

// Fixed replaces the advice and returns f.
func (f *Finding) Fixed(format string, args ...any) *Finding {
	f.Fix = fmt.Sprintf(format, args...)
	return f
}

// As replaces the severity and returns f.
func (f *Finding) As(s Severity) *Finding {
	f.Severity = s
	return f
}
