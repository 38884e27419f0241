// Package native is the only package that imports "C". It opens the wrapper,
// and carries requests to its entries and replies back, in the format that
// cgo/libtorch_wrapper.h describes. It holds no policy.
package native

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"sync"

	"github.com/pkg/errors"

	// This also imports the root package, without which `go mod vendor` would drop the header.
	"github.com/ndtorch/ndtorch/internal/setup/home"
)

var (
	// ErrOutOfMemory matches a failed allocation.
	ErrOutOfMemory = errors.New("out of native memory")
	// ErrTooLarge is an inline call that needs too much memory to skip the gate.
	ErrTooLarge = errors.New("too large for an inline call")
)

// Handle is one counted reference to a native tensor or object. Its owner must Release it.
type Handle uint64

// Libtorch describes the one that was started.
type Libtorch struct {
	Version string
	// OneWidth means that calls which run at once must each have one thread, or all the same number.
	OneWidth bool
}

// Start opens the runtime in dir and configures libtorch.
// It is called once, before anything else here.
func Start(dir string, intraOp, interOp int, memoryLimit int64) (Libtorch, error) {
	defer tidyAfterOpenMP()()
	hash, err := dlopen(home.Library(dir))
	if err != nil {
		if text := err.Error(); strings.Contains(text, "GLIBCXX_") || strings.Contains(text, "CXXABI_") {
			return Libtorch{}, errors.Errorf("%v; this program already uses an older libstdc++, "+
				"so start it with LD_PRELOAD set to the libstdc++.so.6 beside libtorch_cpu.so", err)
		}
		return Libtorch{}, errors.Errorf("%v; repair it with `%s`", err, home.SetupCommand)
	}
	if hash != home.SourceHash() {
		return Libtorch{}, otherVersion(dir)
	}
	startedHome.Store(dir)
	briefLimit = int32(runtime.GOMAXPROCS(0) + 2)
	reply, err := startEntry.Do(int64(intraOp), int64(interOp), memoryLimit)
	if err != nil {
		return Libtorch{}, err
	}
	return Libtorch{Version: reply.Text(), OneWidth: reply.Bool()}, nil
}

func otherVersion(dir string) error {
	return errors.Errorf("the runtime in %s was built for another version of ndtorch; rebuild it with `%s --home %s`", dir, home.SetupCommand, dir)
}

// Entry is a native function, defined in cgo/ with NDT_ENTRY.
type Entry struct {
	address func() uintptr
}

// NewEntry names an entry. It is looked up on first use.
func NewEntry(name string) Entry {
	return Entry{sync.OnceValue(func() uintptr {
		address := find(name)
		if address == 0 {
			panic("ndtorch: no native entry " + name) // Start checked that both sides have the same sources.
		}
		return address
	})}
}

// Run sends a request. The reply is in buffer, of two words or more, if it fits.
// The caller owns each handle in it.
func (e Entry) Run(request Request, buffer []uint64) (Reply, error) {
	words := run(e.address(), request, buffer)
	reply := Reply{words[1:]}
	switch words[0] & tagMask {
	case statusOK:
		return reply, nil
	case statusTooLarge:
		return Reply{}, ErrTooLarge
	case statusCancelled:
		return Reply{}, context.Canceled
	case statusOutOfMemory:
		if detail := reply.Text(); detail != "" {
			return Reply{}, errors.WithStack(fmt.Errorf("%w: %s", ErrOutOfMemory, detail))
		}
		return Reply{}, errors.WithStack(ErrOutOfMemory)
	default:
		return Reply{}, errors.New(clean(reply.Text()))
	}
}

// Do is Run for calls off the hot path. Its arguments are those of Request.Value.
func (e Entry) Do(args ...any) (*Reply, error) {
	var request Request
	for _, arg := range args {
		request.Value(arg)
	}
	reply, err := e.Run(request, make([]uint64, 32))
	return &reply, err
}

// clean drops what a Go user cannot act on: a C++ backtrace, which survives
// where libtorch copies one exception's text into another, and the
// dispatcher's list of every registered kernel.
func clean(message string) string {
	for _, noise := range []string{"\nException raised from ", "\nframe #0: ", " This could be because the operator doesn't exist"} {
		message, _, _ = strings.Cut(message, noise)
	}
	return strings.TrimSpace(message)
}
