// The benchmarks time ockit beside its peers in one run, and print Markdown tables. Run them with scripts/bench,
// which puts the binaries and the fixtures of the subfolders on PATH.
package main

import (
	"fmt"
	"log"
	"os"
	"slices"
)

// suite is a group of measurements. It works in a scratch folder, and prints its own tables.
type suite struct {
	name string
	run  func(dir string) error
}

var suites = []suite{
	{"memory", memorySuite},
	{"installs", installsSuite},
	{"skills", skillsSuite},
	{"node", nodeSuite},
	{"search", searchSuite},
	{"serve", serveSuite},
	{"load", loadSuite},
	{"agent", agentSuite},
	{"cron", cronSuite},
	{"plugins", pluginsSuite},
	{"mcp", mcpSuite},
	{"codemode", codemodeSuite},
	{"inspect", inspectSuite},
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("bench: ")
	names := os.Args[1:]
	for _, name := range names {
		if !slices.ContainsFunc(suites, func(s suite) bool { return s.name == name }) {
			log.Fatalf("no suite is named %q", name)
		}
	}
	for _, s := range suites {
		if len(names) > 0 && !slices.Contains(names, s.name) {
			continue
		}
		fmt.Printf("\n## %s\n\n", s.name)
		dir, err := os.MkdirTemp("", s.name)
		if err == nil {
			err = s.run(dir)
		}
		if err != nil {
			log.Fatalf("%s: %v", s.name, err)
		}
	}
}
