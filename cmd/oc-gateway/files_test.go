package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"ockit/lib/clitest"
	"ockit/lib/jscompat"
	"ockit/lib/node/nodetest"
	"ockit/lib/wire"
)

// authorize runs a preflight as the Gateway does, and returns the params of the real call.
func (r *rig) authorize(command string, params object) object {
	r.Helper()
	params = maps.Clone(params)
	params["preflightOnly"] = true
	reply := parse[object](r, r.invoke(command, params))
	if reply["ok"] != true {
		r.Fatalf("preflight: %v", reply)
	}
	delete(params, "preflightOnly")
	params["expectedCanonicalPath"], params["expectedBinding"] = reply["path"], reply["binding"]
	return params
}

func (r *rig) call(command string, params object) string {
	r.Helper()
	return r.invoke(command, r.authorize(command, params))
}

func (r *rig) holds(want clitest.Files) {
	r.Helper()
	if got := clitest.Read(r, r.ws); !maps.Equal(got, want) {
		r.Errorf("the workspace holds %.500v, want %.500v", got, want)
	}
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func TestFileRefusals(t *testing.T) {
	r := serving(t, clitest.Files{"ws/a.txt": "abc", "ws/twin.txt": "x", "ws/dir/b.txt": "b", "ws/link": "-> a.txt", "ws/via": "-> dir"})
	clitest.Must(t, syscall.Mkfifo(r.ws+"/fifo", 0o600))
	clitest.Must(t, os.Link(r.ws+"/twin.txt", r.root+"/twin.txt"))
	sum := jscompat.Hash(nil)
	for _, c := range []struct {
		command, path, code string
		params              object
	}{
		{"file.stat", "none", "NOT_FOUND", nil},
		{"file.stat", "a.txt/below", "NOT_FOUND", nil},
		{"file.stat", "a\x00", "INVALID_PATH", nil},
		{"file.stat", "", "INVALID_PATH", object{"path": "ws/a.txt"}},
		{"file.stat", "fifo", "UNSUPPORTED_FILE_TYPE", nil},
		{"file.stat", "via/b.txt", "SYMLINK_REDIRECT", nil},
		{"file.fetch", "link", "SYMLINK_REDIRECT", nil},
		{"file.fetch", "link", "SYMLINK_REDIRECT", object{"rootPath": r.ws, "followSymlinks": true}},
		{"file.fetch", "a.txt", "READ_ERROR", object{"rootPath": r.ws + "/dir"}},
		{"file.fetch", "dir", "IS_DIRECTORY", nil},
		{"file.fetch", "fifo", "IS_DIRECTORY", nil},
		{"file.fetch", "a.txt", "FILE_TOO_LARGE", object{"maxBytes": 2}},
		{"file.fetch", "a.txt", "INVALID_PARAMS", object{"transport": "binary"}},
		{"dir.list", "a.txt", "IS_FILE", nil},
		{"dir.list", "a.txt/below", "NOT_FOUND", nil},
		{"dir.list", "dir", "INVALID_PARAMS", object{"pageToken": "-1"}},
		{"dir.fetch", "", "READ_ERROR", nil},
		{"dir.fetch", "dir", "TREE_TOO_LARGE", object{"maxBytes": 20}},
		{"file.write", "new", "INVALID_BASE64", nil},
		{"file.write", "new", "INVALID_BASE64", object{"contentBase64": "e!=="}},
		{"file.write", "new", "INTEGRITY_FAILURE", object{"contentBase64": "eA==", "expectedSha256": sum}},
		{"file.write", "a.txt", "EXISTS_NO_OVERWRITE", object{"contentBase64": ""}},
		{"file.write", "twin.txt", "HARDLINK_TARGET_DENIED", object{"contentBase64": "", "overwrite": true, "rejectHardlinks": true}},
		{"file.write", "dir", "IS_DIRECTORY", object{"contentBase64": "", "overwrite": true}},
		{"file.write", "link", "SYMLINK_REDIRECT", object{"contentBase64": "", "overwrite": true}},
		{"file.write", "none/new", "PARENT_NOT_FOUND", object{"contentBase64": ""}},
		{"file.write", "a.txt/new", "PARENT_NOT_FOUND", object{"contentBase64": "", "createParents": true}},
		{"file.create", "new", "INVALID_PARAMS", object{"sizeBytes": 2, "maxBytes": 1, "expectedSha256": sum}},
		{"file.create", "new", "INVALID_PARAMS", object{"sizeBytes": 0}},
		{"file.create", "dir", "NOT_FILE", object{"sizeBytes": 0, "expectedSha256": sum}},
	} {
		params := object{"path": r.ws + "/" + c.path}
		maps.Copy(params, c.params)
		if reply := r.invoke(c.command, params); !strings.HasPrefix(reply, `{"ok":false,"code":"`+c.code+`"`) {
			t.Errorf("%s %v: got %s, want %s", c.command, params, reply, c.code)
		}
	}
}

func TestFetch(t *testing.T) {
	r := serving(t, clitest.Files{
		"ws/dir/a.md": "# A", "ws/via": "-> dir", "ws/empty": "", "ws/photo.jpg": "\x89PNG\r\n\x1a\n\x00", "ws/cars.txt": "BMW", "ws/blob": "\x00\x01",
	})
	r.contains(r.call("file.fetch", object{"path": r.ws + "/via/a.md", "rootPath": r.ws, "followSymlinks": true}),
		`"path":"`+r.ws+`/dir/a.md"`, `"size":3,"mimeType":"text/markdown","base64":"IyBB","sha256":"`+jscompat.Hash([]byte("# A")))
	for name, want := range map[string]string{"empty": `text/plain","base64":""`, "photo.jpg": "image/png", "cars.txt": "text/plain", "blob": "application/octet-stream"} {
		r.contains(r.call("file.fetch", object{"path": r.ws + "/" + name}), `"mimeType":"`+want)
	}
	r.lacks(r.invoke("file.fetch", object{"path": r.ws + "/dir/a.md", "preflightOnly": true}), "IyBB")
}

func TestBinaryFetch(t *testing.T) {
	content := noise(2*wire.FileMessage + 8192)
	r := serving(t, clitest.Files{"ws/big": string(content)})
	i := r.node.Invoke("file.fetch", r.authorize("file.fetch", object{"path": r.ws + "/big", "transport": "binary", "maxBytes": len(content)}), 0)
	clitest.Must(t, i.Start())
	var got []byte
	e := r.next(i)
	for ; e.Result == nil; e = r.next(i) {
		if got = append(got, e.Message...); len(e.Message) > wire.FileMessage {
			t.Errorf("a message has %d bytes", len(e.Message))
		}
		i.Send([]byte("ack"))
	}
	if !bytes.Equal(got, content) {
		t.Errorf("got %d other bytes", len(got))
	}
	r.contains(e.Result.PayloadJSON, fmt.Sprintf(`"size":%d`, len(content)), jscompat.Hash(content), `"base64":""`, `"transport":"binary"`)
}

func TestResultOverGatewayLimitIsAFailure(t *testing.T) {
	r := newRig(t, clitest.Files{"ws/big": string(noise(4096))})
	r.gateway.Admit = func(_ wire.ConnectParams, hello *wire.Hello) *wire.Error {
		hello.Policy.MaxPayload = 4096
		return nil
	}
	r.gateway.Start()
	r.connect()
	r.contains(r.invoke("file.fetch", object{"path": r.ws + "/big"}), "failed: ", "too large for the Gateway")
}

func TestWrite(t *testing.T) {
	r := serving(t, clitest.Files{"ws/run.sh": "old"})
	clitest.Must(t, os.Chmod(r.ws+"/run.sh", 0o751))
	big := noise(300_000)
	create := r.authorize("file.write", object{"path": r.ws + "/a/b/big", "contentBase64": big, "createParents": true})
	sibling := r.authorize("file.write", object{"path": r.ws + "/a/b/url", "contentBase64": "-_8", "createParents": true})
	r.holds(clitest.Files{"run.sh": "old"})
	r.contains(r.invoke("file.write", create), `"overwritten":false`, jscompat.Hash(big))
	r.contains(r.invoke("file.write", sibling), `"size":2`)
	r.contains(r.call("file.write", object{"path": r.ws + "/run.sh", "contentBase64": "bmV3", "overwrite": true, "rejectHardlinks": true}),
		`"overwritten":true`, `"rejectHardlinks":true`)
	r.holds(clitest.Files{"run.sh": "new", "a/b/big": string(big), "a/b/url": "\xfb\xff"})
	r.contains(r.call("file.fetch", object{"path": r.ws + "/a/b/big"}), stringify(big))
	if info, err := os.Stat(r.ws + "/run.sh"); err != nil || info.Mode() != 0o751 {
		t.Errorf("the mode is now %v (%v)", info.Mode(), err)
	}
}

func TestWriteRespectsReadOnlyMode(t *testing.T) {
	r := newRig(t, clitest.Files{"ws/kept.md": "old"})
	clitest.Must(t, os.Chmod(r.ws+"/kept.md", 0o444))
	r.gateway.Start()
	r.host = clitest.Start(t, clitest.Unprivileged(t, r.command("--url", r.gateway.SocketURL()), r.root))
	r.accept()
	r.contains(r.call("file.write", object{"path": r.ws + "/kept.md", "contentBase64": "", "overwrite": true}), "PERMISSION_DENIED")
	r.holds(clitest.Files{"kept.md": "old"})
}

func TestSwapAfterPreflightIsRefused(t *testing.T) {
	r := serving(t, clitest.Files{"ws/dir/a": "first", "ws/next/a": "second", "ws/via": "-> dir"})
	write := func(name string) object {
		return r.authorize("file.write", object{"path": r.ws + name, "contentBase64": "", "overwrite": true})
	}
	calls := []struct {
		command string
		params  object
	}{
		{"file.stat", r.authorize("file.stat", object{"path": r.ws + "/dir/a"})},
		{"file.fetch", r.authorize("file.fetch", object{"path": r.ws + "/dir/a"})},
		{"file.fetch", r.authorize("file.fetch", object{"path": r.ws + "/via/a", "followSymlinks": true})},
		{"dir.list", r.authorize("dir.list", object{"path": r.ws + "/dir"})},
		{"dir.fetch", r.authorize("dir.fetch", object{"path": r.ws + "/dir"})},
		{"file.write", write("/dir/a")},
		{"file.write", write("/dir/new")},
		{"file.write", write("/late")},
	}
	clitest.Must(t, os.Rename(r.ws+"/dir", r.ws+"/was"))
	clitest.Must(t, os.Rename(r.ws+"/next", r.ws+"/dir"))
	clitest.Must(t, os.Remove(r.ws+"/via"))
	clitest.Write(t, r.ws, clitest.Files{"via": "-> was", "late": "mine"})
	for _, c := range calls {
		r.contains(r.invoke(c.command, c.params), "CANONICAL_PATH_CHANGED")
	}
	r.holds(clitest.Files{"was/a": "first", "dir/a": "second", "via": "-> was", "late": "mine"})
}

// upload announces content for file.create, sends the messages and leaves the stream open.
func (r *rig) upload(name string, content []byte, messages ...[]byte) *nodetest.Invoke {
	r.Helper()
	params := object{"path": r.ws + name, "sizeBytes": len(content), "expectedSha256": jscompat.Hash(content), "createParents": true}
	i := r.node.Invoke("file.create", r.authorize("file.create", params), 0)
	r.next(i)
	for _, message := range messages {
		i.Send(message)
		r.contains(string(r.next(i).Message), "ack")
	}
	return i
}

func TestCreate(t *testing.T) {
	r := serving(t, clitest.Files{"ws/there": "mine"})
	big := noise(wire.FileMessage + 1)
	for _, c := range []struct {
		name          string
		content, sent []byte
		want          string
	}{
		{"/in/big", big, big, fmt.Sprintf(`"status":"created","size":%d,"sha256":"%s"}`, len(big), jscompat.Hash(big))},
		{"/empty", nil, nil, `"status":"created","size":0,`},
		{"/there", []byte("x"), []byte("x"), `"status":"exists"}`},
		{"/short", []byte("abc"), []byte("a"), "failed: the upload ended 2 bytes short"},
		{"/other", []byte("abc"), []byte("abd"), "failed: the upload does not match"},
	} {
		i := r.upload(c.name, c.content, slices.Collect(slices.Chunk(c.sent, wire.FileMessage))...)
		i.Send(nil)
		r.contains(outcome(i), c.want)
	}
	long := r.upload("/long", []byte("a"))
	long.Send([]byte("ab"))
	r.contains(outcome(long), "failed: the upload is longer")
	r.holds(clitest.Files{"there": "mine", "in/big": string(big), "empty": ""})
}

func TestInterruptedUploadLeavesNothing(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			r := serving(t, nil)
			r.upload("/half", []byte("abcd"), []byte("ab"))
			clitest.Must(t, r.host.Cmd.Process.Signal(signal))
			r.host.Wait()
			r.holds(clitest.Files{})
		})
	}
}

func TestListPagesInLocaleOrder(t *testing.T) {
	r := serving(t, clitest.Files{"ws/b.md": "bb", "ws/A/": "", "ws/é.bin": "", "ws/_x": "-> /", "ws/Z": ""})
	type page struct {
		Entries []struct {
			Name     string `json:"name"`
			Size     int    `json:"size"`
			MimeType string `json:"mimeType"`
			IsDir    bool   `json:"isDir"`
		} `json:"entries"`
		Truncated bool   `json:"truncated"`
		Next      string `json:"nextPageToken"`
	}
	for token, want := range map[string]string{
		"":  "{[{_x 1 application/octet-stream false} {A 0 inode/directory true} {b.md 2 text/markdown false}] true 3}",
		"3": "{[{é.bin 0 application/octet-stream false} {Z 0 application/octet-stream false}] false }",
		"9": "{[] false }",
	} {
		if got := fmt.Sprint(parse[page](r, r.call("dir.list", object{"path": r.ws, "maxEntries": 3, "pageToken": token}))); got != want {
			t.Errorf("page %q: got %s", token, got)
		}
	}
}

// A Gateway closes the connection on a frame that is not UTF-8.
func TestNameThatIsNotUTF8(t *testing.T) {
	r := serving(t, nil)
	if os.WriteFile(r.ws+"/caf\xe9", nil, 0o644) != nil {
		t.Skip("this file system has no such names")
	}
	r.contains(r.call("dir.list", object{"path": r.ws}), "\"name\":\"caf\ufffd\"")
}

func TestFetchTree(t *testing.T) {
	long := strings.Repeat("名", 60)
	r := serving(t, clitest.Files{"ws/a.txt": "a", "ws/sub/" + long: "b", "ws/void/": ""})
	entries := stringify([]string{"a.txt", "sub", "sub/" + long, "void"})
	r.contains(r.invoke("dir.fetch", object{"path": r.ws, "preflightOnly": true}), `"tarBase64":""`, entries)
	reply := r.call("dir.fetch", object{"path": r.ws})
	archive := parse[struct {
		Data []byte `json:"tarBase64"`
	}](r, reply).Data
	r.contains(reply, entries, jscompat.Hash(archive), fmt.Sprintf(`"tarBytes":%d,`, len(archive)), `"fileCount":4`)
	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	clitest.Must(t, err)
	got, members := clitest.Files{}, tar.NewReader(unzipped)
	for h, err := members.Next(); err == nil; h, err = members.Next() {
		text, _ := io.ReadAll(members)
		got[h.Name] = string(h.Typeflag) + string(text)
	}
	if want := (clitest.Files{"a.txt": "0a", "sub/": "5", "sub/" + long: "0b", "void/": "5"}); !maps.Equal(got, want) {
		t.Errorf("the archive holds %v", got)
	}

	clitest.Must(t, os.Truncate(r.ws+"/a.txt", 16<<20+1))
	r.contains(r.invoke("dir.fetch", object{"path": r.ws, "preflightOnly": true}), "TREE_TOO_LARGE")
}
