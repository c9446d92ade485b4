package main

import (
	"fmt"
	"net/http/httptest"
	"path/filepath"
	"strings"

	"ockit/lib/clawhub/hubtest"
)

// installsSuite times the operations that change a workspace's skills, with a registry on loopback.
func installsSuite(dir string) error {
	server := httptest.NewServer(hubtest.Handler(filepath.Join(dir, "registry")))
	defer server.Close()
	ws := filepath.Join(dir, "workspace")
	env := []string{"OPENCLAW_CLAWHUB_URL=" + server.URL, "OPENCLAW_STATE_DIR=" + dir}
	if err := writeFile(filepath.Join(ws, "AGENTS.md"), ""); err != nil {
		return err
	}
	wire := func(work, operation, request, want string) comparison {
		return comparison{
			work,
			command{argv: []string{"oc-skills-worker", ws, dir, operation}, stdin: request, want: want},
			command{argv: node("openclaw/dist/worker/skills-worker-entry.js", ws, dir, operation), stdin: request, want: want},
		}
	}
	var rows []comparison
	for _, size := range []int{5, 1000} {
		slug := fmt.Sprint("kit", size)
		upload := filepath.Join(dir, ".cache/openclaw/skill-installs", slug)
		for _, folder := range []string{upload, filepath.Join(dir, "registry/acme", slug, "1.0.0")} {
			if err := writeSkillFiles(folder, size); err != nil {
				return err
			}
		}
		files := fmt.Sprintf(", %d files", size)
		rows = append(rows,
			comparison{
				"`install` from a registry" + files,
				command{argv: []string{"oc-skills-worker", "install", ws, slug, "--force"}, env: env, want: "1.0.0"},
				command{argv: node("openclaw/openclaw.mjs", "skills", "install", slug, "--force"), env: env, want: "Installed"},
			},
			wire("`clawhubPlanRemoval`"+files, "clawhubPlanRemoval", fmt.Sprintf(`{"slug":%q,"expectedVersion":"1.0.0"}`, slug), `"ok":true`),
			wire("`applyRoot`"+files, "applyRoot",
				fmt.Sprintf(`{"extractedRoot":%q,"slug":"upload","mode":"update"}`+"\n"+`{"decision":null}`+"\n", upload), `"ok":true`),
		)
	}
	return compare("OpenClaw", rows...)
}

func writeSkillFiles(dir string, count int) error {
	err := writeFile(filepath.Join(dir, "SKILL.md"), "---\ndescription: A kit.\n---\n")
	for i := 1; i < count && err == nil; i++ {
		err = writeFile(fmt.Sprintf("%s/references/%d/%d.md", dir, i/25, i), strings.Repeat(fmt.Sprintln("Fact", i), 400))
	}
	return err
}
