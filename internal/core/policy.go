package core

import (
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/native"
)

// Operators that reach outside the process, by name and by namespace.
var (
	fileOperators = []string{
		"aten::from_file", "aten::save", "aten::_print", "debugprims::load_tensor",
	}
	networkOperators  = []string{"aten::get_gradients"}
	networkNamespaces = []string{
		"c10d", "c10d_functional", "_c10d_functional", "_c10d_functional_autograd", "_dtensor", "symm_mem",
	}
)

// Forbidden says why op may never run, whoever asks, or is nil: it touches files or the network.
func Forbidden(op *native.Operator) error {
	namespace, _, _ := strings.Cut(op.Name, "::")
	switch {
	case slices.Contains(fileOperators, op.Name):
		return errors.Errorf("%s is refused because it reads or writes files", op.Name)
	case slices.Contains(networkOperators, op.Name) || slices.Contains(networkNamespaces, namespace):
		return errors.Errorf("%s is refused because it talks to other processes", op.Name)
	}
	return nil
}
