package quickjs

import (
	"encoding/binary"
	"errors"
	"unicode/utf16"
	"unicode/utf8"
	"unsafe"

	lib "modernc.org/libquickjs"
)

// Text crosses in bulk with every tool call, and the engine's own conversions go a character at a time.

// maxString is the engine's limit on a string's length.
const maxString = 1<<30 - 1

// String returns UTF-8 text as a value. A byte that is not valid becomes U+FFFD.
func (vm *VM) String(text string) (Value, error) {
	length, widest := 0, rune(0)
	for rest := text; rest != ""; {
		n := asciiRun(unsafe.Slice(unsafe.StringData(rest), len(rest)))
		r, size := utf8.DecodeRuneInString(rest[n:])
		if length, rest = length+n, rest[n+size:]; size > 0 {
			length, widest = length+utf16.RuneLen(r), max(widest, r)
		}
	}
	if length > maxString {
		return Undefined, errors.New("the string is too long")
	}
	s := vm.newString(length, widest > 0xff)
	if s == 0 {
		return Undefined, vm.thrown()
	}
	narrow, wide := s.units()
	if wide != nil {
		wide = wide[:0]
		for _, r := range text {
			wide = utf16.AppendRune(wide, r)
		}
	}
	for len(narrow) > 0 {
		n := copy(narrow, text[:asciiRun(unsafe.Slice(unsafe.StringData(text), len(text)))])
		r, size := utf8.DecodeRuneInString(text[n:])
		if narrow, text = narrow[n:], text[n+size:]; size > 0 {
			narrow[0], narrow = byte(r), narrow[1:]
		}
	}
	return immediate(lib.EJS_TAG_STRING, uint64(s)), nil
}

// Text converts v to a string, and returns that as UTF-8. A lone surrogate becomes U+FFFD.
func (vm *VM) Text(v Value) (string, error) {
	flat, err := vm.check(lib.XJS_ToString(vm.tls, vm.ctx, v.raw))
	if err != nil {
		return "", err
	}
	defer vm.Free(flat)
	narrow, wide := jsString(flat.pointer()).units()
	out := make([]byte, 0, len(narrow)+len(wide))
	for len(narrow) > 0 {
		n := asciiRun(narrow)
		if out, narrow = append(out, narrow[:n]...), narrow[n:]; len(narrow) > 0 {
			out, narrow = utf8.AppendRune(out, rune(narrow[0])), narrow[1:]
		}
	}
	for len(wide) > 0 {
		var r rune
		r, wide = nextRune(wide)
		out = utf8.AppendRune(out, r)
	}
	return unsafe.String(unsafe.SliceData(out), len(out)), nil
}

// nextRune takes a character, or a lone surrogate, from UTF-16.
func nextRune(units []uint16) (r rune, rest []uint16) {
	if r = rune(units[0]); r>>10 == 0xd800>>10 && len(units) > 1 && units[1]>>10 == 0xdc00>>10 {
		return utf16.DecodeRune(r, rune(units[1])), units[2:]
	}
	return r, units[1:]
}

// asciiRun returns how many bytes at the start of b are ASCII.
func asciiRun(b []byte) (n int) {
	for n+8 <= len(b) && binary.LittleEndian.Uint64(b[n:])&0x8080808080808080 == 0 {
		n += 8
	}
	for n < len(b) && b[n] < utf8.RuneSelf {
		n++
	}
	return n
}
