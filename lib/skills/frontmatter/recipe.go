package frontmatter

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"ockit/lib/jscompat"
	"ockit/lib/skills/catalog"
)

// What a recipe may hand to a package manager. None of them lets a value pass for an option.
var (
	brewFormula = pattern(`[A-Za-z0-9][\w@+./-]*`)
	goModule    = pattern(`[A-Za-z0-9][\w.~+/-]*(@[A-Za-z0-9][\w.~+/-]*)?`)
	uvPackage   = pattern(`[A-Za-z0-9][\w.\[\]=<>!~+,-]*`)
	npmPackage  = pattern(`(@[a-z0-9][a-z0-9._~-]*/)?[a-z0-9][a-z0-9._~-]*` +
		`(@([A-Za-z0-9][\w.-]*|v?(0|[1-9]\d*)(\.(0|[1-9]\d*)){2}(-[A-Za-z0-9.-]+)?\+[A-Za-z0-9.-]+))?`)
	sha256Digest = pattern(`[a-f0-9]{64}`)
)

// pattern returns a function that trims a value, and gives "" unless the whole of it matches expr.
func pattern(expr string) func(string) string {
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("^(?:" + expr + ")$") })
	return func(value string) string {
		if value = jscompat.Trim(value); value == "" || !compiled().MatchString(value) {
			return ""
		}
		return value
	}
}

func (s section) recipes() (recipes []catalog.Recipe) {
	items := member[[]any](s, "install", "a list")
	if items == nil {
		return nil
	}
	for _, item := range *items {
		object, _ := item.(*jscompat.Object)
		install := s.child("install", object)
		if recipe, lacks := install.recipe(); lacks == "" {
			recipes = append(recipes, recipe)
		} else {
			install.ignore(cmp.Or(recipe.ID, recipe.Kind, "kind"), "the recipe has no valid "+lacks, "correct its "+lacks)
		}
	}
	return recipes
}

// recipe reads one recipe, and names the key without which it is useless.
func (s section) recipe() (r catalog.Recipe, lacks string) {
	kind := s.optionalText("kind")
	if kind == nil {
		kind = new(s.text("type"))
	}
	r = catalog.Recipe{
		Kind:            strings.ToLower(jscompat.Trim(*kind)),
		ID:              s.text("id"),
		Label:           s.text("label"),
		Bins:            s.list("bins"),
		OS:              s.platforms(),
		Formula:         cmp.Or(formula(s.text("formula")), formula(s.text("cask"))),
		Module:          goModule(s.text("module")),
		URL:             downloadURL(s.text("url")),
		Archive:         s.optionalText("archive"),
		Extract:         member[bool](s, "extract", "true or false"),
		StripComponents: member[float64](s, "stripComponents", "a number"),
		TargetDir:       s.optionalText("targetDir"),
	}
	var value string
	switch r.Kind {
	case "brew":
		value, lacks = r.Formula, "formula"
	case "go":
		value, lacks = r.Module, "module"
	case "node":
		r.Package = npmPackage(s.text("package"))
		value, lacks = r.Package, "package"
	case "uv":
		r.Package = uvPackage(s.text("package"))
		value, lacks = r.Package, "package"
	case "download":
		value, lacks = r.URL, "url"
		if _, pinned := s.object.Lookup("sha256"); pinned && r.URL != "" {
			r.SHA256 = sha256Digest(strings.ToLower(s.text("sha256")))
			value, lacks = r.SHA256, "sha256"
		}
	default:
		lacks = "kind (brew, node, go, uv or download)"
	}
	if value != "" {
		return r, ""
	}
	return r, lacks
}

func formula(name string) string {
	if strings.Contains(name, "..") {
		return ""
	}
	return brewFormula(name)
}

// downloadURL returns an http(s) address as a browser would spell it, or "" for anything else.
func downloadURL(address string) string {
	if address = jscompat.Trim(address); address == "" || strings.ContainsFunc(address, jscompat.IsSpace) {
		return ""
	}
	origin, path, tail := cutURL(address)
	u, err := url.Parse(origin)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return ""
	}
	if _, err := strconv.ParseUint(cmp.Or(u.Port(), "0"), 10, 16); err != nil {
		return ""
	}
	defaultPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	u.Host = strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(u.Host), defaultPort), ":")
	// The path goes in unescaped and comes out so, because net/url has other ideas of what to escape.
	path = (&url.URL{Path: "/"}).ResolveReference(&url.URL{Path: strings.ReplaceAll(path, `\`, "/")}).Path
	query, fragment, hasFragment := strings.Cut(tail, "#")
	if address = u.String() + escape(path, "\"<>^`{}") + escape(query, `"<>'`); hasFragment {
		address += "#" + escape(fragment, "\"<>`")
	}
	return address
}

// cutURL splits an address before its path, and again before its query or fragment.
func cutURL(address string) (origin, path, tail string) {
	if i := strings.IndexAny(address, "?#"); i >= 0 {
		address, tail = address[:i], address[i:]
	}
	scheme, rest, _ := strings.Cut(address, ":")
	host, path, _ := strings.Cut(strings.TrimLeft(rest, "/"), "/")
	return scheme + "://" + host, "/" + path, tail
}

// escape percent-encodes the given characters, and every byte that is not printable ASCII.
func escape(text, special string) string {
	var out []byte
	for _, b := range []byte(text) {
		if b <= ' ' || b > '~' || strings.IndexByte(special, b) >= 0 {
			out = fmt.Appendf(out, "%%%02X", b)
		} else {
			out = append(out, b)
		}
	}
	return string(out)
}
