package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Each command runs at least minRuns times, and on until it has had its budget or maxRuns.
const (
	minRuns = 5
	maxRuns = 300
	budget  = time.Second
)

// node returns the argv that runs a script of an installed peer, such as "openclaw/openclaw.mjs".
func node(script string, args ...string) []string {
	return append([]string{os.Getenv("NODE"), filepath.Join(os.Getenv("OPENCLAW_DIR"), "node_modules", script)}, args...)
}

// command is a whole process to time.
type command struct {
	argv  []string
	env   []string // added to ours
	stdin string
	want  string // its output must hold this, so that a quick failure cannot pass for speed
}

// cost is what some work took: median times, and the peak resident memory in bytes.
type cost struct {
	wall, cpu time.Duration
	rss       int64
}

// measure times c. The first run warms the caches and gives the memory.
func (c command) measure() (cost, error) {
	rss, err := c.peakRSS()
	if err != nil {
		return cost{}, err
	}
	var walls, cpus []time.Duration
	for begin := time.Now(); len(walls) < minRuns || len(walls) < maxRuns && time.Since(begin) < budget; {
		once, err := c.run()
		if err != nil {
			return cost{}, err
		}
		walls, cpus = append(walls, once.wall), append(cpus, once.cpu)
	}
	return cost{median(walls), median(cpus), rss}, nil
}

func (c command) run() (cost, error) {
	var stdout, stderr bytes.Buffer
	stdout.Grow(4 << 20)
	cmd := exec.Command(c.argv[0], c.argv[1:]...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = append(os.Environ(), c.env...), strings.NewReader(c.stdin), &stdout, &stderr
	begin := time.Now()
	err := cmd.Run()
	wall := time.Since(begin)
	if err != nil {
		return cost{}, fmt.Errorf("%v: %w\n%.2000s", c.argv, err, &stderr)
	}
	if !bytes.Contains(stdout.Bytes(), []byte(c.want)) {
		return cost{}, fmt.Errorf("%v: no %q in the output: %.300s", c.argv, c.want, &stdout)
	}
	return cost{wall: wall, cpu: cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()}, nil
}

// peakRSS asks GNU time, because the figure that Go gets for a child is never below the parent's own.
func (c command) peakRSS() (int64, error) {
	report := filepath.Join(os.TempDir(), "rss")
	c.argv = append([]string{"time", "-f", "%M", "-o", report}, c.argv...)
	if _, err := c.run(); err != nil {
		return 0, err
	}
	text, err := os.ReadFile(report)
	if err != nil {
		return 0, err
	}
	kib, err := strconv.ParseInt(string(bytes.TrimSpace(text)), 10, 64)
	return kib << 10, err
}

func median(samples []time.Duration) time.Duration {
	slices.Sort(samples)
	return samples[len(samples)/2]
}

// comparison is one row of a table: the same work done by ockit and by a peer.
type comparison struct {
	work       string
	ours, peer command
}

// compare measures and prints each row.
func compare(peer string, rows ...comparison) error {
	header("Work", "ockit", peer, "Times faster")
	for _, r := range rows {
		ours, err := r.ours.measure()
		if err != nil {
			return err
		}
		theirs, err := r.peer.measure()
		if err != nil {
			return err
		}
		row(r.work, ours.String(), theirs.String(), ratio(theirs.wall, ours.wall))
	}
	fmt.Println()
	return nil
}

func (c cost) String() string {
	return fmt.Sprintf("%s (CPU %s), %s", ms(c.wall), ms(c.cpu), mib(c.rss))
}

func header(titles ...string) {
	row(titles...)
	row(slices.Repeat([]string{"---"}, len(titles))...)
}

func row(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

func ms(d time.Duration) string { return figure(d.Seconds()*1e3) + " ms" }

func mib(size int64) string { return figure(float64(size)/(1<<20)) + " MiB" }

func ratio[T ~int64 | ~float64](a, b T) string { return figure(float64(a) / float64(b)) }

// figure keeps two or three digits, which is all that repeats from run to run.
func figure(x float64) string {
	if x >= 10 {
		return strconv.FormatFloat(x, 'f', 0, 64)
	}
	return strconv.FormatFloat(x, 'g', 2, 64)
}

// writeFile makes a fixture file and its folders.
func writeFile(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(text), 0o644)
}
