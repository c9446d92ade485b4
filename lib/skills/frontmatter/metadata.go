package frontmatter

import (
	"fmt"
	"slices"
	"strings"

	"ockit/lib/jscompat"
	"ockit/lib/json5"
	"ockit/lib/skills/catalog"
	"ockit/lib/skills/finding"
)

// manifestKeys are the keys of metadata that OpenClaw reads, the current name first.
var manifestKeys = []string{"openclaw", "clawdbot"}

// maxNotes keeps a file with thousands of unknown keys quick to load.
const maxNotes = 30

// readMetadata finds the manifest in the value of metadata. OpenClaw parses the flattened text as JSON5,
// and loses the manifest if that fails. YAML's reading of the value then stands in.
func (r *fieldReader) readMetadata(value any, p pair) *finding.Finding {
	const fix = "write metadata as indented YAML, or as plain JSON alone on one line"
	text := r.Fields[keyMetadata]
	tree, isMap := value.(*jscompat.Object)
	lost := false
	if !isMap || p.keepsLine() && (p.json == nil || p.wraps()) {
		parsed, err := parseJSON5(text)
		switch {
		case err == nil:
			tree = parsed
		case isMap:
			lost = true
		case strings.Contains(text, "requires"):
			return finding.Frontmatter.At(p.first, "metadata is neither a map nor JSON; its requirements would be lost").Fixed(fix)
		default:
			r.note(finding.Ignored.At(p.first, "metadata is not a map").Fixed(fix))
		}
	}
	if r.garbled && (lost || !p.keepsLine()) {
		_, typed, _ := strings.Cut(strings.Join(p.lines, "\n"), ":")
		if parsed, err := parseJSON5(typed); err == nil {
			tree, lost = parsed, true
		}
	}
	if r.Metadata = (section{r.Document, tree, p.block, keyMetadata}).manifest(); lost && r.Metadata != nil {
		r.note(finding.Misread.At(p.first, "OpenClaw loses this metadata and its requirements, because it mixes YAML and JSON").Fixed(fix))
	}
	return nil
}

func parseJSON5(text string) (*jscompat.Object, error) {
	object := new(jscompat.Object)
	return object, json5.Unmarshal([]byte(text), object)
}

// section is one map within metadata. It notes each value that has no effect.
type section struct {
	doc    *Document
	object *jscompat.Object
	source block
	path   string
}

func (s section) child(name string, object *jscompat.Object) section {
	return section{s.doc, object, s.source, s.path + "." + name}
}

// ignore notes that a key has no effect.
func (s section) ignore(key, why, fix string) {
	s.note(key, fmt.Sprintf("%s.%s is ignored: %s", s.path, key, why), fix)
}

// note places a message at the first line that mentions word.
func (s section) note(word, message, fix string) {
	if len(s.doc.Notes) >= maxNotes {
		return
	}
	line := max(0, slices.IndexFunc(s.source.lines, func(line string) bool {
		return slices.Contains(strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(` "':,[]{}`, r) }), word)
	}))
	s.doc.note(finding.Ignored.At(s.source.first+line, "%s", message).Fixed("%s", fix))
}

// allow notes every key but the known ones.
func (s section) allow(known ...string) {
	for _, key := range s.object.Keys() {
		if !slices.Contains(known, key) {
			s.ignore(key, "OpenClaw has no such key", "use one of "+strings.Join(known, ", "))
		}
	}
}

// member returns the value of key, or nil unless it is a T, which kind names.
func member[T any](s section, key, kind string) *T {
	value, _ := s.object.Lookup(key)
	if typed, ok := value.(T); ok {
		return &typed
	}
	if value != nil {
		s.ignore(key, "it is not "+kind, "make it "+kind)
	}
	return nil
}

func (s section) optionalText(key string) *string { return member[string](s, key, "text") }

func (s section) text(key string) string {
	if text := s.optionalText(key); text != nil {
		return *text
	}
	return ""
}

// list reads a list, or text with commas.
func (s section) list(key string) (items []string) {
	if text := jscompat.Member[string](s.object, key); text != "" {
		items = strings.Split(text, ",")
	} else if values := member[[]any](s, key, "a list"); values != nil {
		for _, value := range *values {
			items = append(items, toString(value))
		}
	}
	for i, item := range items {
		items[i] = jscompat.Trim(item)
	}
	return slices.DeleteFunc(items, func(item string) bool { return item == "" })
}

// section returns the map at key. As in JavaScript, a list passes for a map that has no keys.
func (s section) section(key string) (_ section, found bool) {
	if object := member[*jscompat.Object](s, key, "a map"); object != nil {
		return s.child(key, *object), true
	}
	return s.child(key, nil), jscompat.Member[[]any](s.object, key) != nil
}

func (s section) manifest() *catalog.Metadata {
	for _, key := range []string{"requires", "install"} {
		if _, stray := s.object.Lookup(key); stray {
			s.ignore(key, "OpenClaw reads only metadata.openclaw", "move it there")
		}
	}
	for _, key := range manifestKeys {
		if m, found := s.section(key); found {
			return m.metadata()
		}
	}
	return nil
}

func (s section) metadata() *catalog.Metadata {
	s.allow("always", "emoji", "homepage", "skillKey", "primaryEnv", "os", "requires", "install")
	meta := &catalog.Metadata{
		Always:     member[bool](s, "always", "true or false"),
		Emoji:      s.optionalText("emoji"),
		Homepage:   s.optionalText("homepage"),
		SkillKey:   s.text("skillKey"),
		PrimaryEnv: s.optionalText("primaryEnv"),
		OS:         s.platforms(),
		Install:    s.recipes(),
	}
	if need, found := s.section("requires"); found {
		need.allow("bins", "anyBins", "env", "config")
		meta.Requires = &catalog.Requires{
			Bins: need.list("bins"), AnyBins: need.list("anyBins"), Env: need.list("env"), Config: need.list("config"),
		}
	}
	return meta
}

// nodePlatforms are the values of Node's process.platform.
var nodePlatforms = []string{"darwin", "linux", "win32", "aix", "android", "freebsd", "netbsd", "openbsd", "sunos"}

func (s section) platforms() []string {
	names := s.list("os")
	for _, name := range names {
		if !slices.Contains(nodePlatforms, name) {
			s.note(name, fmt.Sprintf("%s.os names %s, which matches no machine", s.path, name), "use darwin, linux or win32")
		}
	}
	return names
}
