package native

import (
	"runtime"
	"sync"
	"unsafe"

	"github.com/pkg/errors"
	"go.uber.org/atomic"

	"github.com/ndtorch/ndtorch/internal/setup/home"
)

// NoLibraries is the error for a file that this machine lacks the means to decode. The file is not at fault.
type NoLibraries struct{ error }

func (n NoLibraries) Unwrap() error { return n.error }

// startedHome is the engine's runtime folder, once it has started.
var startedHome atomic.String

// An addonLibrary is one of the libraries of a [home.Addon].
type addonLibrary struct {
	addon home.Addon
	name  string

	mu    sync.Mutex
	dir   string // the last runtime folder that was tried, and what came of it
	table unsafe.Pointer
	err   error
}

// open returns the library's table of functions, from the engine's runtime or from the one that the
// engine would find. It loads no libtorch. Until there is a runtime, each call looks again.
func (l *addonLibrary) open() (unsafe.Pointer, error) {
	if ErrUnavailable != nil {
		return nil, NoLibraries{ErrUnavailable}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.table != nil {
		return l.table, nil
	}
	dir, err := home.Find(startedHome.Load())
	if err != nil {
		return nil, NoLibraries{err}
	}
	if dir != l.dir {
		l.dir = dir
		l.table, l.err = l.load(dir)
	}
	return l.table, l.err
}

func (l *addonLibrary) load(dir string) (unsafe.Pointer, error) {
	table, hash, err := dlopenAddon(home.AddonLibrary(dir, l.name), "ndt_get_"+l.name)
	if err != nil {
		return nil, NoLibraries{errors.Errorf("%v; %s", err, l.addon.Advice())}
	}
	if hash != home.SourceHash() {
		return nil, NoLibraries{otherVersion(dir)}
	}
	return table, nil
}

// A goroutine in C holds a thread, so the addons' callers beyond the number of cores wait in Go.
var turns = sync.OnceValue(func() chan struct{} { return make(chan struct{}, runtime.GOMAXPROCS(0)) })

// turn waits for a core, and returns the function that gives it back.
func turn() (done func()) {
	turns() <- struct{}{}
	return func() { <-turns() }
}
