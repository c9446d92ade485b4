package main

import (
	"fmt"
	"path/filepath"
	"strings"
)

// skillMetadata holds the ways in which skills state their needs: not at all, as one line of JSON, as YAML,
// and as the spread-out JSON of OpenClaw's own skills.
var skillMetadata = []string{
	"",
	`metadata: {"openclaw": {"emoji": "📦", "requires": {"bins": ["git"], "env": ["REPORT_TOKEN"]}}}` + "\n",
	"metadata:\n  openclaw:\n    os: [darwin, linux]\n    requires:\n      anyBins:\n        - curl\n        - wget\n",
	`metadata:
  {
    "openclaw":
      {
        "emoji": "🐙",
        "requires": { "bins": ["gh"] },
        "install":
          [
            { "id": "brew", "kind": "brew", "formula": "gh", "bins": ["gh"], "label": "Install gh (brew)" },
          ],
      },
  }
`,
}

const skillText = `---
name: %[1]s
description: Summarise %[1]s. Use when the user asks what changed since last week.
%[2]s---

# About %[1]s

%[3]s`

const skillStep = "- Read the report, compare it with the last one, and list what changed. Ask before you delete.\n"

// skillSet is a workspace of generated skills, and a configuration whose limits let them all load.
type skillSet struct {
	dir   string
	count int
}

func (s skillSet) workspace() string { return filepath.Join(s.dir, "workspace") }

func (s skillSet) limits() string {
	return fmt.Sprintf(`{"maxCandidatesPerRoot":%d,"maxSkillsLoadedPerSource":%[1]d}`, s.count)
}

func (s skillSet) lastName() string { return fmt.Sprintf("report-%05d", s.count-1) }

func (s skillSet) write() error {
	for i := range s.count {
		name := fmt.Sprintf("report-%05d", i)
		text := fmt.Sprintf(skillText, name, skillMetadata[i%len(skillMetadata)], strings.Repeat(skillStep, 20))
		if err := writeFile(filepath.Join(s.workspace(), "skills", name, "SKILL.md"), text); err != nil {
			return err
		}
	}
	return writeFile(filepath.Join(s.dir, "state", "openclaw.json"),
		fmt.Sprintf(`{"agents":{"defaults":{"workspace":%q}},"skills":{"limits":%s}}`, s.workspace(), s.limits()))
}

// discovery is the request of a Gateway's status query, sent to worker.
func (s skillSet) discovery(worker ...string) command {
	request := `{"sourcePlan":{"roots":[{"dir":"WS/.agents/skills","source":"agents-skills-project","tier":"workspace","order":7},` +
		`{"dir":"WS/skills","source":"openclaw-workspace","tier":"workspace","order":8}],"allowSymlinkTargets":[],"pluginSkillRoots":[],` +
		`"managedSkillsDir":"WS/skills","workspaceDir":"WS"},"limits":` + s.limits() + `,"additionalBins":["op","memo"],"status":{}}`
	return command{
		argv:  append(worker, s.workspace(), s.dir, "discovery"),
		stdin: strings.ReplaceAll(request, "WS", s.workspace()),
		want:  s.lastName(),
	}
}

// cli runs a command line that finds the configuration, and OpenClaw's bundled skills, by itself.
func (s skillSet) cli(want string, argv ...string) command {
	env := []string{"OPENCLAW_STATE_DIR=" + filepath.Join(s.dir, "state"), "OPENCLAW_BUNDLED_SKILLS_DIR=" + node("openclaw/skills")[1]}
	return command{argv: argv, env: env, want: want}
}

func (s skillSet) list() command { return s.cli(s.lastName(), skillsWorker, "list", s.workspace()) }

func (s skillSet) check() command {
	return s.cli(fmt.Sprintf(`"skills":%d,`, s.count), skillsWorker, "check", s.workspace(), "--json")
}

const skillsWorker = "oc-skills-worker"

func skillsSuite(dir string) error {
	one, many, most := skillSet{dir + "/one", 1}, skillSet{dir + "/many", 1000}, skillSet{dir + "/most", 10_000}
	for _, set := range []skillSet{one, many, most} {
		if err := set.write(); err != nil {
			return err
		}
	}
	reference := node("openclaw/dist/worker/skills-worker-entry.js")
	openclaw := func(args ...string) command {
		return many.cli(many.lastName(), node("openclaw/openclaw.mjs", args...)...)
	}
	err := compare("OpenClaw",
		comparison{"`discovery`, 1 skill", one.discovery(skillsWorker), one.discovery(reference...)},
		comparison{"`discovery`, 1,000 skills", many.discovery(skillsWorker), many.discovery(reference...)},
		comparison{"the same with `--confine`", many.discovery(skillsWorker, "--confine", many.workspace()), many.discovery(reference...)},
		comparison{"`list`, 1,000 skills", many.list(), openclaw("skills", "list")},
		comparison{"`check --json`, 1,000 skills", many.check(), openclaw("skills", "check", "--json")},
	)
	if err != nil {
		return err
	}
	return skillsGrowth(many, most)
}

func skillsGrowth(many, most skillSet) error {
	header("Work", "1,000 skills", "10,000 skills", "Growth in time", "Growth in memory")
	for _, c := range []comparison{
		{"`discovery`", many.discovery(skillsWorker), most.discovery(skillsWorker)},
		{"`list`", many.list(), most.list()},
		{"`check --json`", many.check(), most.check()},
	} {
		small, err := c.ours.measure()
		if err != nil {
			return err
		}
		large, err := c.peer.measure()
		if err != nil {
			return err
		}
		row(c.work, small.String(), large.String(), ratio(large.wall, small.wall), ratio(large.rss, small.rss))
	}
	return nil
}
