package memory

import (
	"path/filepath"
	"slices"
	"strings"

	"ockit/lib/memory/api"
)

// sniffLength is how much of a file OpenClaw looks at to tell its type.
const sniffLength = 512

// other is any type that is neither image nor audio.
const other = "application/octet-stream"

type mimeRule struct{ match, mime string }

var extensions = []mimeRule{
	{".jpg", "image/jpeg"}, {".jpeg", "image/jpeg"}, {".png", "image/png"}, {".webp", "image/webp"},
	{".gif", "image/gif"}, {".heic", "image/heic"}, {".heif", "image/heif"},
	{".mp3", "audio/mpeg"}, {".m2a", "audio/mpeg"}, {".wav", "audio/wav"}, {".ogg", "audio/ogg"},
	{".opus", "audio/opus"}, {".m4a", "audio/x-m4a"}, {".aac", "audio/aac"}, {".flac", "audio/flac"},
}

// mediaOf returns the type that the name of an enabled media file promises, or "" for any other file.
func mediaOf(path string, settings api.Multimodal) string {
	if settings.Enabled {
		ext := strings.ToLower(filepath.Ext(path))
		for _, rule := range extensions {
			if rule.match == ext && slices.Contains(settings.Modalities, modality(rule.mime)) {
				return rule.mime
			}
		}
	}
	return ""
}

func modality(mime string) string {
	kind, _, _ := strings.Cut(mime, "/")
	return kind
}

const oggPage = "OggS????????????????????????"

// signatures gives the types that OpenClaw gives, since they enter an entry's hash. A ? stands for any byte,
// and the first match wins.
var signatures = []mimeRule{
	{"\xff\xd8\xff\xf7", "image/jls"}, {"\xff\xd8\xff", "image/jpeg"}, {"\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR", "image/png"},
	{"GIF", "image/gif"}, {"RIFF????WEBP", "image/webp"}, {"BM", "image/bmp"}, {"8BPS", "image/vnd.adobe.photoshop"},
	{"II*\x00", "image/tiff"}, {"MM\x00*", "image/tiff"}, {"icns", "image/icns"},
	{"\xff\x0a", "image/jxl"}, {"\x00\x00\x00\x0cJXL \r\n\x87\n", "image/jxl"},
	{"????ftypavif", "image/avif"}, {"????ftypavis", "image/avif"},
	{"????ftypmif1", "image/heif"}, {"????ftypmsf1", "image/heif-sequence"},
	{"????ftypheic", "image/heic"}, {"????ftypheix", "image/heic"},
	{"????ftyphevc", "image/heic-sequence"}, {"????ftyphevx", "image/heic-sequence"},
	{"????ftypM4A", "audio/x-m4a"}, {"????ftypM4B", "audio/mp4"}, {"????ftypF4A", "audio/mp4"}, {"????ftypF4B", "audio/mp4"},
	{"????ftypqt", other}, {"????ftypM4V", other}, {"????ftyp3g", other}, {"????ftyp", "video/mp4"},
	{"\x00\x00\x01\x00", "image/x-icon"}, {"\x00\x00\x02\x00", "image/x-icon"},
	{"RIFF????WAVE", "audio/wav"}, {"fLaC", "audio/flac"}, {"FORM", "audio/aiff"}, {"MThd", "audio/midi"},
	{"#!AMR", "audio/amr"}, {"caff", "audio/x-caf"}, {"wvpk", "audio/wavpack"}, {"MAC ", "audio/ape"},
	{"\x0b\x77", "audio/vnd.dolby.dd-raw"},
	{oggPage + "OpusHead", "audio/ogg"}, {oggPage + "\x01vorbis", "audio/ogg"},
	{oggPage + "\x7fFLAC", "audio/ogg"}, {oggPage + "Speex  ", "audio/ogg"}, {oggPage + "????????", other},
	{"%PDF", other}, {"%!", other}, {"<?xml ", other}, {"{\\rtf", other}, {"SQLi", other},
	{"PK\x03\x04", other}, {"PK\x05\x06", other}, {"\x1f\x8b\x08", other}, {"BZh", other}, {"\xfd7zXZ\x00", other},
	{"\x28\xb5\x2f\xfd", other}, {"7z\xbc\xaf\x27\x1c", other}, {"Rar!\x1a\x07", other},
	{"MZ", other}, {"\x7fELF", other}, {"\x00asm", other}, {"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", other},
	{"RIFF????AVI", other}, {"\x1a\x45\xdf\xa3", other}, {"FLV\x01", other},
	{"WEBVTT", other}, {"BEGIN:VCALENDAR", other}, {"BEGIN:VCARD", other},
	{"\x00\x01\x00\x00\x00", other}, {"OTTO\x00", other}, {"wOFF", other}, {"wOF2", other},
}

// sniff returns the type of a file that starts with head. Content that says nothing leaves the named type.
func sniff(head []byte, named string) string {
	text := strings.TrimPrefix(string(head), "\ufeff")
	if len(text) >= 10 && strings.HasPrefix(text, "ID3") { // a tag, whose length has seven bits a byte
		end := 10 + int(text[6])<<21 + int(text[7])<<14 + int(text[8])<<7 + int(text[9])
		if end > len(text) {
			return "audio/mpeg"
		}
		return sniff([]byte(text[end:]), named)
	}
	for _, rule := range signatures {
		if hasSignature(text, rule.match) {
			if rule.mime == "video/mp4" && named == "audio/x-m4a" {
				return named // the container does not say which it is
			}
			return rule.mime
		}
	}
	if len(text) >= 2 && text[0] == 0xff && text[1]&0xe0 == 0xe0 && text[1] != 0xfe { // an MPEG frame
		if text[1]&0x16 == 0x10 {
			return "audio/aac"
		} else if text[1]&0x06 != 0 {
			return "audio/mpeg"
		}
	}
	return named
}

func hasSignature(text, signature string) bool {
	if len(text) < len(signature) {
		return false
	}
	for i := range len(signature) {
		if signature[i] != '?' && signature[i] != text[i] {
			return false
		}
	}
	return true
}
