package quickjs

import (
	"unsafe"

	lib "modernc.org/libquickjs"
)

// Views of the engine's own structures. Their bit fields have no names in the translation,
// so TestStringifyAgrees is what tells whether they still hold after an upgrade.

// An object is a JSObject.
type object uintptr

func (v Value) pointer() uintptr { return uintptr(v.raw.Fu.Fuint641) }

func (o object) fields() *lib.TJSObject { return at[lib.TJSObject](uintptr(o)) }

func (o object) class() int { return int(o.fields().Fclass_id) }

// prototype returns 0 for null.
func (o object) prototype() object { return object(at[lib.TJSShape](o.fields().Fshape).Fproto) }

// properties returns the keys and the values, in the order of their making. A deleted key has the atom 0.
func (o object) properties() ([]lib.TJSShapeProperty, []Value) {
	shape := at[lib.TJSShape](o.fields().Fshape)
	keys := o.fields().Fshape + unsafe.Sizeof(*shape) + 4*uintptr(shape.Fprop_hash_mask+1) // after the hash table
	return unsafe.Slice(at[lib.TJSShapeProperty](keys), shape.Fprop_count), unsafe.Slice(at[Value](o.fields().Fprop), shape.Fprop_count)
}

func flagsOf(key lib.TJSShapeProperty) uint32 { return key.F__ccgo0 >> 26 }

// elements returns those of an array that has no holes and no accessors.
func (o object) elements() (values []Value, dense bool) {
	const fastArray = 0x10
	if o.fields().F__ccgo16&fastArray == 0 {
		return nil, false
	}
	array := (*struct {
		_      uintptr
		values uintptr
		count  uint32
	})(unsafe.Pointer(&o.fields().Fu))
	length := at[Value](o.fields().Fprop).raw // an array's first property, which may exceed the count
	if length.Ftag != lib.EJS_TAG_INT || uint32(length.Fu.Fuint641) != array.count {
		return nil, false
	}
	return unsafe.Slice(at[Value](array.values), array.count), true
}

// A jsString is a JSString: a text, or the name of an atom.
type jsString uintptr

// units returns the text as Latin-1, or else as UTF-16.
func (s jsString) units() ([]byte, []uint16) {
	head := at[lib.TJSString](uintptr(s)).F__ccgo0
	text, length := uintptr(s)+unsafe.Sizeof(lib.TJSString{}), head&^(1<<31)
	if head>>31 == 0 {
		return unsafe.Slice(at[byte](text), length), nil
	}
	return nil, unsafe.Slice(at[uint16](text), length)
}

// newString returns a string of that many units, for the caller to fill, or 0 after an exception.
func (vm *VM) newString(length int, wide bool) jsString {
	size, head := length+1, uint32(length) // Latin-1 ends in a NUL
	if wide {
		size, head = 2*length, head|1<<31
	}
	p := lib.Xjs_malloc(vm.tls, vm.ctx, lib.Tsize_t(unsafe.Sizeof(lib.TJSString{}))+lib.Tsize_t(size))
	if p != 0 {
		at[lib.TJSMallocBlockHeader](p - unsafe.Sizeof(lib.TJSMallocBlockHeader{})).Fref_count = 1
		*at[lib.TJSString](p) = lib.TJSString{F__ccgo0: head}
		*at[byte](p + unsafe.Sizeof(lib.TJSString{}) + uintptr(size) - 1) = 0
	}
	return jsString(p)
}

func (s jsString) isSymbol() bool {
	return at[lib.TJSString](uintptr(s)).F__ccgo4>>30 > lib.EJS_ATOM_TYPE_STRING
}

// atomName returns the name of a key, unless that is an integer below 2^31.
func (vm *VM) atomName(atom uint32) (name jsString, ok bool) {
	if atom>>31 != 0 {
		return 0, false
	}
	return *at[jsString](at[lib.TJSRuntime](vm.rt).Fatom_array + 8*uintptr(atom)), true
}

// StackKey returns a hash of the calls that are under way, for a Func to tell one call site from another
// at a small part of the cost of a stack trace.
func (vm *VM) StackKey() Value {
	const prime = 0x9e3779b97f4a7c15
	var key uint64
	for p := at[lib.TJSRuntime](vm.rt).Fcurrent_stack_frame; p != 0; p = at[lib.TJSStackFrame](p).Fprev_frame {
		frame := at[lib.TJSStackFrame](p)
		place := Value{frame.Fcur_func}.pointer()
		switch object(place).class() {
		case lib.EJS_CLASS_BYTECODE_FUNCTION, lib.EJS_CLASS_GENERATOR_FUNCTION,
			lib.EJS_CLASS_ASYNC_FUNCTION, lib.EJS_CLASS_ASYNC_GENERATOR_FUNCTION:
			place = frame.Fcur_pc // which a built-in's frame leaves unset
		}
		key = (key ^ key>>32 ^ uint64(place)) * prime
	}
	return Number(float64(key >> 11))
}
