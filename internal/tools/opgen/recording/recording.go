// Package recording reads the results that scripts/fixtures/ops.py recorded from Python PyTorch.
package recording

import (
	"compress/gzip"
	"encoding/json"
	"os"

	"github.com/pkg/errors"
)

// Path is the recording's place in package ndarray's folder.
const Path = "testdata/ops.json.gz"

// Recording is the whole file.
type Recording struct {
	Seed   uint64 // given to torch.manual_seed before each case
	Arrays []Array
	Cases  []Case
}

// Array is an argument or a result. Cases refer to one as {"array": position}.
type Array struct {
	DType string
	Shape []int
	Data  []byte
}

// Case is one call.
type Case struct {
	Name    string
	DType   string
	Form    string            // of the arrays among Args: "plain", "empty", "scalar" or "strided"
	Args    []json.RawMessage // in Go's order, starting with a receiver that is an array
	Results []json.RawMessage
	Fails   bool
}

// Read reads a recording.
func Read(path string) (*Recording, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.WithStack(err)
	}
	defer file.Close()
	text, err := gzip.NewReader(file)
	if err != nil {
		return nil, errors.Wrap(err, path)
	}
	var r Recording
	return &r, errors.Wrap(json.NewDecoder(text).Decode(&r), path)
}
