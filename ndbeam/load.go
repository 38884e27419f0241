package ndbeam

import (
	"context"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/filesystem"
	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/model"
)

// The models of this process. They go by transform and not by path, so that a
// later pipeline in the same process sees a file that has been replaced.
var (
	modelsMu sync.Mutex
	models   = map[string]*sharedModel{}
)

type sharedModel struct {
	io.Closer
	users int
}

// acquire returns a transform's model, and loads it if it is the first to ask. Unless it fails, release must follow.
func acquire[T io.Closer](key string, load func() (T, error)) (none T, _ error) {
	modelsMu.Lock()
	defer modelsMu.Unlock()
	if models[key] == nil {
		net, err := load()
		if err != nil {
			return none, err
		}
		models[key] = &sharedModel{Closer: net}
	}
	models[key].users++
	return models[key].Closer.(T), nil
}

func release(key string) {
	modelsMu.Lock()
	defer modelsMu.Unlock()
	shared := models[key]
	if shared.users--; shared.users == 0 {
		delete(models, key)
		_ = shared.Close()
	}
}

func load(ctx context.Context, file string, precision model.Precision, batchSize int) (*model.Model, error) {
	if strings.Contains(file, "://") {
		folder, err := os.MkdirTemp("", "ndbeam")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(folder)
		url := file
		file = filepath.Join(folder, path.Base(url))
		if err := download(ctx, url, file); err != nil {
			return nil, errors.Wrap(err, "fetch the model")
		}
	}
	net, err := model.Load(file, model.WithPrecision(precision))
	if err != nil {
		return nil, err
	}
	if err := checkSignature(net.Signature(), batchSize); err != nil {
		_ = net.Close()
		return nil, err
	}
	return net, nil
}

func download(ctx context.Context, url, file string) error {
	system, err := filesystem.New(ctx, url)
	if err != nil {
		return err
	}
	defer system.Close()
	source, err := system.OpenRead(ctx, url)
	if err != nil {
		return err
	}
	defer source.Close()
	copied, err := os.Create(file)
	if err != nil {
		return err
	}
	defer copied.Close()
	if _, err := io.Copy(copied, source); err != nil {
		return err
	}
	return copied.Close()
}

func checkSignature(signature model.Signature, batchSize int) error {
	if signature.Stateful {
		return errors.New("the model writes its own state, so its results would depend on how the runner splits and retries the work; use one that does not")
	}
	for _, input := range signature.Inputs {
		if len(input.Shape) > 0 && input.Shape[0] >= 0 && (input.Shape[0] != 1 || batchSize != 1) {
			return errors.Errorf("the first dimension of the input %q is fixed at %d; export the model with dynamic_shapes, or for one row and set BatchSize to 1",
				input.Name, input.Shape[0])
		}
	}
	return nil
}
