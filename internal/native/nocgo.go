//go:build !cgo

package native

import "github.com/pkg/errors"

// ErrNoCgo says why this build cannot load libtorch.
var ErrNoCgo = errors.New("this program was built without cgo; install a C compiler and build it with CGO_ENABLED=1")

func dlopen(string) (string, error) { return "", ErrNoCgo }

// Without a started engine there are no handles, so nothing reaches the rest.

func find(string) uintptr                      { panic(ErrNoCgo) }
func run(uintptr, []uint64, []uint64) []uint64 { panic(ErrNoCgo) }
func release([]Handle)                         { panic(ErrNoCgo) }
