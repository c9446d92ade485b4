//go:build !linux

package quickjs

func preferHugePages([]byte) {}
