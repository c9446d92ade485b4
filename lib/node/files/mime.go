package files

import (
	"bytes"
	"cmp"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
)

const unknownType = "application/octet-stream"

// typesByExtension holds the types that OpenClaw knows. Package mime would answer differently on each machine.
var typesByExtension = sync.OnceValue(func() map[string]string {
	const office = "application/vnd.openxmlformats-officedocument."
	types := map[string]string{}
	for mimeType, extensions := range map[string]string{
		"text/plain": "txt log cfg conf env ini", "text/markdown": "md", "text/html": "html htm", "text/css": "css",
		"text/csv": "csv", "text/tab-separated-values": "tsv", "text/xml": "xml", "text/javascript": "js",
		"application/json": "json", "application/yaml": "yaml yml", "application/pdf": "pdf",
		"application/zip": "zip", "application/gzip": "gz", "application/x-tar": "tar",
		"application/x-7z-compressed": "7z", "application/vnd.rar": "rar",
		"application/msword": "doc", office + "wordprocessingml.document": "docx",
		"application/vnd.ms-excel": "xls", office + "spreadsheetml.sheet": "xlsx",
		"application/vnd.ms-powerpoint": "ppt", office + "presentationml.presentation": "pptx",
		"image/png": "png", "image/jpeg": "jpg jpeg", "image/gif": "gif", "image/webp": "webp", "image/bmp": "bmp",
		"image/avif": "avif", "image/heic": "heic", "image/heif": "heif", "image/svg+xml": "svg",
		"audio/mpeg": "mp3 m2a", "audio/wav": "wav", "audio/ogg": "ogg oga", "audio/opus": "opus", "audio/flac": "flac",
		"audio/aac": "aac", "audio/x-m4a": "m4a", "audio/mp4": "m4b", "audio/aiff": "aiff aif aifc", "audio/amr": "amr",
		"audio/x-caf": "caf", "video/mp4": "mp4", "video/x-m4v": "m4v", "video/webm": "webm", "video/quicktime": "mov",
		"video/x-matroska": "mkv", "video/x-msvideo": "avi", "video/x-flv": "flv", "video/x-ms-wmv": "wmv",
	} {
		for extension := range strings.FieldsSeq(extensions) {
			types["."+extension] = mimeType
		}
	}
	return types
})

// mimeOfName returns "" for an unknown extension.
func mimeOfName(name string) string { return typesByExtension()[strings.ToLower(filepath.Ext(name))] }

// mimeOfContent trusts the name, except that an image is what its bytes say: the Gateway shows it to
// a model under that type. The NUL tells a bitmap from a text that starts with "BM".
func mimeOfContent(name string, content []byte) string {
	sniffed, _, _ := strings.Cut(http.DetectContentType(content), ";")
	if !strings.HasPrefix(sniffed, "image/") {
		return cmp.Or(mimeOfName(name), sniffed)
	}
	if bytes.IndexByte(content, 0) < 0 {
		return cmp.Or(mimeOfName(name), "text/plain")
	}
	return sniffed
}
