package files

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"path/filepath"
	"syscall"

	"ockit/lib/jscompat"
	"ockit/lib/safefs"
	"ockit/lib/wire"
)

// StatResult is the payload of file.stat.
type StatResult struct {
	Found
	Type    string  `json:"type"`
	Size    int64   `json:"size"`
	MtimeMs float64 `json:"mtimeMs"`
}

// Stat is file.stat.
func (s Service) Stat(_ context.Context, t Target, _ *wire.Stream) (*StatResult, error) {
	path, err := locate(s.Readable, t)
	if err != nil {
		return nil, err
	}
	kind := "file"
	f, err := s.Readable.Open(path, safefs.NoFollow)
	if errors.Is(err, syscall.EISDIR) {
		var dir *safefs.Dir
		if dir, err = s.Readable.OpenDir(path, safefs.NoFollow); err == nil {
			kind, f = "directory", dir.File
		}
	}
	if errors.Is(err, safefs.ErrNotFile) {
		return nil, refuse("UNSUPPORTED_FILE_TYPE", "%s is neither a regular file nor a folder", path).at(path)
	} else if err != nil {
		return nil, readError(err)
	}
	defer f.Close()
	bound, err := bind(t, f)
	return &StatResult{bound, kind, f.Info.Size, f.Info.MtimeMs()}, err
}

// FetchParams is the params of file.fetch.
type FetchParams struct {
	Target
	MaxBytes float64 `json:"maxBytes"`
	// RootPath limits FollowSymlinks to folder links that stay inside it.
	RootPath string `json:"rootPath"`
	// Transport "binary" sends the content through the duplex stream, at any size up to MaxBytes.
	Transport string `json:"transport"`
}

// FetchResult is the payload of file.fetch.
type FetchResult struct {
	Found
	Size      int64  `json:"size"`
	MimeType  string `json:"mimeType"`
	Content   []byte `json:"base64"`
	SHA256    string `json:"sha256"`
	Transport string `json:"transport,omitzero"`
}

// Fetch is file.fetch.
func (s Service) Fetch(ctx context.Context, p FetchParams, stream *wire.Stream) (*FetchResult, error) {
	limit, err := p.limit()
	if err != nil {
		return nil, err
	}
	f, err := s.openFetched(p)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	bound, err := bind(p.Target, f)
	result := &FetchResult{Found: bound, Size: f.Info.Size, Transport: p.Transport}
	switch {
	case err != nil:
		return nil, err
	case f.Info.Size > limit:
		return nil, tooLarge(f, limit)
	case p.PreflightOnly:
		return result, nil
	case p.Transport != "":
		result.Size, result.SHA256, err = send(ctx, f, limit, stream)
		return result, err
	}
	if result.Content, err = f.ReadAll(limit); err != nil {
		return nil, readError(err)
	}
	result.Size, result.SHA256 = int64(len(result.Content)), jscompat.Hash(result.Content)
	result.MimeType = mimeOfContent(f.Name(), result.Content)
	return result, nil
}

func (p FetchParams) limit() (int64, error) {
	switch {
	case p.Transport == "":
		return int64(clamp(p.MaxBytes, defaultInline, maxInline)), nil
	case p.Transport != "binary" || p.MaxBytes < 1:
		return 0, refuse("INVALID_PARAMS", `transport must be "binary", and then needs a positive maxBytes`)
	}
	return int64(min(p.MaxBytes, 1<<53)), nil
}

func tooLarge(f *safefs.File, limit int64) error {
	return refuse("FILE_TOO_LARGE", "%s is over the limit of %d bytes", f.Name(), limit).at(f.Name())
}

func (s Service) openFetched(p FetchParams) (*safefs.File, error) {
	path, err := locate(s.Readable, p.Target)
	if err == nil && p.RootPath != "" {
		err = s.checkRoot(p, path)
	}
	if err != nil {
		return nil, err
	}
	f, err := s.Readable.Open(path, safefs.NoFollow)
	if errors.Is(err, safefs.ErrNotFile) {
		return nil, refuse("IS_DIRECTORY", "%s is not a regular file", path).at(path)
	}
	return f, readError(err)
}

func (s Service) checkRoot(p FetchParams, path string) error {
	root, err := locate(s.Readable, Target{Path: p.RootPath})
	if err != nil {
		return err
	}
	given := filepath.Clean(p.Path)
	if !safefs.Within(root, given) || !safefs.Within(root, path) {
		return refuse("READ_ERROR", "%s leads outside %s", given, root)
	}
	if info, err := safefs.Lstat(given); err == nil && info.IsSymlink() {
		return refuse("SYMLINK_REDIRECT", "%s is a symbolic link", given).at(path)
	}
	return nil
}

// send streams f in constant memory: after "start", each message waits for its "ack".
func send(ctx context.Context, f *safefs.File, limit int64, stream *wire.Stream) (size int64, sum string, err error) {
	hash, chunk := sha256.New(), make([]byte, wire.FileMessage)
	for word := "start"; ; word = "ack" {
		if err := stream.Expect(ctx, word); err != nil {
			return 0, "", err
		}
		n, err := f.Read(chunk)
		switch size += int64(n); {
		case errors.Is(err, io.EOF):
			return size, hex.EncodeToString(hash.Sum(nil)), nil
		case err != nil:
			return 0, "", readError(err)
		case size > limit:
			return 0, "", tooLarge(f, limit)
		}
		hash.Write(chunk[:n])
		if err := stream.Send(ctx, chunk[:n]); err != nil {
			return 0, "", err
		}
	}
}
