package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"ockit/lib/jscompat"
)

const searchPort = "18795"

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
	if ours, err = h.ask([]string{"oc-gateway", "serve", "--workspace", h.workspace(), "--port", searchPort}); err == nil {
		theirs, err = h.ask(node("openclaw/openclaw.mjs", "gateway", "run", "--port", searchPort))
	}
	return ours, theirs, err
}

func (h searchHome) ask(argv []string) (answers, error) {
	var log bytes.Buffer
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = append(os.Environ(), h.env()...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = &log, &log, &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(ended)
	}()
	all, err := askAll(ended)
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM)
	if <-ended; err != nil {
		return nil, fmt.Errorf("%v: %w\n%.2000s", argv, err, &log)
	}
	return all, nil
}

// awaitWarm returns once a gateway has started, checked its index, and answered without a warning.
func awaitWarm(ended <-chan struct{}) error {
	for limit := time.After(5 * time.Minute); ; {
		_, err := memorySearch("gateway")
		if err == nil {
			return nil
		}
		select {
		case <-time.After(time.Second / 4):
		case <-ended:
			return err
		case <-limit:
			return err
		}
	}
}

func askAll(ended <-chan struct{}) (all answers, err error) {
	if err := awaitWarm(ended); err != nil {
		return nil, err
	}
	time.Sleep(rest)
	for _, q := range readQuestions() {
		for form, text := range q.forms {
			began := time.Now()
			paths, err := memorySearch(text)
			if err != nil {
				return nil, fmt.Errorf("%q: %w", text, err)
			}
			all = append(all, answer{q, form, time.Since(began), paths})
		}
	}
	return all, nil
}

// memorySearch returns the paths of the first results, whatever their scores.
func memorySearch(query string) (paths []string, err error) {
	quoted, _ := jscompat.Stringify(query)
	body := fmt.Appendf(nil, `{"tool":"memory_search","args":{"query":%s,"maxResults":%d,"minScore":0}}`, quoted, recallAt)
	request, _ := http.NewRequest(http.MethodPost, "http://127.0.0.1:"+searchPort+"/tools/invoke", bytes.NewReader(body))
	request.Header = http.Header{"Authorization": {"Bearer bench"}, "Content-Type": {"application/json"}}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(response.Body); err != nil {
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
