package embed

import (
	"context"
	"encoding/binary"
	"math"
)

// Source is where vectors come from: an Endpoint, or a plugin.
type Source interface {
	Info() Info
	// Query embeds a question.
	Query(ctx context.Context, question string) (Vector, error)
	// Documents embeds up to Info().Batch texts, in order. An empty vector leaves its text to the keywords.
	Documents(ctx context.Context, texts []string) ([]Vector, error)
}

// Info describes a Source.
type Info struct {
	Provider, Model string
	// Identity is the same for two sources whose vectors of notes can be compared.
	Identity string
	Batch    int
	// PerFile says that the texts of one call must be of one note.
	PerFile bool
}

// Info describes the endpoint.
func (e *Endpoint) Info() Info {
	return Info{Provider: e.Provider, Model: e.Model, Identity: e.Identity(), Batch: MaxBatch}
}

// Pack returns the Vector of some values.
func Pack(values []float32) Vector {
	vector := make(Vector, 0, 4*len(values))
	for _, x := range values {
		vector = binary.LittleEndian.AppendUint32(vector, math.Float32bits(x))
	}
	return vector
}

// Choice is the provider that memory.search names, and its settings. Its JSON is what a plugin's create takes.
type Choice struct {
	Provider string `json:"provider"`
	Model    string `json:"model"`
	Remote   struct {
		BaseURL string         `json:"baseUrl,omitzero"`
		APIKey  any            `json:"apiKey,omitzero"`
		Headers map[string]any `json:"headers,omitempty"`
	} `json:"remote,omitzero"`
	Local             Local  `json:"local,omitzero"`
	Dimensions        int    `json:"dimensions,omitzero"`
	QueryInputType    string `json:"queryInputType,omitzero"`
	DocumentInputType string `json:"documentInputType,omitzero"`
	// Jobs is remote.batch.enabled, which asks for the provider's batch interface.
	Jobs bool `json:"-"`
}

// Local is the key memory.search.local.
type Local struct {
	ModelPath     string `json:"modelPath,omitzero"`
	ModelCacheDir string `json:"modelCacheDir,omitzero"`
}
