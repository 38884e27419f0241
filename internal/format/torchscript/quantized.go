package torchscript

import (
	"bytes"
	"slices"
	"strings"

	"github.com/ndtorch/ndtorch/internal/file/archive"
	"github.com/ndtorch/ndtorch/internal/native"
)

const maxTextBytes = 256 << 20 // of a pickle or a file of code

// needsQNNPACK reports whether the default engine would get a quantised model wrong.
//
// On a CPU without VNNI, that engine adds pairs of products in 16 bits, and relies on activations
// that use only 7. A model made for QNNPACK uses all 8. The file does not name its engine, but
// such a model is told by quantising its input and having one scale for each weight.
func needsQNNPACK(a *archive.Archive) (bool, error) {
	perTensor, err := mentions(a, "per_tensor_affine", "/data.pkl", "/constants.pkl")
	if err != nil || !perTensor || !native.QuantizedSumsSaturate() {
		return false, err
	}
	if perChannel, err := mentions(a, "per_channel_affine", "/data.pkl", "/constants.pkl"); err != nil || perChannel {
		return false, err
	}
	return mentions(a, "torch.quantize_per_tensor(", ".py")
}

// mentions reports whether a word is in any entry whose name has one of the endings.
func mentions(a *archive.Archive, word string, endings ...string) (bool, error) {
	for _, e := range a.Entries {
		if slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(e.Name, ending) }) {
			if text, err := e.Bytes(maxTextBytes); err != nil || bytes.Contains(text, []byte(word)) {
				return err == nil, err
			}
		}
	}
	return false, nil
}
