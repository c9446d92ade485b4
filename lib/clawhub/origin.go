package clawhub

import (
	"errors"
	"fmt"
	"path/filepath"

	"ockit/lib/interrupt"
	"ockit/lib/jscompat"
)

const originName = "origin.json"

// Origin is what a skill's origin file says. Its lock entry says the same.
type Origin struct {
	Registry string `json:"registry"`
	Ref
	InstalledVersion string  `json:"installedVersion"`
	InstalledAt      float64 `json:"installedAt"` // Unix milliseconds
	Content
}

// Content identifies what was installed.
type Content struct {
	SourceURL string   `json:"sourceUrl,omitzero"`
	Artifact  Artifact `json:"artifact,omitzero"`
	Files
}

// Artifact is the download that a skill was unpacked from.
type Artifact struct {
	Kind      string `json:"kind"` // "archive" or "clawpack"
	SHA256    string `json:"sha256"`
	Integrity string `json:"integrity"`
}

// Document returns the content of o's origin file.
func (o Origin) Document() (doc *jscompat.Object, err error) {
	data, err := jscompat.Stringify(struct {
		Version int `json:"version"`
		Origin
	}{1, o})
	if err != nil {
		return nil, err
	}
	err = jscompat.Parse(data, &doc)
	return doc, err
}

// LockEntry returns the lock entry that agrees with an origin file. verification may be nil.
func LockEntry(origin, verification *jscompat.Object) *jscompat.Object {
	entry := new(jscompat.Object)
	take := func(key, from string) {
		if value, _ := origin.Lookup(from); value != nil && value != "" {
			entry.Set(key, value)
		}
	}
	take("version", "installedVersion")
	for _, key := range []string{
		"registry", "installedAt", "ownerHandle", "requestedReference", "trustState",
		"sourceUrl", "artifact", "skillFile", "fileTreeSha256",
	} {
		take(key, key)
	}
	if verification != nil {
		entry.Set("verification", verification)
	}
	return entry
}

// WriteOrigin writes the origin file of the skill in dir.
func (w Workspace) WriteOrigin(dir string, origin *jscompat.Object) error {
	return w.WriteMeta(filepath.Join(dir, MetaDir), originName, origin)
}

// RecordInstall tracks the skill in skillDir: it writes origin as it is, and a lock entry to match.
func (w Workspace) RecordInstall(skillDir string, origin, verification *jscompat.Object) error {
	slug := jscompat.Member[string](origin, "slug")
	if dir, err := w.InstallDir(slug); err != nil || dir != skillDir {
		return fmt.Errorf("%s is not the install folder of skill %q", skillDir, slug)
	}
	_, release := interrupt.Hold()
	defer release()
	if err := w.WriteOrigin(skillDir, origin); err != nil {
		return err
	}
	return w.Track(slug, LockEntry(origin, verification))
}

// readOrigin reads the origin file of the skill in dir. The path is "" if there is none.
func (w Workspace) readOrigin(dir string) (origin Origin, path string, err error) {
	doc, path, err := w.readMeta(dir, originName)
	if path != "" && err == nil {
		origin, err = parseOrigin(doc)
	}
	if err != nil {
		return Origin{}, path, fmt.Errorf("malformed ClawHub origin file %s: %w", path, err)
	}
	return origin, path, nil
}

func parseOrigin(doc *jscompat.Object) (Origin, error) {
	o := recorded(doc, jscompat.Member[string](doc, "slug"), "installedVersion")
	_, dated := jscompat.Member[any](doc, "installedAt").(float64)
	if jscompat.Member[float64](doc, "version") != 1 || !dated || blank(o.Registry, o.Slug, o.InstalledVersion) {
		return o, errors.New("expected version 1 with registry, slug, installedVersion and installedAt")
	}
	if o.OwnerHandle != "" {
		var ok bool
		if o.OwnerHandle, ok = ownerHandle(o.OwnerHandle); !ok {
			return o, fmt.Errorf("invalid ownerHandle %q", o.OwnerHandle)
		}
	}
	if _, stated := doc.Lookup("trustState"); stated || o.RequestedReference != "" {
		ref, err := ParseRef(o.RequestedReference)
		if err != nil || ref.RequestedReference == "" || ref.Slug != o.Slug || o.TrustState != NotScanned {
			return o, errors.New("requestedReference, slug and trustState do not agree")
		}
	}
	return o, nil
}

// recorded reads the fields that an origin file and a lock entry share. As in OpenClaw, an optional field
// of the wrong shape counts as absent.
func recorded(doc *jscompat.Object, slug, versionKey string) Origin {
	text := jscompat.Member[string]
	trimmed := func(key string) string { return jscompat.Trim(text(doc, key)) }
	o := Origin{
		Registry:         storedRegistry(text(doc, "registry")),
		Ref:              Ref{Slug: slug, OwnerHandle: trimmed("ownerHandle"), RequestedReference: trimmed("requestedReference")},
		InstalledVersion: text(doc, versionKey),
		InstalledAt:      jscompat.Member[float64](doc, "installedAt"),
	}
	if trimmed("trustState") == NotScanned {
		o.TrustState = NotScanned
	}
	o.SourceURL, o.FileTreeSHA256 = trimmed("sourceUrl"), trimmed("fileTreeSha256")
	part := jscompat.Member[*jscompat.Object](doc, "artifact")
	artifact := Artifact{text(part, "kind"), text(part, "sha256"), text(part, "integrity")}
	if (artifact.Kind == "archive" || artifact.Kind == "clawpack") && !blank(artifact.SHA256, artifact.Integrity) {
		o.Artifact = artifact
	}
	part = jscompat.Member[*jscompat.Object](doc, "skillFile")
	if file := (SkillFile{text(part, "path"), text(part, "sha256")}); !blank(file.Path, file.SHA256) {
		o.SkillFile = file
	}
	return o
}

// blank reports whether any of the texts is.
func blank(texts ...string) bool {
	for _, text := range texts {
		if jscompat.Trim(text) == "" {
			return true
		}
	}
	return false
}
