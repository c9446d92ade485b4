package main

import (
	"bufio"
	"bytes"
	"encoding/xml"
	"fmt"
	"io"
	"slices"
	"strings"

	"ockit/lib/cli"
	"ockit/lib/jsonl"
	"ockit/lib/plugin"
	"ockit/lib/plugin/finding"
	"ockit/lib/plugin/inspect"
	"ockit/lib/sarif"
)

func (c *inspectCmd) print(reports []*inspect.Report) error {
	format := c.Format
	if c.Output != "" {
		var file bytes.Buffer
		if err := c.render(&cli.Output{Writer: bufio.NewWriter(&file)}, format, reports); err != nil {
			return err
		}
		if err := writeFile(c.Output, file.Bytes()); err != nil {
			return err
		}
		format = "text"
	}
	return c.render(cli.Stdout(), format, reports)
}

func (c *inspectCmd) render(out *cli.Output, format string, reports []*inspect.Report) (err error) {
	switch format {
	case "json":
		lines := jsonl.NewWriter(out)
		for i := 0; i < len(reports) && err == nil; i++ {
			err = lines.Encode(reports[i])
		}
	case "sarif":
		err = jsonl.NewWriter(out).Encode(asSARIF(reports))
	case "junit":
		err = writeJUnit(out, reports, c.failing())
	default:
		writeText(out, reports)
	}
	if err != nil {
		return err
	}
	return out.Flush()
}

func asSARIF(reports []*inspect.Report) *sarif.Log {
	log := sarif.New(name, cli.Version)
	for _, rule := range finding.Rules {
		log.AddRule(rule.Code, rule.Summary)
	}
	for _, r := range reports {
		for _, f := range r.Findings {
			level := f.Severity
			if level == finding.Undetermined {
				level = finding.Warning
			}
			log.AddResult(f.Code, string(level), f.Message+"; fix: "+f.Fix, f.File, f.Line)
		}
	}
	return log
}

type junitSuite struct {
	XMLName  xml.Name    `xml:"testsuite"`
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string       `xml:"name,attr"`
	Class   string       `xml:"classname,attr"`
	Failure *junitDetail `xml:"failure"`
	Skipped *junitDetail `xml:"skipped"`
	Output  string       `xml:"system-out,omitempty"`
}

type junitDetail struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// writeJUnit makes a test case of each plugin. One that did not run to its end is skipped, unless it fails.
func writeJUnit(w io.Writer, reports []*inspect.Report, failing []finding.Severity) error {
	suite := junitSuite{Name: name, Tests: len(reports)}
	for _, r := range reports {
		var text strings.Builder
		for _, f := range r.Findings {
			fmt.Fprintf(&text, "%s: %s: %s [%s]\n  fix: %s\n", f.Site, f.Severity, f.Message, f.Code, f.Fix)
		}
		test := junitCase{Name: r.Plugin.ID, Class: name, Output: text.String()}
		if i := slices.IndexFunc(r.Findings, func(f *finding.Finding) bool { return slices.Contains(failing, f.Severity) }); i >= 0 {
			test.Failure, test.Output = &junitDetail{r.Findings[i].Message, test.Output}, ""
			suite.Failures++
		} else if r.Plugin.Status != plugin.Loaded {
			test.Skipped = &junitDetail{Message: r.Plugin.Error}
			suite.Skipped++
		}
		suite.Cases = append(suite.Cases, test)
	}
	data, err := xml.MarshalIndent(suite, "  ", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s<testsuites>\n%s\n</testsuites>\n", xml.Header, data)
	}
	return err
}
