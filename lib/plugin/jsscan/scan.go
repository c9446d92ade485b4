// Package jsscan lists what a JavaScript or TypeScript file imports and exports, without parsing it.
package jsscan

import "strings"

// Form is the way in which a module is imported.
type Form uint8

// The forms.
const (
	Static  Form = iota // an import or export statement
	Dynamic             // import("...")
	Require             // require("...")
	Entry               // {specifier: "./..."}, as a channel entry names its parts
)

// Import is one use of another module. Statements and names marked "type" are left out.
type Import struct {
	Specifier  string
	Form       Form
	Line       int
	Names      []Name // of a Static import, without the default one
	All        bool   // it is "export * from"
	Attributes bool   // it has a "with" clause
}

// Name is one item between the braces of an import or export: Name, or Name as Alias.
type Name struct {
	Name, Alias string
	Line        int
}

// Member is a use of a property of something that is named like a plugin's api.
type Member struct {
	Name   string
	Line   int
	Called bool // at once, with no "?."
}

// File is what a scan finds.
type File struct {
	Imports    []Import
	Exports    []Name // only those in braces
	ExportsAll bool   // it has "export * from"
	Module     bool   // it has an import or export statement
	API        []Member
}

type scanner struct {
	lexer
	File
	counted, lines int // how far the lines are counted, and how many ended there
}

// Scan reads src. Text that is not valid gives whatever can be made out.
func Scan(src string) File {
	s := scanner{lexer: lexer{src: src}}
	for t := s.next(); t.kind != end; t = s.next() {
		if t.kind != word {
			continue
		}
		switch {
		case strings.HasSuffix(t.text, "api") || strings.HasSuffix(t.text, "Api"):
			s.member()
		case s.prev.is("."):
		case t.text == "import":
			s.importWord(t)
		case t.text == "export":
			s.exportWord(t)
		case t.text == "require" && s.accept("("):
			s.call(Require)
		case t.text == "specifier" && s.accept(":") && s.peek().kind == text:
			if spec := s.next(); strings.HasPrefix(spec.text, "./") {
				s.Imports = append(s.Imports, Import{Specifier: spec.text, Form: Entry, Line: s.line(spec)})
			}
		}
	}
	return s.File
}

// line returns the line of t. Calls must come in the order of the text.
func (s *scanner) line(t token) int {
	s.lines += strings.Count(s.src[s.counted:t.at], "\n")
	s.counted = t.at
	return s.lines + 1
}

func (s *scanner) member() {
	if s.accept(".") && s.peek().kind == word {
		name := s.next()
		s.API = append(s.API, Member{name.text, s.line(name), s.peek().is("(")})
	}
}

// call reads the argument of import() or require(), if it is a plain string.
func (s *scanner) call(form Form) {
	if s.peek().kind != text {
		return
	}
	if spec := s.next(); s.accept(")") || s.accept(",") {
		s.Imports = append(s.Imports, Import{Specifier: spec.text, Form: form, Line: s.line(spec)})
	}
}

func (s *scanner) importWord(t token) {
	switch next := s.peek(); {
	case next.is("("):
		s.next()
		s.call(Dynamic)
	case s.depth > 0:
	case next.kind == text:
		s.source(Import{Line: s.line(t)})
	case next.kind == word || next.is("{") || next.is("*"):
		imp := Import{Line: s.line(t)}
		typeOnly := s.accept("type") && !s.peek().is("from") && !s.peek().is(",")
		if imp.Names = s.clause(); s.accept("from") && !typeOnly {
			s.source(imp)
		}
	}
}

func (s *scanner) exportWord(t token) {
	if s.depth > 0 {
		return
	}
	s.Module = true
	all := s.peek().is("*")
	if !all && !s.peek().is("{") {
		return
	}
	imp := Import{Line: s.line(t)}
	if all {
		imp.All = s.accept("*") && s.peek().is("from")
		s.clause()
	} else if s.accept("{") {
		imp.Names = s.names()
	}
	s.Exports, s.ExportsAll = append(s.Exports, imp.Names...), s.ExportsAll || all
	if s.accept("from") {
		s.source(imp)
	}
}

// clause reads what lies between "import" and "from".
func (s *scanner) clause() []Name {
	for t := s.peek(); !s.atSource() && (t.kind == word || t.is(",") || t.is("*") || s.last.is("as")); t = s.peek() {
		s.next()
	}
	if s.accept("{") {
		return s.names()
	}
	return nil
}

// atSource reports whether "from" and a specifier come next. A binding may be named "from" too.
func (s *scanner) atSource() bool {
	ahead := s.fork()
	return ahead.next().is("from") && ahead.next().kind == text
}

// names reads a list up to its closing brace.
func (s *scanner) names() (names []Name) {
	var item []token
	for {
		t := s.next()
		if t.kind == word || t.kind == text {
			item = append(item, t)
			continue
		}
		if len(item)%2 == 1 { // "type" before a name makes the count even
			names = append(names, Name{item[0].text, item[len(item)-1].text, s.line(item[0])})
		}
		if item = item[:0]; !t.is(",") {
			return names
		}
	}
}

// source completes a static import with its specifier.
func (s *scanner) source(imp Import) {
	if spec := s.next(); spec.kind == text {
		imp.Specifier, imp.Attributes = spec.text, s.peek().is("with")
		s.Imports, s.Module = append(s.Imports, imp), true
	}
}
