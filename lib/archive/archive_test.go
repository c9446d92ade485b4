package archive_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"ockit/lib/archive"
	"ockit/lib/clitest"
	"ockit/lib/safefs"
)

// member is an entry to pack. text is a file's content or a link's target.
type member struct {
	name string
	kind byte
	text string
}

func file(name, text string) member { return member{name, tar.TypeReg, text} }
func link(name, to string) member   { return member{name, tar.TypeSymlink, to} }

func tarOf(t testing.TB, members ...member) []byte {
	var data bytes.Buffer
	w := tar.NewWriter(&data)
	for _, m := range members {
		header := &tar.Header{Name: m.name, Typeflag: m.kind, Mode: 0o644, Linkname: m.text}
		if m.kind == tar.TypeReg {
			header.Size, header.Linkname = int64(len(m.text)), ""
		}
		if strings.HasSuffix(m.name, "run") {
			header.Mode = 0o6777
		}
		clitest.Must(t, w.WriteHeader(header))
		_, err := io.WriteString(w, m.text[:header.Size])
		clitest.Must(t, err)
	}
	clitest.Must(t, w.Close())
	return data.Bytes()
}

func zipOf(t testing.TB, members ...member) []byte {
	modes := map[byte]fs.FileMode{
		tar.TypeDir: fs.ModeDir, tar.TypeSymlink: fs.ModeSymlink, tar.TypeChar: fs.ModeDevice, tar.TypeFifo: fs.ModeNamedPipe,
	}
	var data bytes.Buffer
	w := zip.NewWriter(&data)
	for _, m := range members {
		header := &zip.FileHeader{Name: m.name}
		if header.SetMode(modes[m.kind] | 0o644); strings.HasSuffix(m.name, "run") {
			header.SetMode(modes[m.kind] | fs.ModeSetuid | 0o777)
		}
		content, err := w.CreateHeader(header)
		clitest.Must(t, err)
		_, err = io.WriteString(content, m.text)
		clitest.Must(t, err)
	}
	clitest.Must(t, w.Close())
	return data.Bytes()
}

func gzipped(t testing.TB, data []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, err := w.Write(data)
	clitest.Must(t, errors.Join(err, w.Close()))
	return out.Bytes()
}

func everyFormat(t *testing.T, members ...member) map[string][]byte {
	plain := tarOf(t, members...)
	return map[string][]byte{
		"tar": plain, "tar.gz": gzipped(t, plain), "tar.zst": zstd.EncodeTo(nil, plain), "zip": zipOf(t, members...),
	}
}

func scan(ctx context.Context, data []byte) (*archive.Archive, error) {
	return archive.Scan(ctx, io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))
}

// unpack returns the folder that data was unpacked in, or the refusal that came before any writing.
func unpack(t *testing.T, data []byte, place archive.Placement) (string, error) {
	scanned, err := scan(t.Context(), data)
	if err != nil {
		return "", err
	}
	layout, err := scanned.Place(place)
	if err != nil {
		return "", err
	}
	dir := clitest.Tree(t, nil)
	root, err := os.OpenRoot(dir)
	clitest.Must(t, err)
	defer root.Close()
	clitest.Must(t, layout.Unpack(t.Context(), root))
	return dir, nil
}

func TestEveryFormatGivesTheSameFiles(t *testing.T) {
	archives := everyFormat(t, member{"./kit/", tar.TypeDir, ""}, file("./kit/README", "text\n"), file("kit/bin/run", "run\n"),
		link("kit/run", "bin/run"), file("other", ""), link("passwords", "/etc/passwd"))
	var err error
	archives["tar.bz2"], err = os.ReadFile("testdata/kit.tar.bz2")
	clitest.Must(t, err)
	archives["zip from Windows"] = zipOf(t, file(`kit\README`, "text\n"), file(`kit\bin\run`, "run\n"), link(`kit\run`, "bin/run"))
	want := clitest.Files{"README": "text\n", "bin/run": "run\n", "run": "-> bin/run"}
	for format, data := range archives {
		for _, place := range []archive.Placement{archive.Under("kit"), archive.Strip(1)} {
			dir, err := unpack(t, data, place)
			clitest.Must(t, err)
			if got := clitest.Read(t, dir); !maps.Equal(got, want) {
				t.Errorf("%s: got %v", format, got)
			}
			if info, _ := safefs.Stat(dir + "/bin/run"); info.Mode&0o7122 != 0o100 {
				t.Errorf("%s: a program has mode %o", format, info.Mode)
			}
		}
	}
}

func TestAHardLinkBecomesACopy(t *testing.T) {
	dir, err := unpack(t, tarOf(t, file("a", "text"), member{"b", tar.TypeLink, "./a"}), archive.Under("."))
	clitest.Must(t, err)
	if info, _ := safefs.Stat(dir + "/b"); info.Links != 1 || clitest.Read(t, dir)["b"] != "text" {
		t.Errorf("got %v with %d links", clitest.Read(t, dir), info.Links)
	}
}

func TestUnsafeArchivesAreRefused(t *testing.T) {
	for name, members := range map[string][]member{
		"parent":               {file("../a", "")},
		"parent further in":    {file("kit/a/../../../b", "")},
		"absolute":             {file("/tmp/a", "")},
		"drive":                {file("C:/a", "")},
		"long name":            {file(strings.Repeat("a/", 600)+"a", "")},
		"absolute link":        {link("kit/a", "/etc")},
		"link out":             {link("kit/a/b", "../../..")},
		"link out of the part": {link("kit/a", "../other")},
		"link through a link":  {link("kit/a", "."), link("kit/b", "a/..")},
		"file below a link":    {link("kit/a", "."), file("kit/a/b", "")},
		"link over a folder":   {file("kit/a/b", ""), link("kit/a", ".")},
		"same name twice":      {file("kit/a", "1"), file("kit/./a", "2")},
		"device":               {{"kit/a", tar.TypeChar, ""}},
		"FIFO":                 {{"kit/a", tar.TypeFifo, ""}},
	} {
		for format, data := range everyFormat(t, append([]member{file("kit/first", "")}, members...)...) {
			if _, err := unpack(t, data, archive.Under("kit")); !errors.Is(err, archive.ErrRefused) {
				t.Errorf("%s in a %s: got %v", name, format, err)
			}
		}
	}
	for _, target := range []string{"/etc/passwd", "../a", "other", "kit/later"} {
		data := tarOf(t, file("other", ""), member{"kit/b", tar.TypeLink, target}, file("kit/later", ""))
		if _, err := unpack(t, data, archive.Under("kit")); !errors.Is(err, archive.ErrRefused) {
			t.Errorf("hard link to %s: got %v", target, err)
		}
	}
}

func TestLimits(t *testing.T) {
	many := make([]member, archive.MaxEntries+1)
	for i := range many {
		many[i] = file(fmt.Sprint(i), "")
	}
	copies := []member{file("0", strings.Repeat("x", 1<<20))}
	for i := range archive.MaxBytes >> 20 {
		copies = append(copies, member{fmt.Sprint(i + 1), tar.TypeLink, "0"})
	}
	var deep []member
	for i := range 200 {
		deep = append(deep, file(fmt.Sprint(i, strings.Repeat("/a", 300)), ""))
	}
	var huge bytes.Buffer
	clitest.Must(t, tar.NewWriter(&huge).WriteHeader(&tar.Header{Name: "a", Size: archive.MaxFileBytes + 1}))
	zeros := zstd.EncodeTo(nil, make([]byte, 4<<20))
	for name, data := range map[string][]byte{
		"entries": zipOf(t, many...), "copies": tarOf(t, copies...), "implied folders": tarOf(t, deep...),
		"one file": huge.Bytes(), "padding": bytes.Repeat(zeros, 200),
	} {
		if _, err := unpack(t, data, archive.Under(".")); !errors.Is(err, archive.ErrRefused) || !strings.Contains(err.Error(), "limit") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestDamageIsFoundBeforeWriting(t *testing.T) {
	archives := everyFormat(t, file("a", strings.Repeat("content ", 500)))
	delete(archives, "tar") // it has no checksum
	for format, data := range archives {
		flipped := bytes.Clone(data)
		flipped[len(data)/2] ^= 0x10
		for how, bad := range map[string][]byte{"cut": data[:len(data)-3], "flipped": flipped, "empty": nil} {
			if _, err := scan(t.Context(), bad); err == nil {
				t.Errorf("a %s %s passed", how, format)
			}
		}
	}
	var understated bytes.Buffer
	w := zip.NewWriter(&understated)
	content, err := w.CreateRaw(&zip.FileHeader{Name: "a", UncompressedSize64: 1, CompressedSize64: 1 << 20})
	clitest.Must(t, err)
	_, err = content.Write(make([]byte, 1<<20))
	clitest.Must(t, errors.Join(err, w.Close()))
	if _, err := scan(t.Context(), understated.Bytes()); err == nil {
		t.Error("an entry that is larger than it says passed")
	}
}

func TestScanStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := scan(ctx, tarOf(t, file("a", ""))); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestNoAcceptedLinkLeaves(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	path := func(parts ...string) string {
		names := make([]string, 1+random.IntN(3))
		for i := range names {
			names[i] = parts[random.IntN(len(parts))]
		}
		return strings.Join(names, "/")
	}
	accepted := 0
	for range 1500 {
		members := make([]member, 3)
		for i := range members {
			members[i] = link(path("a", "b", "c"), path("a", "b", "..", "."))
		}
		dir, err := unpack(t, tarOf(t, members...), archive.Under("."))
		if err != nil {
			continue
		}
		accepted++
		for _, m := range members {
			if end, err := safefs.Resolve(filepath.Join(dir, m.name)); err == nil && !safefs.Within(dir, end) {
				t.Fatalf("%v: %s leads to %s", members, m.name, end)
			}
		}
	}
	if accepted < 50 {
		t.Errorf("only %d archives were accepted", accepted)
	}
}

func FuzzScan(f *testing.F) {
	members := []member{file("a/b", "text"), link("a/c", "b")}
	f.Add(tarOf(f, members...))
	f.Add(zipOf(f, members...))
	f.Fuzz(func(t *testing.T, data []byte) {
		scanned, err := scan(t.Context(), data)
		if err != nil {
			return
		}
		for _, entry := range scanned.Entries {
			if !filepath.IsLocal(entry.Name) {
				t.Errorf("accepted %q", entry.Name)
			}
		}
	})
}
