package quickjs

import (
	"errors"
	"math"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
	"unsafe"

	lib "modernc.org/libquickjs"
)

// maxPlainDepth is where plain data ends. A cycle gets there too.
const maxPlainDepth = 64

// speedUpStringify gives JSON.stringify a path for plain data that is several times faster than the
// engine's, which makes an array of keys for each object and a string for each index.
func (vm *VM) speedUpStringify() error {
	json, err := vm.Get(vm.Global(), "JSON")
	if err != nil {
		return err
	}
	general, err := vm.Get(json, "stringify")
	if err != nil {
		return err
	}
	var spare []byte
	fast, err := vm.Function(3, func(args []Value) (Value, error) {
		e := encoder{vm: vm, out: spare}
		if args[1].raw.Ftag != lib.EJS_TAG_UNDEFINED || args[2].raw.Ftag != lib.EJS_TAG_UNDEFINED || !e.value(args[0], 0) {
			return vm.Call(general, args...)
		}
		if cap(e.out) <= warmBytes {
			spare = e.out[:0]
		}
		return vm.String(unsafe.String(unsafe.SliceData(e.out), len(e.out)))
	})
	if err != nil {
		return err
	}
	name, err := vm.String("stringify")
	lib.XJS_DefinePropertyValue(vm.tls, vm.ctx, fast.raw, lib.EJS_ATOM_name, name.raw, lib.MJS_PROP_CONFIGURABLE)
	return errors.Join(err, vm.Set(json, "stringify", fast))
}

// An encoder writes plain data as JSON. Its methods report false at anything that could run code or
// has rules of its own: a getter, a toJSON, a proxy, a hole, an integer key. They have had no effects then.
type encoder struct {
	vm    *VM
	out   []byte
	clean [2]object // the last prototypes of an object and of an array that were found to lack toJSON
}

func (e *encoder) value(v Value, depth int) bool {
	switch bits := v.raw.Fu.Fuint641; v.raw.Ftag {
	case lib.EJS_TAG_NULL:
		e.out = append(e.out, "null"...)
	case lib.EJS_TAG_BOOL:
		e.out = strconv.AppendBool(e.out, int32(bits) != 0)
	case lib.EJS_TAG_INT:
		e.out = strconv.AppendInt(e.out, int64(int32(bits)), 10)
	case lib.EJS_TAG_FLOAT64:
		e.out = appendNumber(e.out, math.Float64frombits(bits))
	case lib.EJS_TAG_STRING:
		e.out = appendQuoted(e.out, jsString(v.pointer()))
	case lib.EJS_TAG_STRING_ROPE:
		flat, err := e.vm.check(lib.XJS_ToString(e.vm.tls, e.vm.ctx, v.raw))
		defer e.vm.Free(flat)
		return err == nil && flat.raw.Ftag == lib.EJS_TAG_STRING && e.value(flat, depth)
	case lib.EJS_TAG_OBJECT:
		return depth < maxPlainDepth && e.composite(object(v.pointer()), depth+1)
	default:
		return false
	}
	return len(e.out) <= e.vm.heap.limit
}

func (e *encoder) composite(o object, depth int) bool {
	switch {
	case !lacksToJSON(o):
		return false
	case o.class() == lib.EJS_CLASS_OBJECT:
		return e.inheritsNothing(o, &e.clean[0]) && e.object(o, depth)
	}
	return e.inheritsNothing(o, &e.clean[1]) && e.array(o, depth)
}

// lacksToJSON reports whether o is an ordinary object or array with no such property of its own.
func lacksToJSON(o object) bool {
	if o.class() != lib.EJS_CLASS_OBJECT && o.class() != lib.EJS_CLASS_ARRAY {
		return false
	}
	keys, _ := o.properties()
	for _, key := range keys {
		if key.Fatom == lib.EJS_ATOM_toJSON {
			return false
		}
	}
	return true
}

func (e *encoder) inheritsNothing(o object, known *object) bool {
	for p := o.prototype(); p != 0 && p != *known; p = p.prototype() {
		if !lacksToJSON(p) {
			return false
		}
	}
	*known = o.prototype()
	return true
}

func (e *encoder) array(o object, depth int) bool {
	values, dense := o.elements()
	e.out = append(e.out, '[')
	for i, v := range values {
		if i > 0 {
			e.out = append(e.out, ',')
		}
		if v.raw.Ftag == lib.EJS_TAG_UNDEFINED {
			e.out = append(e.out, "null"...)
		} else if !e.value(v, depth) {
			return false
		}
	}
	e.out = append(e.out, ']')
	return dense && len(e.out) <= e.vm.heap.limit
}

func (e *encoder) object(o object, depth int) bool {
	keys, values := o.properties()
	e.out = append(e.out, '{')
	empty := len(e.out)
	for i, key := range keys {
		if key.Fatom == 0 || flagsOf(key)&lib.MJS_PROP_ENUMERABLE == 0 {
			continue
		}
		name, named := e.vm.atomName(key.Fatom)
		if !named || flagsOf(key)&lib.MJS_PROP_TMASK != 0 || mayBeIndex(name) {
			return false
		}
		if name.isSymbol() || values[i].raw.Ftag == lib.EJS_TAG_UNDEFINED {
			continue
		}
		if len(e.out) > empty {
			e.out = append(e.out, ',')
		}
		if e.out = append(appendQuoted(e.out, name), ':'); !e.value(values[i], depth) {
			return false
		}
	}
	e.out = append(e.out, '}')
	return len(e.out) <= e.vm.heap.limit
}

// mayBeIndex reports whether a name might be an integer from 2^31 to 2^32, which sorts before other keys.
func mayBeIndex(name jsString) bool {
	narrow, wide := name.units()
	return len(narrow) == 10 && narrow[0]-'2' <= 2 && narrow[4]-'0' <= 9 || len(wide) == 10 && wide[0]-'2' <= 2
}

func appendQuoted(out []byte, s jsString) []byte {
	out = append(out, '"')
	narrow, wide := s.units()
	start := 0
	for i, b := range narrow {
		if b < ' ' || b == '"' || b == '\\' || b >= utf8.RuneSelf {
			out, start = appendRune(append(out, narrow[start:i]...), rune(b)), i+1
		}
	}
	out = append(out, narrow[start:]...)
	for len(wide) > 0 {
		var r rune
		r, wide = nextRune(wide)
		out = appendRune(out, r)
	}
	return append(out, '"')
}

func appendRune(out []byte, r rune) []byte {
	const hex, short = "0123456789abcdef", "btn?fr"
	switch {
	case r == '"' || r == '\\':
		return append(out, '\\', byte(r))
	case r >= '\b' && r <= '\r' && r != '\v':
		return append(out, '\\', short[r-'\b'])
	case r < ' ' || utf16.IsSurrogate(r):
		return append(out, '\\', 'u', hex[r>>12], hex[r>>8&15], hex[r>>4&15], hex[r&15])
	}
	return utf8.AppendRune(out, r)
}

// appendNumber follows Number::toString.
func appendNumber(out []byte, f float64) []byte {
	switch size := math.Abs(f); {
	case f == 0:
		return append(out, '0')
	case math.IsNaN(f) || math.IsInf(f, 0):
		return append(out, "null"...)
	case size >= 1e-6 && size < 1e21:
		return strconv.AppendFloat(out, f, 'f', -1, 64)
	}
	out = strconv.AppendFloat(out, f, 'e', -1, 64)
	if n := len(out); out[n-3] == '-' && out[n-2] == '0' { // e-07 is e-7
		return append(out[:n-2], out[n-1])
	}
	return out
}
