//go:build models

package main

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/hub"
	"github.com/ndtorch/ndtorch/internal/testing/reference"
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

func TestRunFromPyarrowsFileGivesSentenceTransformersVectorsToPyarrowAndDuckDB(t *testing.T) {
	const name = "sentence-transformers/all-MiniLM-L6-v2"
	testenv.UseSentenceTransformers(t)
	want := reference.PipelineResults(t, testenv.Models(t, "export/pipelines", strings.Split(name, "/")...))
	prefix := testenv.Conda(t, "parquet-readers", "python=3.13", "pyarrow-core", "libparquet", "python-duckdb")
	python := func(script string, input any) []byte {
		text, err := json.Marshal(input)
		require.NoError(t, err)
		cmd := exec.Command(filepath.Join(prefix, "bin", "python"), "-I", "-c", "import duckdb, json, sys, pyarrow as pa, pyarrow.parquet as pq\n"+script)
		cmd.Stdin = strings.NewReader(string(text))
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
		return out
	}
	dir, err := hub.Fetch(t.Context(), name)
	require.NoError(t, err)
	d := newJobDir(t)
	d.models = filepath.Dir(dir)
	python(`texts = json.load(sys.stdin); pq.write_table(pa.table({"id": range(len(texts)), "text": texts}), "docs.parquet")`, want.Texts)
	d.run(0, filepath.Base(dir)+" --input docs.parquet --output vectors.parquet --resume")

	var rows []result
	require.NoError(t, json.Unmarshal(python(`
table, relation = pq.read_table("vectors.parquet"), duckdb.read_parquet("vectors.parquet")
assert table.schema.field("embedding").type.value_type == pa.float32()
assert list(map(str, relation.types)) == ["BIGINT", "FLOAT[]"]
assert relation.fetchall() == [tuple(row.values()) for row in table.to_pylist()]
json.dump(table.to_pylist(), sys.stdout)`, nil), &rows))
	require.Len(t, rows, len(want.Texts))
	for i, row := range rows {
		assert.EqualValues(t, i, row.ID)
		assert.InDeltaSlice(t, want.Vectors[i], row.Embedding, 1e-4)
	}
}
