package json5

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// string copies a string that quote opens and closes.
func (r *reader) string(quote rune) error {
	start := r.pos
	r.pos++
	r.out = append(r.out, '"')
	for {
		run := r.takeWhile(func(c rune) bool { return c != quote && !needsEscape(c) })
		if !utf8.ValidString(run) {
			r.pos = start
			return r.errorf("the string is not UTF-8; save the file as UTF-8")
		}
		r.out = append(r.out, run...)
		switch c := r.peek(); c {
		case eof, '\n', '\r':
			r.pos = start
			return r.errorf("the string is not closed on its line")
		case quote:
			r.pos++
			r.out = append(r.out, '"')
			return nil
		case '\\':
			r.pos++
			if err := r.escape(); err != nil {
				return err
			}
		default:
			r.pos++
			r.put(c)
		}
	}
}

func needsEscape(c rune) bool { return c < ' ' || c == '"' || c == '\\' }

// put adds one character of a string.
func (r *reader) put(c rune) {
	if needsEscape(c) {
		r.putUnit(c)
	} else {
		r.out = utf8.AppendRune(r.out, c)
	}
}

// putUnit adds a UTF-16 code unit as an escape, which leaves pairing surrogates to the JSON decoder.
func (r *reader) putUnit(c rune) { r.out = fmt.Appendf(r.out, `\u%04x`, c) }

// escape copies what follows a backslash.
func (r *reader) escape() error {
	if r.take("\r\n") {
		return nil
	}
	switch c := r.next(); {
	case c == eof || isLineEnd(c):
	case strings.ContainsRune(`bfnrt"\`, c):
		r.out = append(r.out, '\\', byte(c))
	case c == 'v':
		r.putUnit('\v')
	case c == 'x':
		return r.hexEscape(c, 2)
	case c == 'u':
		return r.hexEscape(c, 4)
	case c == '0' && !isDigit(r.peek()):
		r.putUnit(0)
	case isDigit(c):
		r.pos--
		return r.errorf(`a digit cannot follow a backslash; write \\ for a backslash`)
	default:
		r.put(c)
	}
	return nil
}

func (r *reader) hexEscape(kind rune, digits int) error {
	unit := r.hex(digits)
	if unit < 0 {
		return r.errorf(`\%c needs %d hex digits; write \\ for a backslash`, kind, digits)
	}
	r.putUnit(unit)
	return nil
}

// hex reads a number of n hex digits, or returns -1.
func (r *reader) hex(n int) rune {
	if len(r.rest()) < n {
		return -1
	}
	value, err := strconv.ParseUint(r.rest()[:n], 16, 16)
	if err != nil {
		return -1
	}
	r.pos += n
	return rune(value)
}

func isDigit(c rune) bool { return '0' <= c && c <= '9' }

func isHex(c rune) bool { return isDigit(c) || 'a' <= c && c <= 'f' || 'A' <= c && c <= 'F' }

func (r *reader) number() error {
	if r.take("-") {
		r.out = append(r.out, '-')
	} else {
		r.take("+")
	}
	switch {
	case strings.HasPrefix(r.rest(), "Infinity") || strings.HasPrefix(r.rest(), "NaN"):
		return r.errorf("a number must be finite")
	case r.take("0x") || r.take("0X"):
		return r.hexNumber()
	}
	return r.decimal()
}

func (r *reader) hexNumber() error {
	digits := r.takeWhile(isHex)
	if digits == "" {
		return r.expected("a hex digit")
	}
	value, err := strconv.ParseFloat("0x"+digits+"p0", 64)
	if err != nil {
		return r.errorf("a number must be finite")
	}
	r.out = strconv.AppendFloat(r.out, value, 'f', -1, 64)
	return nil
}

func (r *reader) decimal() error {
	start := r.pos
	whole, fraction := r.takeWhile(isDigit), ""
	if r.take(".") {
		fraction = r.takeWhile(isDigit)
	}
	switch {
	case whole == "" && fraction == "":
		r.pos = start
		return r.expected("a value")
	case len(whole) > 1 && whole[0] == '0':
		r.pos = start
		return r.errorf("a number cannot start with 0")
	}
	r.out = append(r.out, cmp.Or(whole, "0")...)
	if fraction != "" {
		r.out = append(append(r.out, '.'), fraction...)
	}
	return r.exponent()
}

func (r *reader) exponent() error {
	start := r.pos
	if !r.take("e") && !r.take("E") {
		return nil
	}
	_ = r.take("+") || r.take("-")
	if r.takeWhile(isDigit) == "" {
		return r.expected("the digits of an exponent")
	}
	r.out = append(r.out, r.text[start:r.pos]...)
	return nil
}
