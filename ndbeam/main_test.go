package ndbeam

import (
	"path/filepath"
	"strconv"
	"testing"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

func TestMain(m *testing.M) {
	beam.Init()
	testenv.Main(m)
}

// counts is a model of input_ids and attention_mask that counts each of 8 tokens.
var counts = filepath.Join(testenv.Root(), "ndbeam", "testdata", "counts.pt2")

func fixture(name string) string { return filepath.Join(testenv.Root(), "model", "testdata", name) }

// repeated returns a row for counts: one token, n times. A token above 7 is refused.
func repeated(id, token, n int) Row {
	ids, mask := make([]int, n), make([]int, n)
	for i := range n {
		ids[i], mask[i] = token, 1
	}
	row := Row{ID: strconv.Itoa(id), Tensors: []Tensor{NewTensor(mask), NewTensor(ids)}}
	row.Tensors[0].Name = "attention_mask"
	return row
}

// counted is the result for repeated's row.
func counted(id, token, n int) Row {
	vector := make([]float32, 8)
	vector[token] = float32(n)
	return Row{ID: strconv.Itoa(id), Tensors: []Tensor{NewTensor(vector)}}
}
