package policy

import (
	"errors"
	"fmt"
	"log"
	"slices"
	"strings"

	"ockit/lib/cli"
	"ockit/lib/jscompat"
)

// Limits on what is shown of a verdict. A warning that cannot be shown whole cannot be accepted.
const (
	maxTextLen    = 1000
	maxFindings   = 100
	maxWarningLen = 4000
)

type verdict struct {
	decision string // "allow", "warn" or "block"
	reason   string
	findings []finding
}

type finding struct {
	ruleID, severity, message, file, evidence string
	line                                      float64
}

func parseVerdict(output []byte) (verdict, error) {
	var doc *jscompat.Object
	if err := jscompat.Parse(output, &doc); err != nil {
		return verdict{}, fmt.Errorf("its output is not a JSON object: %w", err)
	}
	v := verdict{decision: jscompat.Member[string](doc, "decision"), reason: text(doc, "reason")}
	for _, item := range jscompat.Member[[]any](doc, "findings") {
		if f, ok := parseFinding(item); ok {
			v.findings = append(v.findings, f)
		}
	}
	switch {
	case jscompat.Member[float64](doc, "protocolVersion") != 1:
		return v, errors.New(`its "protocolVersion" must be 1`)
	case !slices.Contains([]string{"allow", "warn", "block"}, v.decision):
		return v, errors.New(`its "decision" must be "allow", "warn" or "block"`)
	case v.decision != "allow" && v.reason == "":
		return v, fmt.Errorf(`its decision %q needs a "reason"`, v.decision)
	case v.decision == "warn" && (len(v.findings) > maxFindings || jscompat.Len(strings.Join(v.notice(), "\n")) > maxWarningLen):
		return v, errors.New("its warning is too long to review")
	}
	return v, nil
}

func parseFinding(item any) (f finding, ok bool) {
	doc, _ := item.(*jscompat.Object)
	f = finding{
		text(doc, "ruleId"), text(doc, "severity"), text(doc, "message"), text(doc, "file"), text(doc, "evidence"),
		jscompat.Member[float64](doc, "line"),
	}
	return f, f.ruleID != "" && f.message != "" && slices.Contains([]string{"info", "warn", "critical"}, f.severity)
}

func text(doc *jscompat.Object, key string) string {
	return jscompat.Trim(jscompat.Member[string](doc, key))
}

func (v verdict) equal(other verdict) bool {
	return v.decision == other.decision && v.reason == other.reason && slices.Equal(v.findings, other.findings)
}

// notice returns the lines that tell the operator of the verdict.
func (v verdict) notice() (lines []string) {
	if v.decision == "warn" {
		lines = append(lines, "warning: "+shown(v.reason))
	}
	for _, f := range v.findings[:min(len(v.findings), maxFindings)] {
		if f.severity != "info" || v.decision != "allow" {
			lines = append(lines, f.String())
		}
	}
	return lines
}

func (v verdict) log() {
	for _, line := range v.notice() {
		log.Print("install policy: ", line)
	}
}

func (f finding) String() string {
	line := fmt.Sprintf("%s %s: %s", f.severity, shown(f.ruleID), shown(f.message))
	if f.file != "" {
		line += " in " + shown(f.file)
		if f.line >= 1 {
			line += fmt.Sprintf(":%d", int64(min(f.line, 1<<53-1)))
		}
	}
	if f.evidence != "" {
		line += " (" + shown(f.evidence) + ")"
	}
	return line
}

// shown makes text fit for a terminal. It may quote the skill, which nobody trusts yet.
func shown(text string) string { return cli.Printable(jscompat.Truncate(text, maxTextLen)) }
