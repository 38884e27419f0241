// Package arrayio reads and writes files of arrays.
//
// [Load] reads NumPy's npy and npz, safetensors, and the tensors in a torch.save
// checkpoint, whose pickle it parses without running any code. The last two may be
// in shards. [Save] writes the first three.
// [Read] and [Write] do the same without a path. For an npy file larger than
// memory, use [OpenRows] and [CreateRows].
//
// A file is checked against its own size before memory is allocated for its
// arrays, so it need not be trusted.
package arrayio

import (
	"path/filepath"
	"strings"

	"github.com/pkg/errors"
)

// Format is a kind of file that can be written. Its value is the file's extension.
type Format string

// The formats.
const (
	NPY         Format = "npy" // exactly one array, whose name is not kept
	NPZ         Format = "npz"
	Safetensors Format = "safetensors"
)

func formatOf(path string) Format {
	return Format(strings.ToLower(strings.TrimPrefix(filepath.Ext(path), ".")))
}

func (f Format) check() error {
	if f != NPY && f != NPZ && f != Safetensors {
		return errors.Errorf("cannot write the format %q; use .npy, .npz or .safetensors", f)
	}
	return nil
}
