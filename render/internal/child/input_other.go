//go:build !unix

package child

import "os"

func input() *os.File { return os.Stdin }
