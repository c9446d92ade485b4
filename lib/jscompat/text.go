// Package jscompat holds the JavaScript rules that show on OpenClaw's wire:
// how bytes become text, and how text is measured, trimmed, sorted and written as JSON.
package jscompat

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	encoding "golang.org/x/text/encoding/unicode"
)

// Decode turns bytes into text as Node does: one U+FFFD for each maximal invalid sequence. A BOM stays.
func Decode(data []byte) string { return string(mend(data)) }

func mend(data []byte) []byte {
	if !utf8.Valid(data) {
		data, _ = encoding.UTF8.NewDecoder().Bytes(data) // it replaces, and never fails
	}
	return data
}

// HashText returns the hex SHA-256 of what Decode makes of r, in constant memory.
func HashText(r io.Reader) (string, error) {
	hash, chunks := sha256.New(), bufio.NewScanner(r)
	chunks.Split(wholeRunes)
	for chunks.Scan() {
		hash.Write(mend(chunks.Bytes()))
	}
	return hex.EncodeToString(hash.Sum(nil)), chunks.Err()
}

// wholeRunes splits off all of data but a last character that may be unfinished.
func wholeRunes(data []byte, atEOF bool) (int, []byte, error) {
	end := len(data)
	for i := end - 1; !atEOF && i >= max(0, len(data)-utf8.UTFMax); i-- {
		if utf8.RuneStart(data[i]) {
			end = i
			break
		}
	}
	if end == 0 {
		return 0, nil, nil
	}
	return end, data[:end], nil
}

// Hash returns the hex SHA-256 of data, the form of every digest on the wire.
func Hash(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// IsSpace reports whether JavaScript's \s matches r.
func IsSpace(r rune) bool {
	return r == '\ufeff' || r != '\u0085' && unicode.IsSpace(r)
}

// Trim is String.prototype.trim.
func Trim(s string) string { return strings.TrimFunc(s, IsSpace) }

// Len returns the length of s in UTF-16 code units.
func Len(s string) int {
	n := 0
	for _, r := range s {
		n += utf16.RuneLen(r)
	}
	return n
}

// Truncate returns the longest prefix of s that fits in n code units without splitting a surrogate pair.
func Truncate(s string, n int) string {
	for i, r := range s {
		if n -= utf16.RuneLen(r); n < 0 {
			return s[:i]
		}
	}
	return s
}

// Compare orders strings by UTF-16 code unit, as Array.prototype.sort does.
func Compare(a, b string) int {
	for i := range min(len(a), len(b)) {
		if a[i] != b[i] {
			return cmp.Compare(unitRank(a[i]), unitRank(b[i]))
		}
	}
	return cmp.Compare(len(a), len(b))
}

// unitRank mends the one place where UTF-8 and UTF-16 disagree on order:
// U+E000 to U+FFFF, which start with 0xEE or 0xEF, sort after the surrogate pairs.
func unitRank(b byte) int {
	if b == 0xEE || b == 0xEF {
		return int(b) + 0x100
	}
	return int(b)
}
