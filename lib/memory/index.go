package memory

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"io"
	"path/filepath"
	"strings"

	"ockit/lib/jscompat"
	"ockit/lib/memory/api"
	"ockit/lib/safefs"
)

// This file holds what a Gateway calls to index a note.

// Inspect describes and hashes the file at path. It returns nil if there is no such note.
//
//nolint:nilnil // the wire's null
func (w *Workspace) Inspect(path string, media api.Multimodal) (*api.Entry, error) {
	f, err := w.jail.Open(path, safefs.NoFollow)
	if noFile(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	entry := &api.Entry{Path: w.Rel(path), AbsPath: path, MtimeMs: f.Info.MtimeMs(), Size: f.Info.Size, Kind: "markdown"}
	named := mediaOf(path, media)
	if named == "" {
		entry.Hash, err = jscompat.HashText(f)
		return entry, err
	}
	if media.MaxFileBytes != nil && float64(entry.Size) > *media.MaxFileBytes {
		return nil, nil
	}
	head, err := io.ReadAll(io.NewSectionReader(f, 0, sniffLength))
	if err != nil {
		return nil, err
	}
	if entry.MimeType = sniff(head, named); modality(entry.MimeType) != modality(named) {
		return nil, nil
	}
	return entry, describeMedia(entry, f)
}

func describeMedia(entry *api.Entry, content io.Reader) error {
	sum := sha256.New()
	if _, err := io.Copy(sum, content); err != nil {
		return err
	}
	entry.Kind, entry.Modality, entry.DataHash = "multimodal", modality(entry.MimeType), hex.EncodeToString(sum.Sum(nil))
	entry.ContentText = strings.ToUpper(entry.Modality[:1]) + entry.Modality[1:] + " file: " + entry.Path
	identity, err := jscompat.Stringify(struct {
		Path        string `json:"path"`
		ContentText string `json:"contentText"`
		MimeType    string `json:"mimeType"`
		DataHash    string `json:"dataHash"`
	}{entry.Path, entry.ContentText, entry.MimeType, entry.DataHash})
	entry.Hash = jscompat.Hash(identity)
	return err
}

type document struct {
	Content               string `json:"content"`
	CanonicalRelativePath string `json:"canonicalRelativePath"`
}

func (w *Workspace) readForIndexing(path string) (document, error) {
	f, err := w.jail.Open(path, safefs.NoFollow)
	if safefs.Missing(err) {
		if parent, statErr := w.jail.Stat(filepath.Dir(path), safefs.Follow); statErr == nil && !parent.IsDir() {
			return document{}, fsSafeError("invalid-path", err)
		}
		return document{}, fsSafeError("not-found", err)
	} else if err != nil {
		return document{}, withTypeCode(err)
	}
	defer f.Close()
	data, readErr := f.ReadAll(maxWholeFile)
	resolved, pathErr := f.RealPath()
	root, rootErr := safefs.RealPath(w.Dir)
	return document{jscompat.Decode(data), relative(root, resolved)}, errors.Join(readErr, pathErr, rootErr)
}

type mediaChunk struct {
	Chunk struct {
		StartLine      int    `json:"startLine"`
		EndLine        int    `json:"endLine"`
		Text           string `json:"text"`
		Hash           string `json:"hash,omitzero"`
		EmbeddingInput struct {
			Text  string `json:"text"`
			Parts []part `json:"parts"`
		} `json:"embeddingInput"`
	} `json:"chunk"`
	StructuredInputBytes int `json:"structuredInputBytes"`
}

type part struct {
	Type     string  `json:"type"`
	Text     string  `json:"text,omitzero"`
	MimeType string  `json:"mimeType,omitzero"`
	Data     *string `json:"data,omitzero"`
}

// multimodal returns what to embed for a media file, or nil if the file is no longer the one inspected.
//
//nolint:nilnil // the wire's null
func (w *Workspace) multimodal(entry *api.Entry) (*mediaChunk, error) {
	if entry.Kind != "multimodal" || entry.ContentText == "" || entry.MimeType == "" {
		return nil, nil
	}
	if err := checkPath("absPath", api.Loose[string]{Value: entry.AbsPath, OK: entry.AbsPath != ""}); err != nil {
		return nil, err
	}
	f, err := w.jail.Open(entry.AbsPath, safefs.NoFollow)
	if safefs.Missing(err) {
		return nil, nil
	} else if err != nil {
		return nil, withoutTypeCode(err)
	}
	defer f.Close()
	if f.Info.Size != entry.Size {
		return nil, nil
	}
	data, err := f.ReadAll(maxWholeFile)
	if err != nil || entry.DataHash != "" && entry.DataHash != jscompat.Hash(data) {
		return nil, err
	}
	text, encoded := entry.ContentText, base64.StdEncoding.EncodeToString(data)
	result := &mediaChunk{StructuredInputBytes: len(text) + len(entry.MimeType) + len(encoded)}
	chunk := &result.Chunk
	chunk.StartLine, chunk.EndLine, chunk.Text, chunk.Hash = 1, 1, text, entry.Hash
	chunk.EmbeddingInput.Text = text
	chunk.EmbeddingInput.Parts = []part{{Type: "text", Text: text}, {Type: "inline-data", MimeType: entry.MimeType, Data: &encoded}}
	return result, nil
}
