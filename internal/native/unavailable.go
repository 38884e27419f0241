//go:build !(cgo && linux && (amd64 || arm64))

package native

import (
	"cmp"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/setup/home"
)

// ErrUnavailable says why this build cannot load libtorch.
var ErrUnavailable = cmp.Or(home.CheckPlatform(),
	errors.New("this program was built without cgo; install a C compiler and build it with CGO_ENABLED=1"))

func dlopen(string) (string, error) { return "", ErrUnavailable }

// Without a started engine there are no handles, so nothing reaches the rest.

func find(string) uintptr                      { panic(ErrUnavailable) }
func run(uintptr, []uint64, []uint64) []uint64 { panic(ErrUnavailable) }
func release([]Handle)                         { panic(ErrUnavailable) }
