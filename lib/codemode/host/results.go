package host

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/google/uuid"

	"ockit/lib/codemode"
	"ockit/lib/jsonrpc"
)

const (
	maxResults = 64
	// A reference shows at most this much of its value, and of its shape.
	previewBytes = 256
	// The search for arrays in a value goes this deep, and looks at this many keys of an object.
	shapeDepth, shapeKeys = 3, 16
)

var (
	errStoreFull = invalidInput("Code Mode results capacity exceeded; delete saved references or save a smaller value.")
	errNoResult  = invalidInput("Code Mode result is unavailable or expired; fetch fresh data if needed.")
)

// A store holds the values that cells have saved for later cells. It never evicts one.
// It is safe for concurrent use.
type store struct {
	mu     sync.Mutex
	room   int // in bytes
	values map[string]jsonrpc.Raw
}

// A reference names a saved value, and says enough of it for a model to write the next cell.
type reference struct {
	ID               string `json:"id"`
	Bytes            int    `json:"bytes"`
	Count            int    `json:"count"` // of an array's items or an object's keys
	Shape            string `json:"shape"`
	Preview          string `json:"preview"`
	PreviewTruncated bool   `json:"previewTruncated"`
}

func (s *store) save(value jsonrpc.Raw) (reference, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.values) >= maxResults || len(value) > s.room {
		return reference{}, errStoreFull
	}
	if s.values == nil {
		s.values = map[string]jsonrpc.Raw{}
	}
	id := "result_" + uuid.NewString()
	s.values[id] = value
	s.room -= len(value)
	shape := strings.Join(arraysIn(value, "$", 0), "; ")
	if shape == "" {
		shape = shapeOf(value)
	}
	return reference{
		ID: id, Bytes: len(value), Count: count(value), Shape: codemode.Prefix(shape, previewBytes),
		Preview:          codemode.Prefix(string(value[:min(len(value), previewBytes+1)]), previewBytes),
		PreviewTruncated: len(value) > previewBytes,
	}, nil
}

func (s *store) load(id string) (jsonrpc.Raw, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.values[id] == nil {
		return nil, errNoResult
	}
	return s.values[id], nil
}

func (s *store) delete(id string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.values[id] == nil {
		return errNoResult
	}
	s.room += len(s.values[id])
	delete(s.values, id)
	return nil
}

func count(value jsonrpc.Raw) (n int) {
	if kind := value.Kind(); kind != '[' && kind != '{' {
		return 1
	}
	for range jsonrpc.Elements(value) {
		n++
	}
	for range jsonrpc.Members(value) {
		n++
	}
	return n
}

// arraysIn describes each array in or at value by its path, its length, and its first, middle and last item.
func arraysIn(value jsonrpc.Raw, path string, depth int) (found []string) {
	if value.Kind() == '[' {
		items := slices.Collect(jsonrpc.Elements(value))
		var shapes []string
		for i, item := range items {
			if (i == 0 || i == len(items)/2 || i == len(items)-1) && !slices.Contains(shapes, shapeOf(item)) {
				shapes = append(shapes, shapeOf(item))
			}
		}
		sampled := fmt.Sprintf("%d/%d", min(len(items), 3), len(items))
		if len(shapes) > 1 {
			sampled += " heterogeneous"
		}
		return []string{fmt.Sprintf("%s: %d items, sampled %s: %s", path, len(items), sampled, strings.Join(shapes, " | "))}
	}
	keys := 0
	for key, member := range jsonrpc.Members(value) {
		if keys++; keys > shapeKeys || depth == shapeDepth {
			break
		}
		found = append(found, arraysIn(member, path+"."+key, depth+1)...)
	}
	return found
}

// shapeOf returns a value's kind, or for an object that of its first fields.
func shapeOf(value jsonrpc.Raw) string {
	if value.Kind() != '{' {
		return kindOf(value)
	}
	var fields []string
	for key, member := range jsonrpc.Members(value) {
		if fields = append(fields, string(jsonrpc.Quote(key))+":"+kindOf(member)); len(fields) == shapeKeys {
			break
		}
	}
	return "{" + strings.Join(fields, ",") + "}"
}

func kindOf(value jsonrpc.Raw) string {
	switch value.Kind() {
	case '{':
		return "object"
	case '[':
		return "array"
	case '"':
		return "string"
	case 't', 'f':
		return "boolean"
	case 'n':
		return "null"
	}
	return "number"
}
