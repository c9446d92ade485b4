package quickjs

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
	"unsafe"
)

func newVM(t testing.TB, limit int) *VM {
	t.Helper()
	vm, err := New(limit)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { vm.Close() })
	return vm
}

// eval returns a script's value as text, or its error.
func eval(vm *VM, source string) (string, error) {
	v, err := vm.Compile(source, "test.js")
	if err == nil {
		v, err = vm.Run(v)
	}
	if err == nil {
		err = vm.RunJobs()
	}
	if e, ok := errors.AsType[*Exception](err); ok {
		vm.Overdraw()
		thrown := vm.Describe(e.Value)
		return "", fmt.Errorf("%s: %s", thrown.Name, thrown.Message)
	} else if err != nil {
		return "", err
	}
	return vm.Text(v)
}

func expect(t *testing.T, vm *VM, source, want string) {
	t.Helper()
	got, err := eval(vm, source)
	if err != nil {
		got = err.Error()
	}
	if got != want {
		t.Errorf("%.200s\n got %.400s\nwant %.400s", source, got, want)
	}
}

func TestFunctions(t *testing.T) {
	vm := newVM(t, 8<<20)
	shout, _ := vm.Function(2, func(args []Value) (Value, error) {
		text, err := vm.Text(args[0])
		if err != nil {
			return Undefined, err
		}
		if args[1].IsString() {
			return Undefined, errors.New("one is enough")
		}
		return vm.String(strings.ToUpper(text))
	})
	if err := vm.Set(vm.Global(), "shout", shout); err != nil {
		t.Fatal(err)
	}
	expect(t, vm, `shout("é")`, "É")
	expect(t, vm, `shout()`, "UNDEFINED")
	expect(t, vm, `shout("a", "b")`, "Error: one is enough")
	expect(t, vm, `shout({ toString() { throw new RangeError("own") } })`, "RangeError: own")
	expect(t, vm, `[typeof std, typeof os, typeof print].join()`, "undefined,undefined,undefined")
}

func TestText(t *testing.T) {
	vm := newVM(t, 8<<20)
	for text, literal := range map[string]string{
		"": `""`, "plain\x00text, and long": `"plain\0text, and long"`, "é": `"é"`, "Zürich, Genève, Ås ÿ": `"Zürich, Genève, Ås ÿ"`,
		"é€ and 😀": `"é€ and 😀"`, "bad\xff": `"bad\ufffd"`,
	} {
		v, err := vm.String(text)
		if err = errors.Join(err, vm.Set(vm.Global(), "s", v)); err != nil {
			t.Fatal(err)
		}
		expect(t, vm, "s === "+literal+" && ({ [s]: true })["+literal+"]", "true")
		expect(t, vm, "s", strings.ToValidUTF8(text, "\ufffd"))
	}
	expect(t, vm, `"\udc00a\ud800"`, "\ufffda\ufffd")
	expect(t, vm, `"é".repeat(9000) + "€".repeat(9000)`, strings.Repeat("é", 9000)+strings.Repeat("€", 9000))
}

func TestDeadline(t *testing.T) {
	for _, source := range []string{
		`for (;;) try { for (;;); } catch {}`,
		`for (;;) (async () => { for (;;); })()`,
		`(async () => { for (;;) await null })()`,
		`/^(a+)+$/.test("a".repeat(64) + "!")`,
	} {
		vm := newVM(t, 64<<20)
		vm.SetDeadline(time.Now().Add(30 * time.Millisecond))
		if _, err := eval(vm, source); !errors.Is(err, ErrDeadline) && !vm.Expired() {
			t.Errorf("%s: %v", source, err)
		}
	}
}

func TestRestoreUndoesEverything(t *testing.T) {
	vm := newVM(t, 8<<20)
	expect(t, vm, `var kept = [1]; kept.length`, "1")
	img, size := vm.Snapshot(), vm.HeapBytes()
	seen := map[string]bool{}
	for range 3 {
		random, _ := eval(vm, `Math.random()`)
		seen[random] = true
		expect(t, vm, `[kept.push(2), typeof extra, [].poison].join()`, "2,undefined,")
		expect(t, vm, `var extra = []; Array.prototype.poison = 1; for (;;) extra.push(new Uint8Array(1e5).fill(1))`, "InternalError: out of memory")
		if !vm.OutOfMemory() || vm.HeapBytes() > 8<<20+1<<16 {
			t.Errorf("out of memory: %v, with %d bytes", vm.OutOfMemory(), vm.HeapBytes())
		}
		vm.Restore(img)
		if vm.OutOfMemory() || vm.HeapBytes() != size || slices.ContainsFunc(vm.heap.mem[vm.heap.top:warmBytes], func(b byte) bool { return b != 0 }) {
			t.Fatal("something is left of the last run")
		}
	}
	if len(seen) != 3 {
		t.Error("Math.random repeats after a restore")
	}
}

func TestCyclicGarbageIsCollected(t *testing.T) {
	expect(t, newVM(t, 8<<20), `for (let i = 0; i < 200; i++) { const a = { pad: new ArrayBuffer(1e5) }; a.self = a } "done"`, "done")
}

// A replacer of null takes the engine's own path.
func TestStringifyAgrees(t *testing.T) {
	vm := newVM(t, 64<<20)
	expect(t, vm, `
		let seed = 7;
		const pick = (items) => items[(seed = seed * 48271 % 2147483647) % items.length];
		const keys = ["a", "b", "", "é", "€", 'q"', "0", "7", "2147483648", "4294967294", "4294967295", "2026-01-02", "-1", "__proto__", Symbol("s"), Symbol.for("g")];
		class Point { x = 1; #hidden = 2; get y() { return 2 } }
		const plain = [null, undefined, true, false, 0, -0, -7, 2 ** 31, 0.1, 1e21, 1e-6, 1.5e-7, -1e-10, 1e300, 5e-324, 123456789012345680000, NaN, -Infinity,
			"", "a\0\b\t\n\v\f\r\x1f\x7f\\\"/", "ÿé", "€\n😀", "\ud800", "\udc00\ud800x", "é".repeat(9000) + "y".repeat(9000), new Point(), Object.create(null)];
		const odd = [new Date(0), () => 1, Symbol(), new Map(), new Number(1), new String("s"), new Proxy([1], {}), new Uint8Array(1), [1, , 2], new Array(2), JSON.rawJSON("1e3"),
			{ get g() { return 1 } }, { toJSON: () => 1 }, Object.create({ toJSON: () => 2 }), Object.assign([1], { toJSON: () => 3 }), Object.assign([1], { length: 3 }),
			Object.defineProperty({}, "h", { value: 1 }), Object.freeze([1]), Object.create(new Proxy({}, { get: () => () => 4 })), (function () { return arguments })(1), Math, new Error("e")];
		const make = (depth) => {
			const kind = depth > 2 ? pick([0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1]) : pick([0, 1, 2, 2, 3, 3, 3]);
			if (kind < 2) return pick(kind ? odd : plain);
			const values = Array.from({ length: pick([0, 1, 2, 3]) }, () => make(depth + 1));
			const object = Object.fromEntries(values.map((v) => [pick(keys), v]));
			delete object[pick(keys)];
			return kind === 2 ? values : object;
		};
		const values = [...plain, ...odd, ...Array.from({ length: 1000 }, () => make(0))];
		values.filter((v) => JSON.stringify(v) !== JSON.stringify(v, null)).map((v) => JSON.stringify(v) + " is not " + JSON.stringify(v, null)).join("\n")`, "")
	expect(t, vm, `const c = {}; c.c = c; JSON.stringify(c)`, "TypeError: circular reference")
	expect(t, vm, `JSON.stringify([1n])`, "TypeError: Do not know how to serialize a BigInt")
	expect(t, vm, `[JSON.stringify.name, JSON.stringify.length, JSON.stringify({ a: 1, b: 2 }, ["b"], 1)].join()`, "stringify,3,{\n \"b\": 2\n}")
	expect(t, vm, `Object.prototype.toJSON = () => 5; JSON.stringify([{}])`, "5")
}

// Blocks must keep their contents through any series of calls, and the heap must be whole again at the end.
func TestHeap(t *testing.T) {
	h := newVM(t, 4<<20).heap
	before := h.layout
	h.limit = h.used + 4<<20
	type allocation struct {
		p    uintptr
		size int
		mark byte
	}
	var live []allocation
	random := rand.New(rand.NewPCG(1, 2))
	bytesOf := func(a allocation) []byte { return unsafe.Slice(at[byte](a.p), a.size) }
	for step := range 5000 {
		fresh := allocation{size: 1 + random.IntN(1<<random.IntN(18)), mark: byte(step)}
		if i := random.IntN(2*len(live) + 50); i >= len(live) {
			fresh.p = h.alloc(uint64(fresh.size))
		} else if old := live[i]; random.IntN(3) > 0 {
			h.free(old.p)
			live = slices.Delete(live, i, i+1)
		} else if fresh.p = h.realloc(old.p, uint64(fresh.size)); fresh.p != 0 {
			live[i] = allocation{fresh.p, min(old.size, fresh.size), old.mark}
			checkMarks(t, bytesOf(live[i]), old.mark)
			live = slices.Delete(live, i, i+1)
		}
		if fresh.p != 0 {
			copy(bytesOf(fresh), slices.Repeat([]byte{fresh.mark}, fresh.size))
			live = append(live, fresh)
		}
		if step%500 == 0 {
			h.trim()
			for _, a := range live {
				checkMarks(t, bytesOf(a), a.mark)
			}
		}
	}
	for _, a := range live {
		checkMarks(t, bytesOf(a), a.mark)
		h.free(a.p)
	}
	if !h.refused || h.used != before.used || h.top != before.top || h.filled != before.filled {
		t.Errorf("met the limit: %v; %d bytes up to %d, not %d up to %d", h.refused, h.used, h.top, before.used, before.top)
	}
}

func checkMarks(t *testing.T, data []byte, mark byte) {
	t.Helper()
	if strings.Count(string(data), string([]byte{mark})) != len(data) {
		t.Fatal("a block was overwritten")
	}
}
