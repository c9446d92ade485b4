package install

import "golang.org/x/sys/unix"

// exchange swaps two entries in one step.
func exchange(dirA int, a string, dirB int, b string) error {
	return unix.Renameat2(dirA, a, dirB, b, unix.RENAME_EXCHANGE)
}
