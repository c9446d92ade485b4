//go:build !linux

package sandbox

import "syscall"

// Only Linux has stable raw system calls.

func read(fd uintptr, p []byte) (int, error) { return syscall.Read(int(fd), p) }

func write(fd uintptr, p []byte) (int, error) { return syscall.Write(int(fd), p) }
