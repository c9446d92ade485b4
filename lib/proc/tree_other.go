//go:build !linux

package proc

import (
	"os"
	"syscall"
)

// Without subreapers, the child's process group is all of the tree that the keeper can know.

func executable() (string, error) { return os.Executable() }

func becomeReaper() (*syscall.SysProcAttr, error) { return &syscall.SysProcAttr{Setpgid: true}, nil }

func groups(leader int, _ bool) []int { return []int{leader} }

func straysRemain(leader int) bool { return syscall.Kill(-leader, 0) == nil }
