package main

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
)

func TestRunReadsPastArraysThatItDoesNotNeed(t *testing.T) {
	mixed := filepath.Join(testenv.Root(), "arrayio", "testdata", "mixed.npz")
	d := newJobDir(t)
	notes := d.run(0, "double.pt2 -o y.npy -i "+mixed)
	ndtest.AssertValues(t, []float32{0, 7, 14, 21, 28, 35, 42, 49}, d.load("y.npy")[""], 0)
	for _, name := range []string{"id", "dates", "README.txt"} {
		assert.Contains(t, notes, `left out "`+name+`"`)
	}
	assert.NotContains(t, notes, "MACOSX")

	assert.Contains(t, d.run(1, "double.pt2 -o y.npz --id-column id -i "+mixed), "convert it with astype")
	// The one array that can be read is not taken for the input, since another may have been meant.
	assert.Contains(t, d.run(1, "colour.pt2 -o y.npz -i "+mixed), "none of its arrays")
}

func TestRunReadsShardsByTheirIndex(t *testing.T) {
	d := newJobDir(t)
	d.save("1.safetensors", named{"tokens": ndarray.FromSlice(d.m, []int64{1, 2, 3, 4}, 2, 2)})
	d.save("2.safetensors", named{"scale": ndarray.FromSlice(d.m, []float32{1, 0.5})})
	d.write("in.safetensors.index.json", `{"weight_map": {"tokens": "1.safetensors", "scale": "2.safetensors"}}`)
	d.run(0, "lookup.pt2 -o y.csv -i in.safetensors.index.json")
	assert.Equal(t, "worth,next_0,next_1\n30,2,3\n35,4,5\n", d.read("y.csv"))
}
