// Package download saves an HTTP reply of bounded size in a file that nothing outlives, and can keep
// requests away from private networks.
package download

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"ockit/lib/safefs"
)

// MaxBytes is the size limit of a download, as in OpenClaw.
const MaxBytes = 256 << 20

// Patience is how long a server may stay silent.
const Patience = 30 * time.Second

// Progress is told how many bytes have come. total is -1 if unknown, and equal to done in the last call.
type Progress func(done, total int64)

// Digest is a SHA-256 digest.
type Digest [sha256.Size]byte

// ParseDigest reads 64 hex digits, with or without "sha256:", or "sha256-" and base64.
func ParseDigest(text string) (Digest, error) {
	sum, err := hex.DecodeString(strings.TrimPrefix(text, "sha256:"))
	if encoded, ok := strings.CutPrefix(text, "sha256-"); ok {
		sum, err = base64.RawStdEncoding.DecodeString(strings.TrimSuffix(encoded, "="))
	}
	if err != nil || len(sum) != sha256.Size {
		return Digest{}, fmt.Errorf("%q is not a SHA-256 digest", text)
	}
	return Digest(sum), nil
}

// String returns the digest in hex.
func (d Digest) String() string { return hex.EncodeToString(d[:]) }

// Integrity returns the digest as Subresource Integrity spells it.
func (d Digest) Integrity() string { return "sha256-" + base64.StdEncoding.EncodeToString(d[:]) }

// File is a private copy of some content. It has no name, and is gone once closed.
type File struct {
	Digest Digest
	Size   int64
	file   *os.File
}

// Content returns a new reader of the content.
func (f *File) Content() *io.SectionReader { return io.NewSectionReader(f.file, 0, f.Size) }

// Close frees the copy.
func (f *File) Close() error { return f.file.Close() }

// Options tunes Save. Both fields are optional.
type Options struct {
	SHA256   string // the digest that the content must have, in any form that ParseDigest reads
	Progress Progress
}

func (o Options) verify(got Digest) error {
	if o.SHA256 == "" {
		return nil
	}
	want, err := ParseDigest(o.SHA256)
	if err == nil && want != got {
		err = fmt.Errorf("SHA-256 mismatch: expected %s, got %s", want, got)
	}
	return err
}

// Save copies r, which announces size bytes or -1.
func Save(r io.Reader, size int64, opts Options) (*File, error) {
	tooLarge := fmt.Errorf("%w: the limit is %d MiB", safefs.ErrTooLarge, MaxBytes>>20)
	if size > MaxBytes {
		return nil, tooLarge
	}
	file, err := safefs.Scratch()
	if err != nil {
		return nil, err
	}
	hash := sha256.New()
	count := &counter{total: size, progress: opts.Progress}
	_, err = io.Copy(io.MultiWriter(file, hash, count), io.LimitReader(r, MaxBytes+1))
	if opts.Progress != nil {
		opts.Progress(count.done, count.done)
	}
	if err == nil && count.done > MaxBytes {
		err = tooLarge
	}
	digest := Digest(hash.Sum(nil))
	if err = cmp.Or(err, opts.verify(digest)); err != nil {
		file.Close()
		return nil, err
	}
	return &File{digest, count.done, file}, nil
}

type counter struct {
	done, total int64
	progress    Progress
}

func (c *counter) Write(p []byte) (int, error) {
	if c.done += int64(len(p)); c.progress != nil && c.done != c.total {
		c.progress(c.done, c.total)
	}
	return len(p), nil
}

// Do sends req, and gives up whenever the server is silent for Patience, however long the whole reply takes.
func Do(client *http.Client, req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(req.Context())
	body := &watchedBody{cancel: cancel}
	body.timer = time.AfterFunc(Patience, func() { cancel(fmt.Errorf("the server was silent for %v", Patience)) })
	resp, err := client.Do(req.WithContext(ctx))
	if err != nil {
		body.stop()
		return nil, err
	}
	body.ReadCloser, resp.Body = resp.Body, body
	return resp, nil
}

type watchedBody struct {
	io.ReadCloser
	timer  *time.Timer
	cancel context.CancelCauseFunc
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.timer.Reset(Patience)
	return b.ReadCloser.Read(p)
}

func (b *watchedBody) Close() error {
	defer b.stop()
	return b.ReadCloser.Close()
}

func (b *watchedBody) stop() {
	b.timer.Stop()
	b.cancel(nil)
}
