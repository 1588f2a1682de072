//go:build unix

package child

import (
	"os"
	"syscall"
)

// input returns the pipe from the parent, in the mode in which Go waits for it with no thread.
// A read that blocked would hold the child's only processor, until the runtime noticed and took it back.
func input() *os.File {
	_ = syscall.SetNonblock(syscall.Stdin, true) // It works in either mode.
	return os.NewFile(uintptr(syscall.Stdin), "parent")
}
