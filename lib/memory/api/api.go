// Package api holds the memory worker's requests, for the worker and for the hosts that check them.
package api

import (
	"bytes"

	"github.com/goccy/go-json/jsontext"

	"ockit/lib/jscompat"
)

// Request is what --files reads. Operation says which of the other fields count.
type Request struct {
	Operation  Loose[string]     `json:"operation"`
	ExtraPaths []ExtraPath       `json:"extraPaths"` // list
	Multimodal Multimodal        `json:"multimodal"` // list, inspect
	FilePath   Loose[string]     `json:"filePath"`   // inspect, readForIndexing
	Params     Loose[ReadParams] `json:"params"`     // read
	Entry      *Entry            `json:"entry"`      // multimodal
	Method     Loose[string]     `json:"method"`     // maintenance
	Args       []jsontext.Value  `json:"args"`       // maintenance
}

// WatchRequest is the line that --watch-files reads.
type WatchRequest struct {
	Settings struct {
		ExtraPaths []ExtraPath `json:"extraPaths"`
		Multimodal Multimodal  `json:"multimodal"`
		Sync       struct {
			WatchDebounceMs float64 `json:"watchDebounceMs"`
		} `json:"sync"`
	} `json:"settings"`
	// These declare that the caller understands the line "available", and events that name a file.
	Available bool `json:"available,omitzero"`
	Paths     bool `json:"paths,omitzero"`
}

// Loose is a field whose wrong type OpenClaw does not refuse when it reads the request.
type Loose[T any] struct {
	Value T
	Given bool // present and not null
	OK    bool // given, and a T
}

// UnmarshalJSON never fails.
func (l *Loose[T]) UnmarshalJSON(data []byte) error {
	*l = Loose[T]{Given: !bytes.Equal(data, []byte("null"))}
	l.OK = l.Given && jscompat.Parse(data, &l.Value) == nil
	return nil
}

// Arg returns a maintenance call's argument by position.
func Arg[T any](r *Request, i int) (arg Loose[T]) {
	if i < len(r.Args) {
		_ = arg.UnmarshalJSON(r.Args[i])
	}
	return arg
}

// ExtraPath is a file or folder of notes outside the usual places. On the wire it may be the bare path.
type ExtraPath struct {
	Path    string `json:"path"`
	Pattern string `json:"pattern"` // a glob that files in the folder must match
}

// UnmarshalJSON reads either form.
func (p *ExtraPath) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return jscompat.Parse(data, &p.Path)
	}
	type object ExtraPath
	return jscompat.Parse(data, (*object)(p))
}

// Multimodal says which media files count as notes.
type Multimodal struct {
	Enabled      bool     `json:"enabled"`
	Modalities   []string `json:"modalities"`
	MaxFileBytes *float64 `json:"maxFileBytes"` // nil is no limit
}

// ReadParams selects lines of a note.
type ReadParams struct {
	RelPath      Loose[string]  `json:"relPath"`
	From         Loose[float64] `json:"from"`
	Lines        Loose[float64] `json:"lines"`
	DefaultLines Loose[float64] `json:"defaultLines"`
	MaxChars     Loose[float64] `json:"maxChars"`
	ExtraPaths   []ExtraPath    `json:"extraPaths"`
}

// Entry describes a note: the result of inspect, and the subject of multimodal.
type Entry struct {
	Path        string  `json:"path"`
	AbsPath     string  `json:"absPath"`
	MtimeMs     float64 `json:"mtimeMs"`
	Size        int64   `json:"size"`
	Hash        string  `json:"hash"`
	DataHash    string  `json:"dataHash,omitzero"`
	Kind        string  `json:"kind"` // "markdown" or "multimodal"
	ContentText string  `json:"contentText,omitzero"`
	Modality    string  `json:"modality,omitzero"`
	MimeType    string  `json:"mimeType,omitzero"`
}

// Commit is the argument of the maintenance method commitContent.
type Commit struct {
	FilePath             Loose[string]  `json:"filePath"`
	Content              jsontext.Value `json:"content"` // a string replaces, and null deletes
	TempPrefix           string         `json:"tempPrefix"`
	ExpectedHash         string         `json:"expectedHash"`
	ExpectedContent      *string        `json:"expectedContent"`
	AllowInPlaceFallback bool           `json:"allowInPlaceFallback"`
	ConflictMessage      string         `json:"conflictMessage"`
}
