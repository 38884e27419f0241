package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/generate"
	"github.com/ndtorch/ndtorch/hub"
	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/file/arrayfile"
	"github.com/ndtorch/ndtorch/internal/testing/fakehub"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/pipeline"
)

const (
	tinyLlama    = "generate/testdata/checkpoints/llama"
	tinyEmbedder = "pipeline/testdata/bert"
)

// requireSameAsAtLoad quantizes a checkpoint, and requires the same loaders to take the two, and to give the same bits.
func requireSameAsAtLoad(t *testing.T, dir, adapter string, precision model.Precision) (out string, results outcomes) {
	t.Helper()
	out = quantized(t, dir, precision, "--adapter", adapter)
	results = outcomesOf(t, out, "", model.AsExported)
	require.Equal(t, outcomesOf(t, dir, adapter, precision), results)
	return out, results
}

// mayStayWhole matches the wide matrices of the fixtures that no graph rounds: tables of positions, the layers that read only those, and a tower that none reads.
var mayStayWhole = regexp.MustCompile(`position_embedding|rel_embeddings|pos_(key|query)_proj|embed_positions|wpe|vision_tower|embedder\.`)

func assertNoWideFloats(t *testing.T, dir string) {
	file, err := arrayfile.IndexPath(filepath.Join(dir, checkpoint.QuantizedFile))
	require.NoError(t, err)
	defer file.Close()
	for _, a := range file.Arrays {
		wide := len(a.Shape) == 2 && slices.Min(a.Shape) >= 32 || len(a.Shape) == 4 && a.Shape[1] > 64
		assert.False(t, wide && a.DType.Size() > 1 && !mayStayWhole.MatchString(a.Name), "%s is %s", a.Name, a.Describe())
	}
}

func TestAQuantizedFolderGivesWhatRoundingAtLoadDoes(t *testing.T) {
	widths := map[string]float64{"pipeline/testdata/*": 5, "generate/testdata/checkpoints/*": 2, "generate/testdata/translators/*": 3}
	used := map[string]bool{}
	for pattern, times := range widths {
		configs, _ := filepath.Glob(filepath.Join(fixture(pattern), checkpoint.ConfigFile))
		for i, config := range configs {
			if name := filepath.Base(filepath.Dir(config)); name == "albert" || strings.HasPrefix(name, "static") { // They have no family.
				continue
			}
			t.Run(filepath.Base(filepath.Dir(config)), func(t *testing.T) {
				dir, precision := widened(t, filepath.Dir(config), times), []model.Precision{model.Int4, model.Int8}[i%2]
				out, results := requireSameAsAtLoad(t, dir, "", precision)
				assertNoWideFloats(t, out)
				for loader := range results {
					used[loader] = true
				}
			})
		}
	}
	assert.Len(t, used, 10, "every loader took some")
}

func TestAQuantizedLanguageModelReranksAlike(t *testing.T) {
	for _, precision := range []model.Precision{model.Int4, model.Int8} {
		_, results := requireSameAsAtLoad(t, widened(t, fixture("pipeline/testdata/judges/checkpoint"), 5), "", precision)
		assert.Contains(t, results, "rerank")
	}
}

func TestWeightsThatAreReadInPartsAreQuantizedAlike(t *testing.T) {
	for _, name := range []string{"llama", "qwen3"} { // One has a head of its own, and the other a tied one.
		dir := widened(t, fixture("generate/testdata/checkpoints/"+name), 20)
		out, results := requireSameAsAtLoad(t, dir, "", model.Int4)
		assertNoWideFloats(t, out)
		assert.NotEqual(t, outcomesOf(t, dir, "", model.AsExported)["generate"], results["generate"])
	}
}

func TestQuantizeMergesAnAdapter(t *testing.T) {
	adapters, _ := filepath.Glob(fixture("model/testdata/adapters/*"))
	require.NotEmpty(t, adapters)
	for _, adapter := range adapters {
		t.Run(filepath.Base(adapter), func(t *testing.T) {
			folder, err := checkpoint.Open(nil, adapter)
			require.NoError(t, err)
			settings, err := folder.Adapter()
			require.NoError(t, err)
			requireSameAsAtLoad(t, fixture(settings.Base), adapter, model.Int8)
		})
	}
	for name, layers := range map[string]map[string][2]int{
		"llama": {"model.layers.0.mlp.up_proj": {80, 64}, "model.layers.1.mlp.down_proj": {64, 80}},
		"gpt2":  {"transformer.h.0.attn.c_attn": {192, 64}, "lm_head": {1100, 64}},
	} {
		t.Run(name, func(t *testing.T) {
			dir, adapter := widened(t, fixture("generate/testdata/checkpoints/"+name), 2), randomLoRA(t, layers)
			_, apart := requireSameAsAtLoad(t, dir, adapter, model.Int4)
			assert.NotEqual(t, outcomesOf(t, dir, "", model.Int4)["generate"], apart["generate"])
			require.NoError(t, os.CopyFS(dir, os.DirFS(adapter)))
			_, beside := requireSameAsAtLoad(t, dir, "", model.Int4)
			assert.Equal(t, apart, beside)
		})
	}
}

func treeOf(t *testing.T, dir string) fakehub.Files {
	files := fakehub.Files{}
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(dir, name))
		files[name] = string(content)
		return err
	}))
	return files
}

func writeTree(t *testing.T, dir string, files fakehub.Files) {
	for name, content := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
}

func TestQuantizeKeepsAllButTheWeights(t *testing.T) {
	dir := copyOf(t, fixture(tinyEmbedder))
	writeTree(t, dir, fakehub.Files{"LICENSE": "Free.", "README.md": "A card.", "docs/notes.txt": "Notes.", "tokenizer.model": "Pieces."})
	want := treeOf(t, dir)
	delete(want, "model.safetensors")
	writeTree(t, dir, fakehub.Files{
		"pytorch_model.bin": "", "tf_model.h5": "", "onnx/model.onnx": "", "onnx/config.json": "", ".env": "secret", ".git/config": "secret",
	})
	require.NoError(t, os.Rename(filepath.Join(dir, "LICENSE"), filepath.Join(dir, ".blob")))
	require.NoError(t, os.Symlink(".blob", filepath.Join(dir, "LICENSE")))

	out, _ := requireSameAsAtLoad(t, dir, "", model.Int8)
	got := treeOf(t, out)
	assert.Equal(t, got, treeOf(t, quantized(t, dir, model.Int8)), "the same bytes each time")
	delete(got, checkpoint.QuantizedFile)
	assert.Equal(t, want, got)
}

func TestQuantizeFollowsOtherLayouts(t *testing.T) {
	t.Run("weights that the config names", func(t *testing.T) {
		dir := copyOf(t, fixture(tinyLlama))
		require.NoError(t, os.Rename(filepath.Join(dir, "model.safetensors"), filepath.Join(dir, "own")))
		editJSON(t, filepath.Join(dir, checkpoint.ConfigFile), func(config map[string]any) { config["transformers_weights"] = "own" })
		out, _ := requireSameAsAtLoad(t, dir, "", model.Int8)
		assert.NoFileExists(t, filepath.Join(out, "own"))
	})
	embed := func(dir string, options ...pipeline.Option) [][]float32 {
		e, err := pipeline.LoadEmbedder(dir, options...)
		require.NoError(t, err)
		defer e.Close()
		vectors, err := e.Embed(t.Context(), []string{"The Quick fox"})
		require.NoError(t, err)
		return vectors
	}
	t.Run("a network in a module", func(t *testing.T) {
		dir, files := t.TempDir(), fakehub.Files{}
		for name, content := range treeOf(t, fixture(tinyEmbedder)) {
			if !strings.Contains(name, "/") && name != checkpoint.ModulesFile && name != checkpoint.SentenceConfigFile {
				name = "0_Transformer/" + name
			}
			files[name] = strings.Replace(content, `"path": ""`, `"path": "0_Transformer"`, 1)
		}
		writeTree(t, dir, files)
		assert.Equal(t, embed(dir, pipeline.WithPrecision(model.Int8)), embed(quantized(t, dir, model.Int8)))
	})
	t.Run("an adapter with a tokenizer and modules", func(t *testing.T) {
		dir, adapter := copyOf(t, fixture(tinyEmbedder)), copyOf(t, fixture(tinyEmbedder))
		require.NoError(t, os.CopyFS(adapter, os.DirFS(randomLoRA(t, map[string][2]int{"encoder.layer.0.attention.self.query": {8, 8}}))))
		require.NoError(t, os.Remove(filepath.Join(adapter, "model.safetensors")))
		writeTree(t, dir, fakehub.Files{"tokenizer.json": "{}", "added_tokens.json": `{"fox": 3}`, "1_Pooling/config.json": `{"pooling_mode": "max"}`})
		want := embed(dir, pipeline.WithPrecision(model.Int8), pipeline.WithAdapter(adapter))
		assert.Equal(t, want, embed(quantized(t, dir, model.Int8, "--adapter", adapter)))
	})
}

func TestAQuantizedFolderComesFromAnySource(t *testing.T) {
	out := quantized(t, widened(t, fixture(tinyLlama), 2), model.Int4)
	want, files := outcomesOf(t, out, "", model.Int4), treeOf(t, out)

	fakehub.Start(t).Publish("owner/small", "main", files)
	for _, offline := range []string{"", "1"} {
		t.Setenv("HF_HUB_OFFLINE", offline)
		dir, err := hub.Fetch(t.Context(), "owner/small")
		require.NoError(t, err)
		assert.Equal(t, want, outcomesOf(t, dir, "", model.AsExported))
	}

	embedded := fstest.MapFS{}
	for name, content := range files {
		embedded["small/"+name] = &fstest.MapFile{Data: []byte(content)}
	}
	g, err := generate.Load("small", generate.WithFS(embedded))
	require.NoError(t, err)
	defer g.Close()
	scores, err := g.LogProbs(t.Context(), []int{5, 40, 7, 33, 12})
	require.NoError(t, err)
	assert.Equal(t, want["generate"], scores)
}

func TestAQuantizedDraftKeepsItsOwnPrecision(t *testing.T) {
	dir := fixture(tinyLlama)
	g, err := generate.Load(quantized(t, dir, model.Int4), generate.WithDraft(quantized(t, dir, model.Int8)))
	require.NoError(t, err)
	require.NoError(t, g.Close())
}

func TestInspectDescribesAQuantizedFolder(t *testing.T) {
	dir := widened(t, fixture(tinyLlama), 2)
	describe := func(dir string) (d modelDescription) {
		stdout, stderr, _ := ndtorch(t, "inspect", dir, "--json")
		require.NoError(t, json.Unmarshal([]byte(stdout), &d), stderr)
		delete(d.Operators, "aten::to.dtype") // A rounded weight is not widened.
		return d
	}
	out := quantized(t, dir, model.Int4)
	got := describe(out)
	require.NotNil(t, got.Quantized)
	got.Quantized = nil
	assert.Equal(t, describe(dir), got)
	stdout, _, _ := ndtorch(t, "inspect", out)
	assert.Regexp(t, `quantized +to int4, in version 1 of the format\n +\d+ weights in rotated5\n`, stdout)
}

func TestAQuantizedFolderRefusesWhatWouldChangeIt(t *testing.T) {
	out, adapter := quantized(t, fixture(tinyLlama), model.Int4), randomLoRA(t, map[string][2]int{"model.layers.0.mlp.up_proj": {40, 32}})
	const conflict = "quantized to int4, and cannot run in int8"
	assert.ErrorContains(t, errorOf(model.Load(out, model.WithPrecision(model.Int8))), conflict)
	assert.ErrorContains(t, errorOf(generate.Load(out, generate.WithPrecision(model.Int8))), conflict)
	assert.ErrorContains(t, errorOf(pipeline.LoadEmbedder(out, pipeline.WithPrecision(model.Int8))), conflict)
	assert.ErrorContains(t, errorOf(generate.Load(out, generate.WithAdapter(adapter))), "ndtorch quantize --adapter")
	require.NoError(t, os.CopyFS(out, os.DirFS(adapter)))
	assert.ErrorContains(t, errorOf(model.Load(out)), "ndtorch quantize --adapter")
}

func TestQuantizeMistakesLeaveNothing(t *testing.T) {
	llama, cut := fixture(tinyLlama), copyOf(t, fixture(tinyLlama))
	require.NoError(t, os.Truncate(filepath.Join(cut, "model.safetensors"), 9000))
	exported := copyOf(t, llama)
	writeTree(t, exported, fakehub.Files{checkpoint.ProgramFile: ""})
	linked := copyOf(t, llama)
	require.NoError(t, os.Symlink(filepath.Join(cut, "config.json"), filepath.Join(linked, "NOTES.md")))
	already := quantized(t, llama, model.Int8)
	t.Chdir(t.TempDir())
	before := fakehub.Files{"taken/notes.txt": "mine", "file": "mine", "hub/models--a--b/snapshots/1/config.json": "{}"}
	writeTree(t, ".", before)
	for line, want := range map[string]string{
		llama + " -o new":                                           "--precision int8 or",
		llama + " -o new --precision bf16":                          "--precision int8 or",
		llama + " --precision int8":                                 "--output",
		llama + " --precision int8 -o taken":                        "not an empty folder",
		llama + " --precision int8 -o file":                         "not an empty folder",
		llama + " --precision int8 -o hub/models--a--b/snapshots/2": "the hub's cache",
		llama + " --precision int8 -o new --adapter taken":          "has no adapter_config.json",
		cut + " --precision int8 -o " + cut:                         "not an empty folder",
		cut + " --precision int8 -o new":                            "cut short",
		exported + " --precision int8 -o new":                       "model.pt2",
		linked + " --precision int8 -o new":                         "outside the model's folder",
		already + " --precision int4 -o new":                        "quantized already, to int8",
		"file --precision int8 -o new":                              "only a checkpoint's folder",
		"owner/name --precision int8 -o new":                        "hf://OWNER/NAME",
	} {
		_, stderr, status := ndtorch(t, append([]string{"quantize"}, strings.Fields(line)...)...)
		assert.NotZero(t, status, line)
		assert.Contains(t, stderr, want, line)
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	assert.Equal(t, exitFailure, execute(ended, []string{"quantize", llama, "--precision", "int8", "-o", "new"}, io.Discard, io.Discard))
	assert.Equal(t, before, treeOf(t, "."))
	entries, _ := os.ReadDir(".")
	assert.Len(t, entries, 3)
}

func TestADamagedOrNewerFolderIsRefused(t *testing.T) {
	out := quantized(t, widened(t, fixture("pipeline/testdata/bert_reranker"), 20), model.Int4)
	path := filepath.Join(out, checkpoint.QuantizedFile)
	whole := []byte(treeOf(t, out)[checkpoint.QuantizedFile])
	load := func(data []byte) error { // An embedder does not read the pooler or the head.
		require.NoError(t, os.WriteFile(path, data, 0o644))
		e, err := pipeline.LoadEmbedder(out)
		if err == nil {
			err = e.Close()
		}
		return err
	}
	require.NoError(t, load(whole))

	header := 8 + int(binary.LittleEndian.Uint64(whole))
	places := []int{0, 5, header - 1, len(whole) - 1}
	for i := range 20 {
		places = append(places, 8+i*(header-8)/20)
	}
	for place := header; place < len(whole); place += 16<<10 - 1 {
		places = append(places, place)
	}
	for _, place := range places {
		flipped := slices.Clone(whole)
		flipped[place] ^= 1 << (place % 8)
		assert.ErrorIs(t, load(flipped), checkpoint.ErrDamaged, "byte %d", place)
	}
	for _, data := range [][]byte{nil, whole[:header], whole[:len(whole)-1], append(slices.Clone(whole), 0)} {
		assert.ErrorIs(t, load(data), checkpoint.ErrDamaged, "%d bytes", len(data))
	}
	assert.ErrorContains(t, load(bytes.Replace(whole, []byte(`"version":"1"`), []byte(`"version":"2"`), 1)), "version 2 of their format")
}

// shrinking is a folder whose file of weights is cut in half as soon as a tensor is read from it.
type shrinking struct {
	fs.FS
	path string
}

type shrinkingFile struct{ *os.File }

func (s shrinking) Open(name string) (fs.File, error) {
	if filepath.Base(name) != filepath.Base(s.path) {
		return s.FS.Open(name)
	}
	file, err := os.Open(s.path)
	return shrinkingFile{file}, err
}

func (f shrinkingFile) ReadAt(dst []byte, offset int64) (int, error) {
	if len(dst) > 100<<10 {
		_ = os.Truncate(f.Name(), offset+int64(len(dst))/2)
	}
	return f.File.ReadAt(dst, offset)
}

func TestAFileThatShrinksAsItIsReadIsAnError(t *testing.T) {
	dir := widened(t, fixture(tinyLlama), 20)
	for _, path := range []string{filepath.Join(quantized(t, dir, model.Int8), checkpoint.QuantizedFile), filepath.Join(dir, "model.safetensors")} {
		_, err := generate.Load(".", generate.WithFS(shrinking{os.DirFS(filepath.Dir(path)), path}))
		assert.ErrorContains(t, err, "cut short")
	}
}

func TestResumeKnowsAQuantizedFolder(t *testing.T) {
	d, line := newTaskDir(t), "model -i x.txt -o y.csv --batch-size 1"
	source := filepath.Join(d.models, "bert")
	require.NoError(t, os.CopyFS("model", os.DirFS(quantized(t, source, model.Int8))))
	d.models = "."
	d.write("x.txt", stoppedRows)
	assert.Contains(t, d.resume(1, line), "the progress is kept")
	path := filepath.Join("model", checkpoint.QuantizedFile)
	before := d.read(path)
	d.write(path, treeOf(t, quantized(t, source, model.Int4))[checkpoint.QuantizedFile])
	assert.Contains(t, d.resume(1, line), "the model changed")
	d.write(path, before)
	d.resume(0, line+" --skip-bad-rows")
}

func TestLayersThatAlsoRunAtLoadAreQuantizedAlike(t *testing.T) {
	adapter := randomLoRA(t, map[string][2]int{"deberta.encoder.layer.0.attention.self.query_proj": {40, 40}})
	out, _ := requireSameAsAtLoad(t, widened(t, fixture("pipeline/testdata/deberta_reranker"), 5), adapter, model.Int8)
	assertNoWideFloats(t, out)
}
