package main

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/arrayio"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
)

const (
	exportedFixtures = "../../model/testdata/exported/"
	scriptFixtures   = "../../model/testdata/script/"
	arrayFixtures    = "../../arrayio/testdata/"
)

// succeed runs a command line that must work, and returns its output.
func succeed(t *testing.T, args ...string) string {
	t.Helper()
	stdout, stderr, status := ndtorch(t, args...)
	require.Zero(t, status, stderr)
	return stdout
}

func TestInspectDescribesAnExportedProgram(t *testing.T) {
	assert.Equal(t, `kind        exported program
parameters  67
stateful    no

inputs
  input  float32  ?x4  saved with 2x4

outputs
  output_0  float32  ?x3

operators
  aten::linear   2
  aten::dropout  1
  aten::relu     1
`, succeed(t, "inspect", exportedFixtures+"mlp.pt2"))

	assert.JSONEq(t, `{
		"kind": "exported program", "parameters": 67, "stateful": false,
		"inputs": [{"name": "input", "type": "Tensor", "dtype": "float32", "shape": [-1, 4], "example_shape": [2, 4]}],
		"outputs": [{"name": "output_0", "type": "Tensor", "dtype": "float32", "shape": [-1, 3]}],
		"operators": {"aten::linear": 2, "aten::dropout": 1, "aten::relu": 1}
	}`, succeed(t, "inspect", exportedFixtures+"mlp.pt2", "--json"))
}

func TestInspectDescribesEachKindOfFile(t *testing.T) {
	for path, patterns := range map[string][]string{
		exportedFixtures + "counter.pt2":                       {`stateful +yes`, `output_0 +int64 +scalar`},
		exportedFixtures + "custom.pt2":                        {`stateful +unknown`, `does not load .*LoadOps`, `fixtures::scale +1`},
		scriptFixtures + "counter.pt":                          {`kind +TorchScript`, `stateful +yes`},
		scriptFixtures + "defaults.pt":                         {`methods +forward, kind, scale`, `k +int +optional`},
		scriptFixtures + "state_dict.pt":                       {`kind +torch.save checkpoint`},
		arrayFixtures + "plain.npy":                            {`kind +npy`, `\(unnamed\) +float32 +4x3x2 +96 B`},
		arrayFixtures + "labelled.npz":                         {`elements +28`, `id +string +4 `},
		arrayFixtures + "mixed.safetensors":                    {`scales +float8_e8m0fnu +3 `, `left out\n +nibbles +dtype "F4" is not supported`},
		arrayFixtures + "sharded/pytorch_model.bin.index.json": {`elements +11`, `b.weight +int64 +3 `},
		arrayFixtures + "checkpoint.pt":                        {`model.0.weight +float32 +3x2`},
		arrayFixtures + "metadata.safetensors":                 {`kind +safetensors`},
	} {
		text := succeed(t, "inspect", path)
		for _, pattern := range patterns {
			assert.Regexp(t, pattern, text, path)
		}
		assert.True(t, json.Valid([]byte(succeed(t, "inspect", path, "--json"))), path)
	}
}

func TestInspectWorksWithoutARuntime(t *testing.T) {
	if !testenv.Child(t, "NDTORCH_HOME="+t.TempDir()) {
		return
	}
	assert.Contains(t, succeed(t, "inspect", arrayFixtures+"plain.npz"), "float32")
	assert.Regexp(t, `(?s)does not load .*ndtorch setup.*aten::linear`, succeed(t, "inspect", exportedFixtures+"mlp.pt2"))
}

func TestInspectSaysWhatAWrongFileIs(t *testing.T) {
	dir := t.TempDir()
	whole, err := os.ReadFile(exportedFixtures + "mlp.pt2")
	require.NoError(t, err)
	archive, err := zip.NewReader(bytes.NewReader(whole), int64(len(whole)))
	require.NoError(t, err)
	weight := slices.IndexFunc(archive.File, func(f *zip.File) bool { return strings.HasSuffix(f.Name, "/weight_0") })
	offset, err := archive.File[weight].DataOffset()
	require.NoError(t, err)
	flipped := slices.Clone(whole)
	flipped[offset] ^= 1
	for name, content := range map[string]string{
		"flipped": string(flipped),
		"empty":   "", "onnx": "\x08\x08\x12\x07pytorch", "half": string(whole[:len(whole)/2]), "lfs": "version https://git-lfs",
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	for name, want := range map[string]string{
		"flipped": "damaged",
		"empty":   "is empty", "onnx": "ONNX model", "half": "zip", "lfs": "git lfs pull", "missing": "no such file", ".": "no config.json",
	} {
		stdout, stderr, status := ndtorch(t, "inspect", filepath.Join(dir, name))
		assert.Equal(t, exitFailure, status, name)
		assert.Contains(t, stderr, want)
		assert.Empty(t, stdout)
	}
}

// renamed copies an exported program, with a word of its graph replaced.
func renamed(t *testing.T, path, old, replacement string) string {
	from, err := zip.OpenReader(path)
	require.NoError(t, err)
	defer from.Close()
	var copied bytes.Buffer
	to := zip.NewWriter(&copied)
	for _, entry := range from.File {
		r, err := entry.Open()
		require.NoError(t, err)
		data, err := io.ReadAll(r)
		require.NoError(t, err)
		if strings.HasSuffix(entry.Name, "model.json") {
			data = bytes.ReplaceAll(data, []byte(old), []byte(replacement))
		}
		w, err := to.Create(entry.Name)
		require.NoError(t, err)
		_, err = w.Write(data)
		require.NoError(t, err)
	}
	require.NoError(t, to.Close())
	path = filepath.Join(t.TempDir(), "renamed.pt2")
	require.NoError(t, os.WriteFile(path, copied.Bytes(), 0o600))
	return path
}

func TestNamesFromAFileStayText(t *testing.T) {
	const name, controls = "red\x1b[31m\u009b\u202e\r\tend\U000e0001", "\x1b\u009b\u202e\r\t\U000e0001"
	arrays := filepath.Join(t.TempDir(), "a.safetensors")
	require.NoError(t, arrayio.Save(arrays, named{name: ndtest.NewManager(t).Zeros(ndarray.Int8, 2)}))
	program := renamed(t, exportedFixtures+"custom.pt2", "fixtures.scale", `fixtures.red\u001b[31m`)

	for _, args := range [][]string{{"inspect", arrays}, {"inspect", arrays, "--json"}, {"inspect", program}, {"inspect", program, "--json"}, {"bench", program}} {
		stdout, stderr, _ := ndtorch(t, args...)
		assert.Regexp(t, `red\\(x|u00)1b\[31m`, stdout+stderr, args)
		assert.False(t, strings.ContainsAny(stdout+stderr, controls), "%q", stdout+stderr)
	}
	var listed arraysDescription
	require.NoError(t, json.Unmarshal([]byte(succeed(t, "inspect", arrays, "--json")), &listed))
	assert.Equal(t, []arrayDescription{{name, "int8", []int{2}, 2}}, listed.Arrays)
}

func TestInspectSaysWhatACheckpointIsFor(t *testing.T) {
	const checkpoints = "../../pipeline/testdata/"
	without := func(name, file string) string {
		dir := t.TempDir()
		require.NoError(t, os.CopyFS(dir, os.DirFS(checkpoints+name)))
		require.NoError(t, os.Remove(filepath.Join(dir, file)))
		return dir
	}
	older := t.TempDir()
	require.NoError(t, os.CopyFS(filepath.Join(older, "0_CLIPModel"), os.DirFS(checkpoints+"clip")))
	require.NoError(t, os.WriteFile(filepath.Join(older, "modules.json"), []byte(`[{"path": "0_CLIPModel", "type": "sentence_transformers.models.CLIPModel"}]`), 0o600))
	for dir, pattern := range map[string]string{
		older:                                    `for +pipeline.LoadImageEmbedder`,
		checkpoints + "bert":                     `for +pipeline.LoadEmbedder, or run --task embed\nparameters`,
		checkpoints + "bert_reranker":            `for +pipeline.LoadReranker.*\nalso for +pipeline.LoadClassifier`,
		checkpoints + "static_mapped":            `for +pipeline.LoadEmbedder.*\nparameters +178\n`,
		checkpoints + "bert_sparse":              `checkpoint\nfor +pipeline.LoadSparseEmbedder.*\nparameters`,
		checkpoints + "gpt2_words":               `for +generate.Load, or run --task generate\nparameters`,
		headless(t):                              `kind +checkpoint\nlacks +a head for any task`,
		without("bert_tagger", "tokenizer.json"): `--task tag\nlacks +tokenizer.json`,
		without("vit_classifier", "preprocessor_config.json"): `--task embed-images\nlacks +preprocessor_config.json`,
	} {
		assert.Regexp(t, pattern, succeed(t, "inspect", dir))
	}
	assert.Regexp(t, `"pipelines": *\[\s*\{\s*"task": *"tag",\s*"loader": *"pipeline.LoadTagger"`, succeed(t, "inspect", checkpoints+"bert_tagger", "--json"))
}
