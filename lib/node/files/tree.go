package files

import (
	"archive/tar"
	"bytes"
	"context"
	"io"
	"time"

	"github.com/klauspost/compress/gzip"

	"ockit/lib/jscompat"
	"ockit/lib/safefs"
	"ockit/lib/wire"
)

// maxUnpacked is the most that a Gateway unpacks from one archive. One file in it may have maxInline.
const maxUnpacked = 64 << 20

// TreeParams is the params of dir.fetch.
type TreeParams struct {
	Target
	MaxBytes float64 `json:"maxBytes"` // of the compressed archive
}

// TreeResult is the payload of dir.fetch.
type TreeResult struct {
	Found
	Archive   []byte   `json:"tarBase64"`
	TarBytes  int      `json:"tarBytes"`
	SHA256    string   `json:"sha256"`
	FileCount int      `json:"fileCount"` // folders count too
	Entries   []string `json:"entries"`
}

// FetchTree is dir.fetch.
func (s Service) FetchTree(ctx context.Context, p TreeParams, _ *wire.Stream) (*TreeResult, error) {
	dir, bound, err := s.openDir(p.Target)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	result := &TreeResult{Found: bound}
	var t tree
	if p.PreflightOnly {
		err = t.walk(ctx, dir, "")
	} else if result.Archive, err = t.pack(ctx, dir, clamp(p.MaxBytes, defaultInline, maxInline)); err == nil {
		result.TarBytes, result.SHA256 = len(result.Archive), jscompat.Hash(result.Archive)
	}
	result.Entries, result.FileCount = t.names, len(t.names)
	return result, readError(err)
}

// tree walks a folder by descriptors, so it follows no link, and holds it to the limits.
type tree struct {
	names   []string
	bytes   int64
	archive *tar.Writer // nil in a preflight
}

func (t *tree) pack(ctx context.Context, dir *safefs.Dir, limit int) ([]byte, error) {
	out := &cappedBuffer{limit: limit}
	compressor := gzip.NewWriter(out)
	t.archive = tar.NewWriter(compressor)
	if err := t.walk(ctx, dir, ""); err != nil {
		return nil, err
	}
	if err := t.archive.Close(); err != nil {
		return nil, err
	}
	err := compressor.Close()
	return out.data.Bytes(), err
}

func (t *tree) walk(ctx context.Context, dir *safefs.Dir, prefix string) error {
	names, err := sortedNames(dir)
	if err != nil {
		return err
	}
	for _, name := range names {
		if t.names = append(t.names, prefix+name); len(t.names) > maxEntries {
			return refuse("TREE_TOO_LARGE", "the folder holds more than %d entries", maxEntries)
		}
		info, err := dir.Lstat(name)
		switch {
		case err != nil:
		case ctx.Err() != nil:
			err = context.Cause(ctx)
		case info.IsDir():
			err = t.addDir(ctx, dir, name, prefix+name+"/")
		case info.IsRegular():
			err = t.addFile(dir, name, prefix+name)
		default:
			err = refuse("READ_ERROR", "%s is a link or special file, which the Gateway does not unpack", dir.Path(name))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *tree) addDir(ctx context.Context, parent *safefs.Dir, name, member string) error {
	dir, err := parent.OpenDir(name)
	if err != nil {
		return err
	}
	defer dir.Close()
	if t.archive != nil {
		if err := t.archive.WriteHeader(header(member, dir.Info)); err != nil {
			return err
		}
	}
	return t.walk(ctx, dir, member)
}

func (t *tree) addFile(dir *safefs.Dir, name, member string) error {
	f, err := dir.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	if t.bytes += f.Info.Size; f.Info.Size > maxInline || t.bytes > maxUnpacked {
		return refuse("TREE_TOO_LARGE", "%s passes the limit of %d bytes a file or %d in all", f.Name(), maxInline, maxUnpacked)
	}
	if t.archive == nil {
		return nil
	}
	if err := t.archive.WriteHeader(header(member, f.Info)); err != nil {
		return err
	}
	_, err = io.CopyN(t.archive, f, f.Info.Size)
	return err
}

func header(member string, info safefs.Info) *tar.Header {
	h := &tar.Header{Name: member, Mode: int64(info.Mode & 0o777), ModTime: time.Unix(0, info.Mtime).Truncate(time.Second)}
	if info.IsRegular() {
		h.Size = info.Size
	}
	return h
}

type cappedBuffer struct {
	data  bytes.Buffer
	limit int
}

func (b *cappedBuffer) Write(p []byte) (int, error) {
	if b.data.Len()+len(p) > b.limit {
		return 0, refuse("TREE_TOO_LARGE", "the archive is over the limit of %d bytes", b.limit)
	}
	return b.data.Write(p)
}
