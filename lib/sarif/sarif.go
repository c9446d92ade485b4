// Package sarif builds the SARIF 2.1.0 logs that code-scanning services read.
package sarif

import (
	"net/url"
	"path/filepath"
)

// Log is a log with one run of one tool. Encode it as JSON.
type Log struct {
	Schema  string `json:"$schema"`
	Version string `json:"version"`
	Runs    [1]run `json:"runs"`
}

type run struct {
	Tool struct {
		Driver struct {
			Name    string `json:"name"`
			Version string `json:"version"`
			Rules   []rule `json:"rules"`
		} `json:"driver"`
	} `json:"tool"`
	Results []result `json:"results"`
}

type rule struct {
	ID               string  `json:"id"`
	ShortDescription message `json:"shortDescription"`
}

type result struct {
	RuleID    string      `json:"ruleId"`
	Level     string      `json:"level"`
	Message   message     `json:"message"`
	Locations [1]location `json:"locations"`
}

type message struct {
	Text string `json:"text"`
}

type location struct {
	Physical struct {
		Artifact struct {
			URI string `json:"uri"`
		} `json:"artifactLocation"`
		Region struct {
			StartLine int `json:"startLine"`
		} `json:"region"`
	} `json:"physicalLocation"`
}

// New returns an empty log of a tool.
func New(tool, version string) *Log {
	l := &Log{Schema: "https://json.schemastore.org/sarif-2.1.0.json", Version: "2.1.0"}
	l.Runs[0].Tool.Driver.Name, l.Runs[0].Tool.Driver.Version = tool, version
	return l
}

// AddRule describes a rule.
func (l *Log) AddRule(id, summary string) {
	driver := &l.Runs[0].Tool.Driver
	driver.Rules = append(driver.Rules, rule{id, message{summary}})
}

// AddResult records a finding. The level is "error", "warning" or "note". A relative path is taken from the
// root of the repository, and line 0 stands for the whole file.
func (l *Log) AddResult(ruleID, level, text, path string, line int) {
	uri := url.URL{Path: path}
	if filepath.IsAbs(path) {
		uri.Scheme = "file"
	}
	var at location
	at.Physical.Artifact.URI, at.Physical.Region.StartLine = uri.String(), max(1, line)
	l.Runs[0].Results = append(l.Runs[0].Results, result{ruleID, level, message{text}, [1]location{at}})
}
