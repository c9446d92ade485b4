package files

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"strings"

	"ockit/lib/wire"
)

// defaultUpload bounds file.create when the Gateway names no limit.
const defaultUpload = 50 << 20

// CreateParams is the params of file.create.
type CreateParams struct {
	Destination
	SizeBytes *int64 `json:"sizeBytes"`
	MaxBytes  *int64 `json:"maxBytes"`
}

// CreateResult is the payload of file.create.
type CreateResult struct {
	Found
	Status string `json:"status,omitzero"` // "created", or "exists" with nothing changed
	Size   *int64 `json:"size,omitzero"`
	SHA256 string `json:"sha256,omitzero"`
}

// Create is file.create. The content comes through the stream and goes to disk in constant memory.
// It never replaces a file.
func (s Service) Create(ctx context.Context, p CreateParams, stream *wire.Stream) (*CreateResult, error) {
	if err := p.check(); err != nil {
		return nil, err
	}
	place, err := s.survey(p.Destination)
	if err != nil {
		return nil, err
	}
	if place.existing != nil && !place.existing.IsRegular() {
		return nil, refuse("NOT_FILE", "%s is not a regular file", place.path)
	}
	result := &CreateResult{Found: place.preflight(), Size: p.SizeBytes, SHA256: strings.ToLower(p.ExpectedSHA256)}
	if p.PreflightOnly {
		return result, nil
	}
	content := &upload{ctx: ctx, stream: stream, left: *p.SizeBytes, want: result.SHA256, hash: sha256.New()}
	result.Found, err = place.publish(content, nil)
	switch {
	case content.err != nil:
		return nil, content.err
	case errors.Is(err, fs.ErrExist):
		return &CreateResult{Found: result.Found, Status: "exists"}, nil
	}
	result.Status = "created"
	return result, writeError(err)
}

func (p CreateParams) check() error {
	limit := int64(defaultUpload)
	if p.MaxBytes != nil {
		limit = *p.MaxBytes
	}
	if p.SizeBytes == nil || *p.SizeBytes < 0 || *p.SizeBytes > limit {
		return refuse("INVALID_PARAMS", "sizeBytes must be between 0 and %d", limit)
	}
	if sum, err := hex.DecodeString(p.ExpectedSHA256); err != nil || len(sum) != sha256.Size {
		return refuse("INVALID_PARAMS", "expectedSha256 must be 64 hex digits")
	}
	return nil
}

// upload reads the Gateway's messages as one stream. An empty message ends it, and counts as EOF only if
// the size and digest are as announced, so that nothing else is ever published.
type upload struct {
	ctx    context.Context
	stream *wire.Stream
	left   int64
	want   string
	hash   hash.Hash
	unread []byte
	err    error // what broke the transfer
}

func (u *upload) Read(p []byte) (int, error) {
	if len(u.unread) == 0 {
		if u.unread, u.err = u.next(); u.err != nil {
			return 0, u.err
		}
		if len(u.unread) == 0 {
			return 0, io.EOF
		}
	}
	n := copy(p, u.unread)
	u.unread = u.unread[n:]
	return n, nil
}

func (u *upload) next() ([]byte, error) {
	message, err := u.stream.Receive(u.ctx)
	if err != nil {
		return nil, err
	}
	u.hash.Write(message)
	switch u.left -= int64(len(message)); {
	case u.left < 0:
		return nil, errors.New("the upload is longer than sizeBytes")
	case len(message) > 0:
		return message, u.stream.Send(u.ctx, []byte("ack"))
	case u.left > 0:
		return nil, fmt.Errorf("the upload ended %d bytes short of sizeBytes", u.left)
	case hex.EncodeToString(u.hash.Sum(nil)) != u.want:
		return nil, errors.New("the upload does not match expectedSha256")
	}
	return nil, nil
}
