package quickjs

import (
	"math/bits"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	headerBytes = uint32(unsafe.Sizeof(block{}))
	minBlock    = 2 * headerBytes
	// warmBytes is the start of the heap, which stays resident between uses. Most programs never leave it.
	warmBytes = 2 << 20
	// slackBytes lets the host raise the limit a little, to read an error out of a full heap.
	slackBytes = 16 << 20
)

// A heap is the engine's malloc: one mapping that holds a whole VM, so that copying its bytes copies
// the VM and the limit is exact. The engine pools small objects itself, and asks for 512 bytes or more.
//
// Blocks lie end to end up to top, and a freed block merges with its free neighbours.
type heap struct {
	mem     []byte
	limit   int
	peak    uint32 // the highest top since the pages above it were last given back
	refused bool   // an allocation has failed
	layout
}

// layout is the part of a heap's state that lies outside its mapping.
type layout struct {
	top, last uint32     // the end of the last block, and its start
	used      int        // bytes in live blocks
	bins      [64]uint32 // lists of free blocks, two for each power of two
	filled    uint64     // which bins are not empty
}

// A block is the header before each allocation. Blocks are named by offset, and 0 is none.
type block struct {
	size       uint32 // with the header
	below      uint32 // the block that ends where this one starts
	prev, next uint32 // its neighbours in a bin
}

// inUse is the prev of a block that is in no bin. No block has an odd offset.
const inUse = 1

func newHeap(limit int) (*heap, error) {
	mem, err := unix.Mmap(-1, 0, AddressSpace(limit), unix.PROT_READ|unix.PROT_WRITE,
		unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
	if err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	preferHugePages(mem[warmBytes:])
	h := &heap{mem: mem, limit: limit, layout: layout{top: headerBytes}}
	*h.at(0) = block{size: headerBytes, prev: inUse} // so that every block has one below it
	return h, nil
}

// AddressSpace returns how many bytes a VM with the given memory limit maps. The excess is for gaps
// between blocks.
func AddressSpace(limit int) int { return 2*limit + slackBytes }

func (h *heap) at(off uint32) *block { return (*block)(unsafe.Pointer(&h.mem[off])) }

func (h *heap) base() uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(h.mem))) }

func (h *heap) address(off uint32) uintptr { return h.base() + uintptr(off+headerBytes) }

func (h *heap) offset(p uintptr) uint32 { return uint32(p-h.base()) - headerBytes }

// usable returns how many bytes the allocation at p can hold.
func (h *heap) usable(p uintptr) uint32 { return h.at(h.offset(p)).size - headerBytes }

// blockSize returns the size of a block for n bytes, and whether it fits the limit once freed bytes are gone.
func (h *heap) blockSize(n uint64, freed uint32) (size uint32, ok bool) {
	if n > uint64(max(h.limit-h.used+int(freed), 0)) {
		h.refused = true
		return 0, false
	}
	return max((uint32(n)+2*headerBytes-1)&^(headerBytes-1), minBlock), true
}

// alloc returns the address of n bytes, or 0.
func (h *heap) alloc(n uint64) uintptr {
	size, ok := h.blockSize(n, 0)
	if !ok {
		return 0
	}
	off := h.findFree(size)
	if off != 0 {
		h.unlink(off)
	} else {
		if off = h.top; !h.raiseTop(off, size) {
			h.refused = true
			return 0
		}
		*h.at(off) = block{size: size, below: h.last, prev: inUse}
		h.last = off
	}
	h.split(off, size)
	return h.address(off)
}

// realloc resizes the allocation at p, in place if it can. It returns 0, and keeps p, if there is no room.
func (h *heap) realloc(p uintptr, n uint64) uintptr {
	off := h.offset(p)
	b := h.at(off)
	old := b.size
	size, ok := h.blockSize(n, old)
	if !ok {
		return 0
	}
	switch above := off + old; {
	case size <= old:
	case off == h.last && h.raiseTop(off, size):
		b.size = size
	case off != h.last && h.at(above).prev != inUse && old+h.at(above).size >= size:
		h.unlink(above)
		h.resize(off, old+h.at(above).size)
	default:
		h.used -= int(old) // the old block is about to go, so it does not count against the new one
		moved := h.alloc(n)
		h.used += int(old)
		if moved != 0 {
			copy(h.mem[h.offset(moved)+headerBytes:], h.mem[off+headerBytes:above])
			h.free(p)
		}
		return moved
	}
	h.used -= int(old)
	h.split(off, size)
	return p
}

func (h *heap) free(p uintptr) {
	off := h.offset(p)
	h.used -= int(h.at(off).size)
	h.release(off)
}

// raiseTop makes the heap end size bytes after off, if the mapping has room.
func (h *heap) raiseTop(off, size uint32) bool {
	if int(off)+int(size) > len(h.mem) {
		return false
	}
	h.top = off + size
	h.peak = max(h.peak, h.top)
	return true
}

// split keeps size bytes of a block, counts them as used, and releases the rest.
func (h *heap) split(off, size uint32) {
	b := h.at(off)
	if rest := b.size - size; rest >= minBlock {
		b.size = size
		*h.at(off + size) = block{below: off, prev: inUse}
		h.resize(off+size, rest)
		h.release(off + size)
	}
	h.used += int(b.size)
}

// resize sets a block's size, and tells the block above it.
func (h *heap) resize(off, size uint32) {
	h.at(off).size = size
	if off+size == h.top {
		h.last = off
	} else {
		h.at(off + size).below = off
	}
}

// release merges a block with its free neighbours, and files the result or lowers the top.
func (h *heap) release(off uint32) {
	end := off + h.at(off).size
	if below := h.at(off).below; h.at(below).prev != inUse {
		h.unlink(below)
		off = below
	}
	if end == h.top {
		h.top, h.last = off, h.at(off).below
		return
	}
	if h.at(end).prev != inUse {
		h.unlink(end)
		end += h.at(end).size
	}
	h.resize(off, end-off)
	h.link(off)
}

func binOf(size uint32) int {
	power := bits.Len32(size) - 1
	return 2*power + int(size>>(power-1)&1)
}

// findFree returns a free block of at least size bytes, or 0. Any block of a higher bin will do;
// of the size's own bin only the first few are tried.
func (h *heap) findFree(size uint32) uint32 {
	bin := binOf(size)
	for off, tries := h.bins[bin], 4; off != 0 && tries > 0; off, tries = h.at(off).next, tries-1 {
		if h.at(off).size >= size {
			return off
		}
	}
	if higher := h.filled >> bin >> 1; higher != 0 {
		return h.bins[bin+1+bits.TrailingZeros64(higher)]
	}
	return 0
}

func (h *heap) link(off uint32) {
	b := h.at(off)
	bin := binOf(b.size)
	if b.prev, b.next = 0, h.bins[bin]; b.next != 0 {
		h.at(b.next).prev = off
	}
	h.bins[bin] = off
	h.filled |= 1 << bin
}

func (h *heap) unlink(off uint32) {
	b := h.at(off)
	if b.next != 0 {
		h.at(b.next).prev = b.prev
	}
	if bin := binOf(b.size); b.prev != 0 {
		h.at(b.prev).next = b.next
	} else if h.bins[bin] = b.next; b.next == 0 {
		h.filled &^= 1 << bin
	}
	b.prev = inUse
}

// trim gives the pages that hold nothing back to the system.
func (h *heap) trim() {
	for _, off := range h.bins[binOf(uint32(2*os.Getpagesize())):] {
		for ; off != 0; off = h.at(off).next {
			h.discard(off+headerBytes, off+h.at(off).size)
		}
	}
	h.wipeAbove(h.top)
}

// wipeAbove erases what was ever stored from off upwards.
func (h *heap) wipeAbove(off uint32) {
	page := uint32(os.Getpagesize())
	warm := max(warmBytes, (off+page-1)&^(page-1))
	if h.peak > warm {
		h.discard(warm, uint32(len(h.mem)))
	}
	clear(h.mem[off:max(off, min(h.peak, warm))])
	h.peak = off
}

// discard drops the whole pages between two offsets.
func (h *heap) discard(from, to uint32) {
	mask := uint32(os.Getpagesize()) - 1
	if from, to = (from+mask)&^mask, to&^mask; from < to {
		_ = unix.Madvise(h.mem[from:to], unix.MADV_DONTNEED) // only advice
	}
}
