package jsscan

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

type kind uint8

const (
	end   kind = iota
	word       // a name, keyword or number
	text       // a string, or a template with no substitution; its text is without the quotes
	punct      // one character, or "...", "++" or "--"
	other      // a regular expression, or a piece of a template
)

type token struct {
	kind kind
	text string
	at   int
}

func (t token) is(s string) bool { return t.text == s && t.kind != text }

// A lexer splits JavaScript or TypeScript into tokens, well enough to tell code from comments and
// strings. It never fails: a quote or slash with no partner on its line is taken for punctuation.
type lexer struct {
	src        string
	pos        int
	prev, last token // the two latest tokens
	depth      int   // of braces
	templates  []int // the depths at which a "}" goes back into a template
	// heads has a bit for each open parenthesis, the innermost lowest. It is set if a statement follows, as after "if".
	heads     uint64
	afterHead bool // the latest ")" has closed such a one
}

func isWordByte(c byte) bool {
	return c|0x20 >= 'a' && c|0x20 <= 'z' || c >= '0' && c <= '9' || c == '_' || c == '$'
}

// wideAt returns the size of the character at pos if that is not ASCII, and whether it is white space.
func (l *lexer) wideAt(pos int) (size int, blank bool) {
	if l.src[pos] < utf8.RuneSelf {
		return 0, false
	}
	r, size := utf8.DecodeRuneInString(l.src[pos:])
	return size, unicode.IsSpace(r) || r == '\ufeff'
}

func (l *lexer) next() token {
	l.skipBlank()
	t := l.read()
	l.prev, l.last = l.last, t
	return t
}

// fork returns a lexer that can read ahead of l.
func (l *lexer) fork() lexer {
	ahead := *l
	ahead.templates = slices.Clip(ahead.templates)
	return ahead
}

// peek returns the next token and leaves it unread.
func (l *lexer) peek() token {
	ahead := l.fork()
	return ahead.next()
}

// accept reads the next token if it is s.
func (l *lexer) accept(s string) bool {
	return l.peek().is(s) && l.next().is(s)
}

func (l *lexer) skipBlank() {
	for l.pos < len(l.src) {
		switch rest := l.src[l.pos:]; {
		case rest[0] <= ' ':
			l.pos++
		case strings.HasPrefix(rest, "//"), strings.HasPrefix(rest, "#!"):
			l.pos = len(l.src) - len(strings.TrimLeftFunc(rest, staysOnLine))
		case strings.HasPrefix(rest, "/*"):
			_, after, _ := strings.Cut(rest[len("/*"):], "*/")
			l.pos = len(l.src) - len(after)
		default:
			size, blank := l.wideAt(l.pos)
			if !blank {
				return
			}
			l.pos += size
		}
	}
}

func staysOnLine(r rune) bool { return r != '\n' && r != '\r' && r != '\u2028' && r != '\u2029' }

func (l *lexer) skipWord() {
	for l.pos < len(l.src) {
		if isWordByte(l.src[l.pos]) {
			l.pos++
		} else if size, blank := l.wideAt(l.pos); size > 0 && !blank {
			l.pos += size
		} else {
			return
		}
	}
}

func (l *lexer) read() token {
	start := l.pos
	if start == len(l.src) {
		return token{at: start}
	}
	if l.skipWord(); l.pos > start {
		return token{word, l.src[start:l.pos], start}
	}
	c := l.src[start]
	l.pos++
	switch {
	case c == '.' && strings.HasPrefix(l.src[start:], "..."):
		l.pos += 2
	case (c == '+' || c == '-') && l.pos < len(l.src) && l.src[l.pos] == c:
		l.pos++
	case c == '(':
		l.heads <<= 1
		if l.afterKeyword("if", "for", "while") {
			l.heads |= 1
		}
	case c == ')':
		l.afterHead = l.heads&1 == 1
		l.heads >>= 1
	case c == '"' || c == '\'':
		if l.closeOnLine(c) {
			return token{text, l.src[start+1 : l.pos-1], start}
		}
	case c == '/':
		if l.startsExpression() && l.closeOnLine(c) {
			return token{other, "", start}
		}
	case c == '`':
		return l.template(start)
	case c == '{':
		l.depth++
	case c == '}':
		l.depth--
		if n := len(l.templates) - 1; n >= 0 && l.templates[n] == l.depth {
			l.templates = l.templates[:n]
			return l.template(start)
		}
	}
	return token{punct, l.src[start:l.pos], start}
}

// closeOnLine moves past the end of a string or regular expression, if that is on this line.
func (l *lexer) closeOnLine(closer byte) bool {
	inClass := false
	for i := l.pos; i < len(l.src) && l.src[i] != '\n'; i++ {
		switch c := l.src[i]; {
		case c == '\\' && strings.HasPrefix(l.src[i+1:], "\r\n"):
			i += 2
		case c == '\\':
			i++
		case c == closer && !inClass:
			l.pos = i + 1
			return true
		case closer == '/' && (c == '[' || c == ']'):
			inClass = c == '['
		}
	}
	return false
}

// startsExpression guesses whether a slash opens a regular expression or divides.
func (l *lexer) startsExpression() bool {
	switch l.last.kind {
	case punct:
		if l.last.text == ")" {
			return l.afterHead
		}
		return !slices.Contains([]string{"]", "<", "++", "--", "."}, l.last.text) // "</" closes a JSX element
	case word:
		return l.afterKeyword("return", "case", "typeof", "void", "in", "of", "else", "do", "yield", "await", "throw", "default")
	}
	return l.last.kind == end
}

// afterKeyword reports whether the latest token is one of the words, and not a property of that name.
func (l *lexer) afterKeyword(words ...string) bool {
	return l.last.kind == word && !l.prev.is(".") && slices.Contains(words, l.last.text)
}

// template reads up to the end of a template, or into its next substitution.
func (l *lexer) template(start int) token {
	for ; l.pos < len(l.src); l.pos++ {
		switch c := l.src[l.pos]; {
		case c == '\\':
			l.pos++
		case c == '`':
			if l.pos++; l.src[start] == '`' {
				return token{text, l.src[start+1 : l.pos-1], start}
			}
			return token{other, "", start}
		case c == '$' && strings.HasPrefix(l.src[l.pos:], "${"):
			l.pos += 2
			l.templates = append(l.templates, l.depth)
			l.depth++
			return token{punct, "(", start} // an expression follows
		}
	}
	l.pos = len(l.src)
	return token{other, "", start}
}
