//go:build models

package main

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
)

func TestRunMiniLMGivesPredictsNumbersInEachPrecision(t *testing.T) {
	models := testenv.Models(t, "export/checkpoints", "minilm")
	d := newJobDir(t)
	d.models = models
	ids, mask := ndarray.FromSlice(d.m, []int64{101, 7592, 2088, 102, 101, 2204, 2305, 102}, 2, 4), d.m.Ones(ndarray.Int64, 2, 4)
	d.save("x.npz", named{"input_ids": ids.To(ndarray.Int32), "attention_mask": mask.To(ndarray.Bool)})

	files := map[string]bool{}
	for _, precision := range []model.Precision{model.AsExported, model.Int8} {
		net, err := model.Load(filepath.Join(models, "minilm.pt2"), model.WithPrecision(precision))
		require.NoError(t, err)
		want, err := net.Predict(t.Context(), d.m, ids, ndarray.Kw("attention_mask", mask))
		require.NoError(t, err)
		require.NoError(t, net.Close())
		d.run(0, "minilm.pt2 -i x.npz -o y.npz --precision="+string(precision))
		ndtest.AssertClose(t, want.Key("last_hidden_state").Array(), d.load("y.npz")["last_hidden_state"], 1e-4)
		files[d.read("y.npz")] = true
	}
	assert.Len(t, files, 2, "--precision changed nothing")
}
