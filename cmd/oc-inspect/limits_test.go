package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"ockit/lib/archive"
	"ockit/lib/clitest"
	"ockit/lib/plugin"
)

const manifest = `{"id": "p", "configSchema": {}}`

// expect inspects the tree's "p" or "p.tgz", and requires an exit status and some text in the report.
func expect(t *testing.T, root string, status int, want string, args ...string) string {
	t.Helper()
	cmd := exec.Command(name, append(args, ".")...)
	cmd.Dir = root
	out, _ := cmd.CombinedOutput() // the status is checked below
	if got := cmd.ProcessState.ExitCode(); got != status || !strings.Contains(string(out), want) {
		t.Errorf("exit status %d, want %d and %q in:\n%s", got, status, want, out)
	}
	return string(out)
}

func withEntry(t *testing.T, code string, more clitest.Files) string {
	files := clitest.Files{"p/" + plugin.ManifestName: manifest, "p/index.mjs": code}
	maps.Copy(files, more)
	return clitest.Tree(t, files)
}

func TestEndlessWorkTimesOut(t *testing.T) {
	for what, code := range map[string]string{
		"load":       `for (;;);`,
		"caught":     `export default () => { for (;;) try { for (;;); } catch {} };`,
		"microtasks": `const again = () => Promise.resolve().then(() => void again()); export default () => void again();`,
		"regexp":     `/(a+)+$/.test("a".repeat(50) + "b");`,
		"built-in":   `Array.prototype.includes.call({ length: 2 ** 53 - 1 }, 1);`,
	} {
		t.Run(what, func(t *testing.T) {
			expect(t, withEntry(t, code, nil), 1, "still loading after 200ms [timeout]", "--timeout=200ms")
		})
	}
	t.Run("schema", func(t *testing.T) {
		loop := `{"id": "p", "configSchema": {"allOf": [{"$ref": "#"}, {"$ref": "#"}, {"$ref": "#"}]}}`
		expect(t, withEntry(t, "", clitest.Files{"p/" + plugin.ManifestName: loop}), 1, "[timeout]", "--timeout=200ms")
	})
}

func TestAllocationBombs(t *testing.T) {
	for what, code := range map[string]string{
		"growing": `for (const all = []; ; ) all.push(new ArrayBuffer(32 << 20));`,
		"caught":  `try { new ArrayBuffer(1 << 30); } catch {} export default () => {};`,
	} {
		t.Run(what, func(t *testing.T) {
			expect(t, withEntry(t, code, nil), 1, "more than 256 MiB of memory to load [memory-limit]", "--timeout=2m")
		})
	}
}

func TestRecursionAndFloods(t *testing.T) {
	expect(t, withEntry(t, `const f = () => f() + 1; f();`, nil), 1, "stack overflow [load-error]", "--timeout=2m")
	flood := `export default (api) => { for (;;) api.on("session_end", () => {}); };`
	expect(t, withEntry(t, flood, nil), 1, "more than 5000 calls of api", "--timeout=2m")
}

func TestOnePluginDoesNotStopAnother(t *testing.T) {
	root := withEntry(t, `new ArrayBuffer(1 << 30);`, clitest.Files{
		"q/" + plugin.ManifestName: `{"id": "q", "configSchema": {}}`, "q/index.mjs": "export default () => {};",
	})
	expect(t, root, 1, "q: loaded", "--timeout=2m")
}

func TestImportsStayInThePackage(t *testing.T) {
	const uses = `; export default (api) => api.registerService({ id: secret });`
	outside := clitest.Files{"outside/secret.mjs": `export const secret = "hunter2";`, "p/link.mjs": "-> ../outside/secret.mjs", "p/folder": "-> ../outside"}
	for code, want := range map[string]string{
		`import { secret } from "../outside/secret.mjs"`: "lies outside the package, and was not read [import-escape]",
		`import { secret } from "./link.mjs"`:            "is a link that leads out of the package, and was not read [import-escape]",
		`import { secret } from "./folder/secret.mjs"`:   "[import-escape]",
		`import { createRequire } from "module"; const { secret } = createRequire(import.meta.url)("../out" + "side/secret.mjs")`: "[import-escape]",
	} {
		if out := expect(t, withEntry(t, code+uses, outside), 1, want); strings.Contains(out, "hunter2") {
			t.Errorf("%s read the file:\n%s", code, out)
		}
	}
	outside["p/index.mjs"] = "-> ../outside/secret.mjs"
	expect(t, withEntry(t, "", outside), 1, "source escapes plugin root [bad-entry]")
	expect(t, withEntry(t, `import { secret } from "./link.mjs"`+uses, clitest.Files{
		"p/link.mjs": "-> lib/own.mjs", "p/lib/own.mjs": `export const secret = "inside";`,
	}), 0, "inside")
}

func TestPluginReadsOnlyItsPackageAndChangesNothing(t *testing.T) {
	t.Setenv("TEST_SECRET", "hunter2")
	root := withEntry(t, `
		import fs from "node:fs";
		import { execSync } from "node:child_process";
		const here = import.meta.dirname;
		const read = (name) => { try { return fs.readFileSync(here + name, "utf8"); } catch (error) { return error.code; } };
		fs.writeFileSync(here + "/written", "x");
		fs.rmSync(here + "/own.txt");
		execSync("touch " + here + "/ran");
		const seen = [...["/own.txt", "/../secret.txt", "/link.txt", "/pipe"].map(read), process.env.TEST_SECRET];
		export default (api) => api.registerService({ id: seen.join("+") });`,
		clitest.Files{"p/own.txt": "own", "secret.txt": "hunter2", "p/link.txt": "-> ../secret.txt"})
	before := clitest.Read(t, root)
	pipe := filepath.Join(root, "p/pipe")
	clitest.Must(t, syscall.Mkfifo(pipe, 0o600))
	expect(t, root, 0, " own+ENOENT+ENOENT+ENOENT+\n")
	clitest.Must(t, syscall.Unlink(pipe))
	if after := clitest.Read(t, root); !maps.Equal(before, after) {
		t.Errorf("the files are now %v", slices.Sorted(maps.Keys(after)))
	}
}

func TestOversizeManifest(t *testing.T) {
	large := clitest.Files{"p/" + plugin.ManifestName: manifest + strings.Repeat(" ", plugin.MaxManifestBytes)}
	expect(t, withEntry(t, "", large), 1, "over the limit of 256 KiB [bad-manifest]")
}

// pack returns a tarball of a sound plugin, and then one more entry, whose content is left out.
func pack(t *testing.T, last *tar.Header) string {
	var data bytes.Buffer
	zipped := gzip.NewWriter(&data)
	w := tar.NewWriter(zipped)
	for name, text := range map[string]string{
		plugin.ManifestName: manifest, "index.mjs": `export { default } from "./lib/entry.mjs";`,
		"lib/entry.mjs": "import fs from 'fs';\nexport default (api) => api.on(fs.readdirSync(import.meta.dirname).join());",
	} {
		clitest.Must(t, w.WriteHeader(&tar.Header{Name: "package/" + name, Size: int64(len(text)), Mode: 0o666}))
		_, err := w.Write([]byte(text))
		clitest.Must(t, err)
	}
	clitest.Must(t, w.WriteHeader(last))
	if last.Size == 0 {
		clitest.Must(t, w.Close())
	}
	clitest.Must(t, zipped.Close())
	return data.String()
}

func TestTarballs(t *testing.T) {
	sound := pack(t, &tar.Header{Name: "package/lib/empty"})
	expect(t, clitest.Tree(t, clitest.Files{"p.tgz": sound}), 0, `p.tgz/lib/entry.mjs:2: warning: unknown typed hook "empty,entry.mjs"`)
	for want, data := range map[string]string{
		`has ".." in its path`:     pack(t, &tar.Header{Name: "package/../../escaped"}),
		"is an absolute path":      pack(t, &tar.Header{Name: "/escaped"}),
		"may lead outside":         pack(t, &tar.Header{Name: "package/link", Typeflag: tar.TypeSymlink, Linkname: "../secret"}),
		"over the limit of 256 Mi": pack(t, &tar.Header{Name: "package/huge", Size: archive.MaxFileBytes + 1}),
		"damaged":                  sound[:len(sound)/2],
	} {
		root := clitest.Tree(t, clitest.Files{"p.tgz": data})
		if out := expect(t, root, 1, want); !strings.Contains(out, "[bad-tarball]") || len(clitest.Read(t, root)) != 1 {
			t.Errorf("a tarball that %s was not refused cleanly:\n%s", want, out)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	files := clitest.Files{
		"p/" + plugin.ManifestName: "{\n\"id\": \"p\",\n\"configSchema\": {},\n\"contracts\": {\"tools\": true}}",
		"p/package.json":           "{\n\"openclaw\": {\"extensions\": [\"./main.ts\"]}}",
		"p/main.ts":                "#!/usr/bin/env node\nimport 'openclaw/plugin-sdk/provider-entry';\nexport default (api: any) =>\napi.on('nothing');",
	}
	clean := expect(t, clitest.Tree(t, files), 0, "main.ts:4: warning")
	for path, text := range files {
		files[path] = "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")
	}
	expect(t, clitest.Tree(t, files), 0, clean)
}
