// Package quickjs binds the QuickJS engine, with a memory limit, a deadline and in-memory snapshots.
//
// The engine is C translated to Go, and no safer than C: run code that is not ours only in a process
// that package sandbox confines. A VM has no module loader, and no access to anything but the
// functions that it is given. It is not safe for concurrent use.
package quickjs

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
	"modernc.org/libc"
	lib "modernc.org/libquickjs"
)

// MaxMemory is the highest memory limit. The heap is addressed with 32 bits.
const MaxMemory = 1536 << 20

// ErrDeadline is returned for code that is stopped by the deadline.
var ErrDeadline = errors.New("the deadline has passed")

// A VM is one runtime with one global object.
type VM struct {
	tls      *libc.TLS
	heap     *heap
	rt, ctx  uintptr
	deadline time.Time
	expired  bool
	funcs    []function
	onReject func(promise, reason Value, handled bool)
	dispatch uintptr // the callback behind every Func
	// callbacks keeps alive the closures that the engine knows only by address.
	callbacks []any
}

// New returns a VM whose heap may hold memoryLimit bytes.
func New(memoryLimit int) (*VM, error) {
	if memoryLimit <= 0 || memoryLimit > MaxMemory {
		return nil, fmt.Errorf("memory limit %d is not between 1 and %d", memoryLimit, MaxMemory)
	}
	h, err := newHeap(memoryLimit)
	if err != nil {
		return nil, err
	}
	vm := &VM{tls: libc.NewTLS(), heap: h}
	vm.Overdraw() // the engine does not survive a failure to start
	vm.rt = vm.newRuntime()
	vm.ctx = lib.XJS_NewContext(vm.tls, vm.rt)
	vm.dispatch = vm.callback(vm.callFunc)
	lib.XJS_SetInterruptHandler(vm.tls, vm.rt, vm.callback(vm.interrupt), 0)
	lib.XJS_SetHostPromiseRejectionTracker(vm.tls, vm.rt, vm.callback(vm.trackRejection), 0)
	// Until then a search for cycles would mostly find live data. Afterwards the engine paces itself.
	lib.XJS_SetGCThreshold(vm.tls, vm.rt, lib.Tsize_t(memoryLimit/4))
	if err := vm.speedUpStringify(); err != nil {
		return nil, errors.Join(err, vm.Close())
	}
	h.limit = memoryLimit
	return vm, nil
}

// newRuntime starts the engine on our heap.
func (vm *VM) newRuntime() uintptr {
	h := vm.heap
	// The engine reads the heap's size from its own state, to decide when to collect cycles.
	counted := func(state, p uintptr) uintptr {
		at[lib.TJSMallocState](state).Fmalloc_size = lib.Tsize_t(h.used)
		return p
	}
	table, free := scratch[lib.TJSMallocFunctions](vm, 1)
	defer free()
	*at[lib.TJSMallocFunctions](table) = lib.TJSMallocFunctions{
		Fjs_malloc: vm.callback(func(_ *libc.TLS, state uintptr, n uint64) uintptr {
			return counted(state, h.alloc(n))
		}),
		Fjs_free: vm.callback(func(_ *libc.TLS, state, p uintptr) {
			h.free(p)
			counted(state, 0)
		}),
		Fjs_realloc: vm.callback(func(_ *libc.TLS, state, p uintptr, n uint64) uintptr {
			return counted(state, h.realloc(p, n))
		}),
		Fjs_malloc_usable_size: vm.callback(func(_ *libc.TLS, p uintptr) uint64 { return uint64(h.usable(p)) }),
	}
	return lib.XJS_NewRuntime2(vm.tls, table, 0)
}

// Close frees the VM, with all its values.
func (vm *VM) Close() error {
	vm.tls.Close()
	return unix.Munmap(vm.heap.mem)
}

// SetDeadline stops all code at t, with an error that it cannot catch. The zero time is no deadline.
// A long call of a single built-in cannot be stopped: only killing the process ends that.
func (vm *VM) SetDeadline(t time.Time) { vm.deadline, vm.expired = t, false }

// Expired reports whether the deadline has passed.
func (vm *VM) Expired() bool {
	vm.expired = vm.expired || !vm.deadline.IsZero() && time.Until(vm.deadline) <= 0
	return vm.expired
}

func (vm *VM) interrupt(*libc.TLS, uintptr, uintptr) int32 {
	if !vm.Expired() {
		return 0
	}
	// Inside an async function an interrupt only rejects its promise, so the caller must be asked next.
	at[lib.TJSContext](vm.ctx).Finterrupt_counter = 0
	return 1
}

// OutOfMemory reports whether an allocation has been refused. Code can catch the error for that, and
// the error is null if there was no room for it.
func (vm *VM) OutOfMemory() bool { return vm.heap.refused }

// Overdraw raises the memory limit by a few megabytes until the next Restore, so that the host can
// look at a VM that is full. Call it once.
func (vm *VM) Overdraw() { vm.heap.limit += slackBytes }

// HeapBytes returns the size of all that the VM holds, garbage in cycles included.
func (vm *VM) HeapBytes() int { return vm.heap.used }

// Compact collects garbage and gives free memory back to the system.
func (vm *VM) Compact() {
	lib.XJS_RunGC(vm.tls, vm.rt)
	vm.heap.trim()
}

// OnRejection has fn called when a promise is rejected with no handler, and again if it later gets one.
// The values are only lent.
func (vm *VM) OnRejection(fn func(promise, reason Value, handled bool)) { vm.onReject = fn }

func (vm *VM) trackRejection(_ *libc.TLS, _ uintptr, promise, reason lib.TJSValue, handled int32, _ uintptr) {
	if vm.onReject != nil {
		vm.onReject(Value{promise}, Value{reason}, handled != 0)
	}
}

// RunJobs runs promise reactions until none is left, or one throws.
func (vm *VM) RunJobs() error {
	for jobs := 1; ; jobs++ {
		switch status := lib.XJS_ExecutePendingJob(vm.tls, vm.rt, 0); {
		case status == 0:
			return nil
		case status < 0:
			return vm.thrown()
		case vm.expired || jobs%256 == 0 && vm.Expired(): // the clock is slow beside a job
			return ErrDeadline
		}
	}
}

// An Image is the state of a VM at one moment. It is good only for that VM.
type Image struct {
	mem    []byte
	layout layout
	limit  int
	funcs  []function
}

// Snapshot records the VM, which must not be running.
func (vm *VM) Snapshot() *Image {
	h := vm.heap
	return &Image{slices.Clone(h.mem[:h.top]), h.layout, h.limit, slices.Clip(vm.funcs)}
}

// Restore takes the VM back to img, many times faster than a new one starts. The values that were
// held then are good again, and all later ones are gone, freed or not.
func (vm *VM) Restore(img *Image) {
	h := vm.heap
	copy(h.mem, img.mem)
	h.layout, h.limit, h.refused = img.layout, img.limit, false
	h.wipeAbove(h.top)
	vm.funcs = img.funcs
	vm.SetDeadline(time.Time{})
	at[lib.TJSContext](vm.ctx).Frandom_state = rand.Uint64() | 1
}

// callback returns fn as the engine takes a C function: the pointer that a Go func value is.
func (vm *VM) callback(fn any) uintptr {
	vm.callbacks = append(vm.callbacks, fn)
	return (*[2]uintptr)(unsafe.Pointer(&fn))[1]
}

// at returns the T at an address outside Go's heap.
func at[T any](p uintptr) *T { return (*T)(unsafe.Add(nil, p)) }

// scratch returns room for n values of T, where the engine can reach them. Rooms are freed in reverse order.
func scratch[T any](vm *VM, n int) (p uintptr, free func()) {
	var zero T
	size := max(n, 1) * int(unsafe.Sizeof(zero))
	return vm.tls.Alloc(size), func() { vm.tls.Free(size) }
}
