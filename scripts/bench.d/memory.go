package main

import (
	"fmt"
	"path/filepath"
	"strings"
)

const noteLine = "- Agreed to move the weekly backup to Sunday, because the Saturday job overlaps with it. Café ☕\n"

func memorySuite(dir string) error {
	small, many, large := filepath.Join(dir, "small"), filepath.Join(dir, "many"), filepath.Join(dir, "large")
	files := map[string]string{
		small + "/MEMORY.md": strings.Repeat(noteLine, 40),
		large + "/MEMORY.md": strings.Repeat(noteLine, 100<<20/len(noteLine)),
	}
	for i := range 10_000 {
		files[fmt.Sprintf("%s/memory/topic-%02d/note-%05d.md", many, i%100, i)] = noteLine
	}
	for path, text := range files {
		if err := writeFile(path, text); err != nil {
			return err
		}
	}
	request := func(work, ws, request, want string) comparison {
		request = strings.ReplaceAll(request, "WS", ws)
		return comparison{
			work,
			command{argv: []string{"oc-memory-worker", "--files", ws}, stdin: request, want: want},
			command{argv: node("openclaw/dist/worker/memory-worker-entry.js", "--files", ws), stdin: request, want: want},
		}
	}
	const maintain = `{"operation":"maintenance","method":`
	return compare("OpenClaw's worker",
		request("one `read`", small, `{"operation":"read","params":{"relPath":"MEMORY.md"}}`, `"lines":40`),
		request("`list`, 10,000 notes", many, `{"operation":"list"}`, "note-09999.md"),
		request("`list`, the same through a pattern", small,
			`{"operation":"list","extraPaths":[{"path":"`+many+`","pattern":"**/note-*.md"}]}`, "note-09999.md"),
		request("`read`, the last lines of 100 MiB", large,
			`{"operation":"read","params":{"relPath":"MEMORY.md","from":1000000,"lines":10}}`, `"lines":10`),
		request("`inspect` (hash), 100 MiB", large, `{"operation":"inspect","filePath":"WS/MEMORY.md"}`, `"hash"`),
		request("`commitContent`, synced to disk", small,
			maintain+`"commitContent","args":[{"filePath":"WS/USER.md","content":"x\n"}]}`, "{}"),
		request("`appendCorpus`, synced to disk", small,
			maintain+`"appendCorpus","args":["WS/memory/corpus.txt","x\n"]}`, `"result"`),
	)
}
