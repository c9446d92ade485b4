package jsscan

import "strings"

type kind uint8

const (
	end   kind = iota
	word       // a name, keyword or number
	text       // a string, or a template with no substitution; its text is without the quotes
	punct      // one character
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
}

func isWordByte(c byte) bool {
	return c|0x20 >= 'a' && c|0x20 <= 'z' || c >= '0' && c <= '9' || c == '_' || c == '$' || c >= 0x80
}

func (l *lexer) next() token {
	l.skipBlank()
	t := l.read()
	l.prev, l.last = l.last, t
	return t
}

// peek returns the next token and leaves it unread.
func (l *lexer) peek() token {
	ahead := *l
	ahead.templates = ahead.templates[:len(ahead.templates):len(ahead.templates)]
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
		case rest[0] != '/' && rest[0] != 0xef:
			return
		case strings.HasPrefix(rest, "\ufeff"):
			l.pos += len("\ufeff")
		case strings.HasPrefix(rest, "//"):
			l.skipPast("\n")
		case strings.HasPrefix(rest, "/*"):
			l.skipPast("*/")
		default:
			return
		}
	}
}

// skipPast skips a comment that ends with closer.
func (l *lexer) skipPast(closer string) {
	_, after, _ := strings.Cut(l.src[l.pos+2:], closer)
	l.pos = len(l.src) - len(after)
}

func (l *lexer) read() token {
	start := l.pos
	if start == len(l.src) {
		return token{at: start}
	}
	c := l.src[start]
	l.pos++
	switch {
	case isWordByte(c):
		for l.pos < len(l.src) && isWordByte(l.src[l.pos]) {
			l.pos++
		}
		return token{word, l.src[start:l.pos], start}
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
		return l.last.text != ")" && l.last.text != "]" && l.last.text != "<"
	case word:
		return l.last.text == "return" || l.last.text == "case" || l.last.text == "typeof"
	}
	return l.last.kind == end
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
