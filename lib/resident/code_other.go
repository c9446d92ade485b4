//go:build !linux

package resident

func unmapCode() {}
