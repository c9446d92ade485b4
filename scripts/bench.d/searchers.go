package main

import (
	"fmt"
	"slices"
	"time"

	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
)

// answer is what a gateway made of one form of a question.
type answer struct {
	question
	form  int
	wall  time.Duration
	paths []string
}

type answers []answer

func (all answers) median(form int) time.Duration {
	var walls []time.Duration
	for _, a := range all {
		if a.form == form {
			walls = append(walls, a.wall)
		}
	}
	return median(walls)
}

func (all answers) recall(form int, half string) string {
	found, asked := 0, 0
	for _, a := range all {
		if a.form == form && a.half == half {
			if asked++; slices.ContainsFunc(a.paths, a.answeredBy) {
				found++
			}
		}
	}
	return fmt.Sprintf("%d of %d", found, asked)
}

// askBoth puts each question once to each gateway, so that no cache of results could answer it.
func (h searchHome) askBoth() (ours, theirs answers, err error) {
	if err = withGateway(ourGateway(), string(h), ours.collect); err == nil {
		err = withGateway(realGateway(), string(h), theirs.collect)
	}
	return ours, theirs, err
}

func (all *answers) collect(g *gateway) error {
	if err := g.awaitIndex(); err != nil {
		return err
	}
	time.Sleep(rest)
	for _, q := range readQuestions() {
		for form, text := range q.forms {
			began := time.Now()
			paths, err := g.memorySearch(text)
			if err != nil {
				return fmt.Errorf("%q: %w", text, err)
			}
			*all = append(*all, answer{q, form, time.Since(began), paths})
		}
	}
	return nil
}

// awaitIndex returns once the gateway has checked its index, and answered without a warning.
func (g *gateway) awaitIndex() error {
	return g.await(func() error {
		_, err := g.memorySearch("gateway")
		return err
	})
}

// memorySearch returns the paths of the first results, whatever their scores.
func (g *gateway) memorySearch(query string) (paths []string, err error) {
	body, err := g.tool("memory_search", fmt.Sprintf(`{"query":%s,"maxResults":%d,"minScore":0}`, jsonrpc.Quote(query), recallAt), `"results"`)
	if err != nil {
		return nil, err
	}
	var reply struct {
		Result struct {
			Details struct {
				Results []struct {
					Path string `json:"path"`
				} `json:"results"`
				Provider string `json:"provider"`
				Warning  string `json:"warning"`
			} `json:"details"`
		} `json:"result"`
	}
	details := &reply.Result.Details
	if err := jscompat.Parse(body, &reply); err != nil || details.Provider != "none" || details.Warning != "" {
		return nil, fmt.Errorf("not a complete keyword search: %.1000s", body)
	}
	for _, result := range details.Results {
		paths = append(paths, result.Path)
	}
	return paths, nil
}
