package resident

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestOnlyPagesOfTheFileAreDropped(t *testing.T) {
	var smaps strings.Builder
	for i, m := range []struct {
		perms               string
		inode, own, swapped int
	}{
		{"r--p", 0, 0, 0}, {"r-xp", 7, 0, 0}, {"r--p", 7, 0, 0}, {"r--p", 7, 4, 0}, {"r--p", 7, 0, 4}, {"rw-p", 7, 0, 0}, {"r--s", 8, 0, 0},
	} {
		fmt.Fprintf(&smaps, "%x000-%x000 %s 00000000 fe:00 %d   /a file\nRss: 8 kB\nAnonymous: %d kB\nSwap: %d kB\nVmFlags: rd mr mw me sd\n",
			i, i+1, m.perms, m.inode, m.own, m.swapped)
	}
	if got, want := cleanMappings(smaps.String()), []mapping{{0x1000, 0x2000}, {0x2000, 0x3000}}; !slices.Equal(got, want) {
		t.Errorf("got %x, want %x", got, want)
	}
}

func TestUnmappingShrinksTheResidentSet(t *testing.T) {
	filePages := func() (pages int) {
		statm, err := os.ReadFile("/proc/self/statm")
		if err == nil {
			_, err = fmt.Sscan(string(statm), new(int), new(int), &pages)
		}
		if err != nil {
			t.Fatal(err)
		}
		return pages
	}
	before := filePages()
	unmapCode()
	if after := filePages(); after >= before {
		t.Errorf("%d pages became %d", before, after)
	}
}
