package quickjs

import (
	"errors"
	"math"
	"unsafe"

	"modernc.org/libc"
	lib "modernc.org/libquickjs"
)

// A Value is a reference to a JavaScript value. One that a method returns is the caller's: it holds
// its memory until Free, or until the VM is restored or closed. Arguments are only borrowed.
type Value struct{ raw lib.TJSValue }

// Undefined is JavaScript's undefined.
var Undefined = immediate(lib.EJS_TAG_UNDEFINED, 0)

func immediate(tag int64, bits uint64) Value {
	return Value{lib.TJSValue{Fu: lib.TJSValueUnion{Fuint641: bits}, Ftag: tag}}
}

// Bool returns b as a value.
func Bool(b bool) Value { return immediate(lib.EJS_TAG_BOOL, libc.BoolUint64(b)) }

// Number returns f as a value.
func Number(f float64) Value { return immediate(lib.EJS_TAG_FLOAT64, math.Float64bits(f)) }

// IsString reports whether v is a primitive string.
func (v Value) IsString() bool {
	return v.raw.Ftag == lib.EJS_TAG_STRING || v.raw.Ftag == lib.EJS_TAG_STRING_ROPE
}

// IsNull reports whether v is null.
func (v Value) IsNull() bool { return v.raw.Ftag == lib.EJS_TAG_NULL }

// An Exception is a thrown value. [VM.Describe] reads it.
type Exception struct{ Value Value }

func (*Exception) Error() string { return "uncaught JavaScript exception" }

// thrown takes the pending exception.
func (vm *VM) thrown() error {
	v := Value{lib.XJS_GetException(vm.tls, vm.ctx)}
	if vm.expired {
		return ErrDeadline
	}
	return &Exception{v}
}

// check turns the engine's mark for an exception into an error.
func (vm *VM) check(raw lib.TJSValue) (Value, error) {
	if raw.Ftag == lib.EJS_TAG_EXCEPTION {
		return Undefined, vm.thrown()
	}
	return Value{raw}, nil
}

// Free releases v.
func (vm *VM) Free(v Value) { lib.XFreeValue(vm.tls, vm.ctx, v.raw) }

// cString copies s to where the engine can read it, with a NUL after it.
func (vm *VM) cString(s string) (p uintptr, free func()) {
	p, err := libc.CString(s)
	if err != nil {
		panic(err) // the process is out of memory, which Go itself does not survive either
	}
	return p, func() { libc.Xfree(vm.tls, p) }
}

// ArrayBuffer returns a copy of data as a value.
func (vm *VM) ArrayBuffer(data string) (Value, error) {
	p, free := vm.cString(data)
	defer free()
	return vm.check(lib.XJS_NewArrayBufferCopy(vm.tls, vm.ctx, p, lib.Tsize_t(len(data))))
}

// Bytes returns the contents of the ArrayBuffer v. They are good until the VM is next used.
func (vm *VM) Bytes(v Value) ([]byte, error) {
	size, free := scratch[lib.Tsize_t](vm, 1)
	defer free()
	p := lib.XJS_GetArrayBuffer(vm.tls, vm.ctx, size, v.raw)
	if p == 0 {
		return nil, vm.thrown()
	}
	return unsafe.Slice(at[byte](p), *at[lib.Tsize_t](size)), nil
}

// ParseJSON is JSON.parse.
func (vm *VM) ParseJSON(text string) (Value, error) {
	p, free := vm.cString(text + "\x00JSON") // the text, then the name that errors give it
	defer free()
	return vm.check(lib.XJS_ParseJSON(vm.tls, vm.ctx, p, lib.Tsize_t(len(text)), p+uintptr(len(text))+1))
}

// Global returns the global object. It needs no Free.
func (vm *VM) Global() Value { return Value{at[lib.TJSContext](vm.ctx).Fglobal_obj} }

// Get returns a property of obj.
func (vm *VM) Get(obj Value, name string) (Value, error) {
	p, free := vm.cString(name)
	defer free()
	return vm.check(lib.XJS_GetPropertyStr(vm.tls, vm.ctx, obj.raw, p))
}

// Set assigns a property of obj, and frees v.
func (vm *VM) Set(obj Value, name string, v Value) error {
	p, free := vm.cString(name)
	defer free()
	if lib.XJS_SetPropertyStr(vm.tls, vm.ctx, obj.raw, p, v.raw) < 0 {
		return vm.thrown()
	}
	return nil
}

// Compile parses a script, which stack traces will call file.
func (vm *VM) Compile(source, file string) (Value, error) {
	text, freeText := vm.cString(source)
	defer freeText()
	name, freeName := vm.cString(file)
	defer freeName()
	return vm.check(lib.XJS_Eval(vm.tls, vm.ctx, text, lib.Tsize_t(len(source)), name, lib.MJS_EVAL_FLAG_COMPILE_ONLY))
}

// Run runs a script from Compile, frees it, and returns its last value.
func (vm *VM) Run(script Value) (Value, error) {
	return vm.check(lib.XJS_EvalFunction(vm.tls, vm.ctx, script.raw))
}

// Call calls fn with no this.
func (vm *VM) Call(fn Value, args ...Value) (Value, error) {
	argv, free := scratch[Value](vm, len(args))
	defer free()
	copy(unsafe.Slice(at[Value](argv), len(args)), args)
	return vm.check(lib.XJS_Call(vm.tls, vm.ctx, fn.raw, Undefined.raw, int32(len(args)), argv))
}

// A Func is a function that JavaScript can call. An error is thrown: an [Exception] as its value, and
// any other as an Error.
type Func func(args []Value) (Value, error)

type function struct {
	call  Func
	arity int
}

// Function returns fn as a value. It gets exactly arity arguments.
func (vm *VM) Function(arity int, fn Func) (Value, error) {
	vm.funcs = append(vm.funcs, function{fn, arity})
	return vm.check(lib.XJS_NewCFunctionData(vm.tls, vm.ctx, vm.dispatch, int32(arity), int32(len(vm.funcs)-1), 0, 0))
}

func (vm *VM) callFunc(_ *libc.TLS, _ uintptr, _ lib.TJSValue, _ int32, argv uintptr, index int32, _ uintptr) lib.TJSValue {
	fn := vm.funcs[index]
	result, err := fn.call(unsafe.Slice(at[Value](argv), fn.arity))
	if err == nil {
		return result.raw
	}
	if e, ok := errors.AsType[*Exception](err); ok {
		return lib.XJS_Throw(vm.tls, vm.ctx, e.Value.raw)
	}
	return lib.XJS_Throw(vm.tls, vm.ctx, vm.newError(err.Error()).raw)
}

// newError returns an Error, or the exception that making it raised.
func (vm *VM) newError(message string) Value {
	obj, err := vm.check(lib.XJS_NewError(vm.tls, vm.ctx))
	if err == nil {
		var text Value
		if text, err = vm.String(message); err == nil {
			err = vm.Set(obj, "message", text)
		}
	}
	if e, ok := errors.AsType[*Exception](err); ok {
		return e.Value
	}
	return obj
}

// Pending reports whether v is a promise that has not settled.
func (vm *VM) Pending(v Value) bool {
	return lib.XJS_PromiseState(vm.tls, vm.ctx, v.raw) == lib.EJS_PROMISE_PENDING
}

// Settled returns the value of a fulfilled promise, or the reason of a rejected one as an [Exception].
// For anything else it returns undefined.
func (vm *VM) Settled(promise Value) (Value, error) {
	v := Value{lib.XJS_PromiseResult(vm.tls, vm.ctx, promise.raw)}
	if lib.XJS_PromiseState(vm.tls, vm.ctx, promise.raw) == lib.EJS_PROMISE_REJECTED {
		return Undefined, &Exception{v}
	}
	return v, nil
}

// Thrown describes a thrown value. One that is no Error has only a Message.
type Thrown struct{ Name, Message, Stack string }

// Describe reads a thrown value, which may run its getters. What cannot be read stays empty.
func (vm *VM) Describe(v Value) Thrown {
	if lib.XJS_IsError(vm.tls, vm.ctx, v.raw) == 0 {
		text, _ := vm.Text(v)
		return Thrown{Message: text}
	}
	field := func(name string) (text string) {
		if p, err := vm.Get(v, name); err == nil && p.raw.Ftag != lib.EJS_TAG_UNDEFINED {
			text, _ = vm.Text(p)
			vm.Free(p)
		}
		return text
	}
	return Thrown{field("name"), field("message"), field("stack")}
}
