package files

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"io/fs"
	"strings"

	"ockit/lib/jscompat"
	"ockit/lib/wire"
)

// WriteParams is the params of file.write.
type WriteParams struct {
	Destination
	ContentBase64   *string `json:"contentBase64"`
	Overwrite       bool    `json:"overwrite"`
	RejectHardlinks bool    `json:"rejectHardlinks"`
}

// WriteResult is the payload of file.write.
type WriteResult struct {
	Found
	Size        int    `json:"size"`
	SHA256      string `json:"sha256"`
	Overwritten bool   `json:"overwritten"`
	// RejectHardlinks is echoed, which tells the Gateway that we know the option.
	RejectHardlinks bool `json:"rejectHardlinks,omitzero"`
}

// Write is file.write. It replaces a file atomically, so other hard links keep the old content.
func (s Service) Write(_ context.Context, p WriteParams, _ *wire.Stream) (*WriteResult, error) {
	content, err := p.content()
	if err != nil {
		return nil, err
	}
	place, err := s.survey(p.Destination)
	if err == nil {
		err = p.mayReplace(place)
	}
	if err != nil {
		return nil, err
	}
	result := &WriteResult{place.preflight(), len(content), jscompat.Hash(content), place.existing != nil, p.RejectHardlinks}
	if p.ExpectedSHA256 != "" && !strings.EqualFold(p.ExpectedSHA256, result.SHA256) {
		return nil, refuse("INTEGRITY_FAILURE", "the content has sha256 %s, not %s", result.SHA256, p.ExpectedSHA256)
	}
	if p.PreflightOnly {
		return result, nil
	}
	if result.Found, err = place.publish(bytes.NewReader(content), place.existing); errors.Is(err, fs.ErrExist) {
		return nil, changed(place.path)
	}
	return result, writeError(err)
}

// content takes base64 in either alphabet, padded or not.
func (p WriteParams) content() ([]byte, error) {
	if p.ContentBase64 == nil {
		return nil, refuse("INVALID_BASE64", "contentBase64 is required")
	}
	text, encoding := strings.TrimRight(*p.ContentBase64, "="), base64.RawStdEncoding
	if strings.Contains(text, "-") || strings.Contains(text, "_") {
		encoding = base64.RawURLEncoding
	}
	if size := encoding.DecodedLen(len(text)); size > maxInline {
		return nil, refuse("FILE_TOO_LARGE", "the content has %d bytes, and the limit is %d", size, maxInline)
	}
	content, err := encoding.Strict().DecodeString(text)
	if err != nil {
		return nil, refuse("INVALID_BASE64", "contentBase64: %v", err)
	}
	return content, nil
}

func (p WriteParams) mayReplace(place *place) error {
	switch old := place.existing; {
	case old == nil:
		return nil
	case !old.IsRegular():
		return refuse("IS_DIRECTORY", "%s is not a regular file", place.path)
	case !p.Overwrite:
		return refuse("EXISTS_NO_OVERWRITE", "%s exists, and overwrite is off", place.path)
	case p.RejectHardlinks && old.Links > 1:
		return refuse("HARDLINK_TARGET_DENIED", "%s has more than one hard link", place.path)
	case p.ExpectedBinding != nil && p.ExpectedBinding.TargetInode == "":
		return changed(place.path) // it was authorized as a new file
	}
	return nil
}
