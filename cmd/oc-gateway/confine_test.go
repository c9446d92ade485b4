package main

import (
	"maps"
	"os"
	"strings"
	"testing"

	"ockit/lib/clitest"
	"ockit/lib/jscompat"
)

var surroundings = clitest.Files{
	"ws/MEMORY.md":                 "inside\n",
	"ws/memory/a.md":               "inside\n",
	"ws/skills/own/SKILL.md":       skill("own"),
	"ws/skills/linked":             "-> ../../outside/skills/far",
	"ws/out":                       "-> ../outside",
	"ws/dangling.md":               "-> ../outside/new.md",
	"ws-twin/note.md":              "classified\n",
	"outside/note.md":              "classified\n",
	"outside/skills/far/SKILL.md":  skill("far"),
	"outside/skills/also/SKILL.md": skill("also"),
}

// unchanged fails if a file of the surroundings was changed, added or removed.
func (r *rig) unchanged() {
	r.Helper()
	got := clitest.Read(r, r.root)
	maps.DeleteFunc(got, func(name, _ string) bool { return strings.HasPrefix(name, "home/") })
	if !maps.Equal(got, surroundings) {
		r.Errorf("the files are now %v", got)
	}
}

// tryWrites sends every kind of write at path, and returns the outcomes.
func (r *rig) tryWrites(path string) []string {
	target := object{"path": path, "followSymlinks": true, "createParents": true, "overwrite": true,
		"contentBase64": "", "sizeBytes": 0, "expectedSha256": jscompat.Hash(nil)}
	return []string{
		r.invoke("file.write", target),
		r.invoke("file.create", target),
		r.memory(maintenance("writeDreams", path, "x")),
		r.memory(maintenance("replaceReport", path, "x")),
		r.memory(maintenance("appendCorpus", path, "x")),
		r.memory(maintenance("mkdir", path+".d")),
		r.memory(maintenance("rename", r.ws+"/memory/a.md", path)),
		r.memory(maintenance("rename", path, r.ws+"/memory/b.md")),
		r.memory(maintenance("commitContent", object{"filePath": path, "content": "x"})),
	}
}

func TestNothingOutsideIsRead(t *testing.T) {
	r := serving(t, surroundings)
	for _, dir := range []string{r.root + "/outside", r.ws + "/out", r.ws + "/../outside", r.root + "/ws-twin"} {
		// The answer is the same whether or not something is there.
		for _, path := range []string{dir, dir + "/note.md", dir + "/none.md", dir + "/note.md/below"} {
			for _, command := range []string{"file.stat", "file.fetch", "dir.list", "dir.fetch"} {
				reply := r.invoke(command, object{"path": path, "followSymlinks": true})
				r.contains(reply, `"code":"PERMISSION_DENIED"`)
				r.lacks(reply, "canonicalPath")
			}
			for _, reply := range []string{
				r.memory(object{"operation": "inspect", "filePath": path}),
				r.memory(object{"operation": "readForIndexing", "filePath": path}),
				r.memory(object{"operation": "multimodal", "entry": object{"absPath": path}}),
				r.memory(object{"operation": "read", "params": object{"relPath": path, "extraPaths": []string{dir}}}),
				r.memory(maintenance("readFile", path)),
				r.skills("readInstructions", object{"filePath": path}, nil),
				r.skills("resolveResource", object{"path": path + "/x"}, nil),
				r.skills("readResources", object{"skill": object{"baseDir": path}}, nil),
			} {
				r.contains(reply, "failed: ")
				r.lacks(reply, "ended with status") // it did not get as far as a worker
			}
		}
	}
}

func TestOutsideRootsAndLinksAreSkipped(t *testing.T) {
	r := serving(t, surroundings)
	reply := r.skills("discovery", r.discovery(r.root+"/outside/skills"), nil)
	r.contains(reply, `"name":"own"`)
	r.lacks(reply, "Does far", "Does also")
	r.logs("/outside/skills")
	r.logs("/skills/linked")
	reply = r.memory(object{"operation": "list", "extraPaths": []string{r.root + "/ws-twin"}})
	r.contains(reply, "/ws/memory/a.md")
	r.lacks(reply, "note.md")
	r.logs("/ws-twin")
}

func TestNothingOutsideIsWritten(t *testing.T) {
	r := serving(t, surroundings, "--allow-read", "outside")
	for _, path := range []string{r.root + "/outside/note.md", r.ws + "/out/sub/new.md", r.ws + "/dangling.md", r.root + "/ws-twin/note.md"} {
		for _, reply := range r.tryWrites(path) {
			r.lacks(reply, `"ok":true`)
		}
	}
	r.unchanged()
}

func TestAllowRead(t *testing.T) {
	r := serving(t, surroundings, "--allow-read", "outside")
	note := r.root + "/outside/note.md"
	r.contains(r.invoke("file.fetch", object{"path": note}), `"size":11`)
	r.contains(r.memory(object{"operation": "list", "extraPaths": []string{r.root + "/outside"}}), note)
	r.contains(r.memory(object{"operation": "readForIndexing", "filePath": note}), "classified")
	r.contains(r.skills("discovery", r.discovery(r.root+"/outside/skills"), nil), "Does far", "Does also")
	r.contains(r.invoke("file.fetch", object{"path": r.root + "/ws-twin/note.md"}), "PERMISSION_DENIED")
}

// The Gateway's denyPaths sees only the path as given.
func TestLinkInsideCannotHideItsTarget(t *testing.T) {
	r := serving(t, clitest.Files{"ws/private/a.md": "x", "ws/memory": "-> private"})
	r.contains(r.memory(read("memory/a.md")), "failed: ", "passes through a symbolic link")
	instructions := r.skillsParams("readInstructions", object{"filePath": r.ws + "/memory/a.md"}, nil)
	delete(instructions, "resourceReadPolicy") // a Gateway sends it only with discovery and readResources
	r.contains(r.invoke("workspace.skills", instructions), "passes through a symbolic link")
	deny := object{"denyPaths": []string{"**/private/**"}}
	r.skills("discovery", r.discovery(), deny)
	r.contains(r.invoke("workspace.skills", instructions), "read policy denies "+r.ws+"/private/a.md")
	r.contains(r.skills("readResources", object{"skill": object{"baseDir": r.ws + "/memory"}}, deny), "read policy denies")
	r.skills("discovery", r.discovery(), nil)
	r.contains(r.invoke("workspace.skills", instructions), `"x"`)
}

func TestReadOnly(t *testing.T) {
	r := serving(t, surroundings, "--read-only")
	for i, reply := range r.tryWrites(r.ws + "/MEMORY.md") {
		r.contains(reply, "--read-only", map[bool]string{true: `"code":"PERMISSION_DENIED"`, false: `"code":"EROFS"`}[i < 2])
	}
	r.contains(r.memory(read("MEMORY.md")), `"text":"inside"`)
	r.contains(r.host.Stderr(), "allowWritePaths: [],")
	r.unchanged()
}

func TestWorkspacesAreServedApart(t *testing.T) {
	r := serving(t, clitest.Files{"ws/MEMORY.md": "first", "other/MEMORY.md": "second", "alias": "-> other"}, "--workspace", "alias")
	other := r.root + "/other"
	r.logs(`remoteRoot: "` + other + `"`)
	r.contains(r.memory(read("MEMORY.md")), "first")
	r.contains(r.memory(maintenance("readFile", other+"/MEMORY.md")), "failed: ", "outside")
	r.ws = other
	r.contains(r.memory(read("MEMORY.md")), "second")
	r.contains(r.memory(maintenance("writeDreams", other+"/DREAMS.md", "dream")), "{}")
	r.contains(r.invoke("file.fetch", object{"path": other + "/DREAMS.md"}), `"base64":"ZHJlYW0="`)
}

func TestUnsafeOrMissingFoldersStopTheStart(t *testing.T) {
	r := newRig(t, clitest.Files{"ws/bin/oc-memory-worker": "#!/bin/sh\n", "file": ""})
	clitest.Must(t, os.Chmod(r.ws+"/bin/oc-memory-worker", 0o755))
	r.gateway.Start()
	for args, want := range map[string]string{
		"--workspace none":     "--workspace: resolve none: no such file",
		"--allow-read file":    "--allow-read: file is not a folder",
		"--workspace home":     "the Gateway could read this node's key",
		"--allow-read home":    "the Gateway could read this node's key",
		"--state-dir ws/state": "the Gateway could read this node's key",
	} {
		r.launch(append(strings.Fields(args), "--url", r.gateway.SocketURL())...)
		r.exits(1, want)
	}
	r.env = append(r.env, "OCKIT_BIN_DIR="+r.ws+"/bin")
	r.launch("--url", r.gateway.SocketURL())
	r.exits(1, "the Gateway could replace "+r.ws+"/bin/oc-memory-worker")
	r.connect("--read-only")
}
