package archive

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/bzip2"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zip"
	"github.com/klauspost/compress/zstd"
)

const (
	// maxTarBytes bounds a whole tar stream, so that headers and padding cannot expand without end either.
	maxTarBytes = MaxBytes + MaxEntries*4096
	// maxIndexBytes bounds the index of a zip file, which is held in memory.
	maxIndexBytes = 32 << 20
	// maxWindow is the most memory that a zstd frame may ask for: that of "zstd --ultra -22".
	maxWindow = 128 << 20
)

// A visitor is given each entry, with the name as the archive has it.
type visitor func(e Entry, content io.Reader) error

func walk(ctx context.Context, src *io.SectionReader, visit visitor) error {
	in := bufio.NewReaderSize(io.NewSectionReader(&meter{ctx, src, src.Size()}, 0, src.Size()), 64<<10)
	head, err := in.Peek(512)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	switch starts := func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }; {
	case len(head) == 512 && string(head[257:262]) == "ustar":
		return walkTar(in, visit)
	case starts("PK"):
		return walkZip(ctx, src, visit)
	case starts("BZh"):
		return walkTar(bzip2.NewReader(in), visit)
	case starts("\x1f\x8b"):
		stream, err := gzip.NewReader(in)
		if err != nil {
			return damaged(err)
		}
		return walkTar(stream, visit)
	case starts("\x28\xb5\x2f\xfd"), starts("\x50\x2a\x4d\x18"): // pzstd opens with a skippable frame
		stream, err := zstd.NewReader(in, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
		if err != nil {
			return err
		}
		defer stream.Close()
		return walkTar(stream, visit)
	}
	return errors.New("not a zip, tar, tar.gz, tar.zst or tar.bz2 archive")
}

func damaged(err error) error { return fmt.Errorf("damaged archive: %w", err) }

// meter stops reading when its context ends or its allowance is spent.
type meter struct {
	ctx  context.Context
	src  io.ReaderAt
	left int64
}

func (m *meter) ReadAt(p []byte, offset int64) (int, error) {
	if m.left < 0 {
		return 0, fmt.Errorf("%w: its index is too large", ErrRefused)
	}
	if err := context.Cause(m.ctx); err != nil {
		return 0, err
	}
	n, err := m.src.ReadAt(p, offset)
	m.left -= int64(n)
	return n, err
}

func walkTar(stream io.Reader, visit visitor) error {
	limited := &io.LimitedReader{R: stream, N: maxTarBytes}
	r := tar.NewReader(limited)
	for {
		header, err := r.Next()
		if errors.Is(err, io.EOF) {
			if _, err = io.Copy(io.Discard, limited); err == nil && limited.N > 0 { // the checksum comes last
				return nil
			}
		}
		switch {
		case limited.N == 0:
			return fmt.Errorf("%w: it expands past the limit of %d MiB", ErrRefused, MaxBytes>>20)
		case err != nil:
			return damaged(err)
		case header.Typeflag == tar.TypeXGlobalHeader: // git archive notes the commit in one
			continue
		}
		if err := visit(tarEntry(header), r); err != nil {
			return err
		}
	}
}

func tarEntry(h *tar.Header) Entry {
	e := Entry{Name: h.Name, Mode: fs.FileMode(h.Mode).Perm()}
	switch h.Typeflag {
	case tar.TypeReg, tar.TypeGNUSparse:
		e.Size = h.Size
	case tar.TypeLink:
		e.copyOf = h.Linkname
	case tar.TypeDir:
		e.Mode |= fs.ModeDir
	case tar.TypeSymlink:
		e.Mode, e.target = fs.ModeSymlink, h.Linkname
	default:
		e.Mode = fs.ModeIrregular
	}
	return e
}

func walkZip(ctx context.Context, src *io.SectionReader, visit visitor) error {
	in := &meter{ctx, src, maxIndexBytes}
	r, err := zip.NewReader(in, src.Size())
	if err != nil {
		return damaged(err)
	}
	in.left = 1 << 62 // from here on the declared sizes bound the work, and the reader holds entries to them
	for _, file := range r.File {
		if err := visitZipped(file, visit); err != nil {
			return err
		}
	}
	return nil
}

func visitZipped(file *zip.File, visit visitor) error {
	// Windows PowerShell separates names with backslashes.
	e := Entry{Name: strings.ReplaceAll(file.Name, `\`, "/"), Mode: file.Mode(), Size: int64(file.UncompressedSize64)}
	if strings.HasSuffix(e.Name, "/") {
		e.Mode = fs.ModeDir
	}
	if file.Flags&1 != 0 {
		return refuse(e.Name, "is encrypted")
	}
	content, err := file.Open()
	if err != nil {
		return damaged(err)
	}
	defer content.Close()
	if e.Mode&fs.ModeSymlink != 0 {
		target, err := io.ReadAll(io.LimitReader(content, MaxPathBytes+1))
		if err != nil {
			return damaged(err)
		}
		e.target = string(target)
	}
	return visit(e, content)
}
