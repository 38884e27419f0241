package native

import (
	"image"
	"runtime"
	"sync"

	"github.com/pkg/errors"
	"go.uber.org/atomic"

	"github.com/ndtorch/ndtorch/internal/setup/home"
)

// Images is the runtime's image libraries, which cgo/images/images.h describes. It is safe to share.
type Images struct {
	table imagesTable
	// A goroutine in C holds a thread, so callers beyond the number of cores wait in Go.
	turns chan struct{}
}

// TIFFLayout describes the samples that TIFF.Read gives.
type TIFFLayout struct {
	Size, Block                        image.Point // of the image, and of a strip or tile
	Photometric, Samples, Bits, Format int
	Planar, Premultiplied              bool
	Palette                            [256][4]byte
}

var (
	// startedHome is the engine's runtime folder, once it has started.
	startedHome atomic.String

	images struct {
		sync.Mutex
		dir  string // the last runtime folder that was tried, and what came of it
		open *Images
		err  error
	}
)

// OpenImages returns the image libraries of the engine's runtime, or of the one that the engine
// would find. It loads no libtorch. Until there is a runtime, each call looks again.
func OpenImages() (*Images, error) {
	if ErrUnavailable != nil {
		return nil, ErrUnavailable
	}
	images.Lock()
	defer images.Unlock()
	if images.open != nil {
		return images.open, nil
	}
	dir, err := home.Find(startedHome.Load())
	if err != nil {
		return nil, err
	}
	if dir != images.dir {
		images.dir = dir
		images.open, images.err = openImages(dir)
	}
	return images.open, images.err
}

func openImages(dir string) (*Images, error) {
	table, hash, err := dlopenImages(home.ImageLibrary(dir))
	if err != nil {
		return nil, errors.Errorf("%v; %s", err, home.ImagesAdvice)
	}
	if hash != home.SourceHash() {
		return nil, otherVersion(dir)
	}
	return &Images{table, make(chan struct{}, runtime.GOMAXPROCS(0))}, nil
}

// turn waits for a core, and returns the function that gives it back.
func (i *Images) turn() (done func()) {
	i.turns <- struct{}{}
	return func() { <-i.turns }
}
