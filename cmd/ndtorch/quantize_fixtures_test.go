package main

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"image"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pkg/errors"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/audio"
	"github.com/ndtorch/ndtorch/generate"
	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/family"
	"github.com/ndtorch/ndtorch/internal/file/arrayfile"
	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/internal/testing/reference"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
	"github.com/ndtorch/ndtorch/pipeline"
)

func fixture(name string) string { return filepath.Join(testenv.Root(), name) }

func copyOf(t *testing.T, dir string) string {
	to := filepath.Join(t.TempDir(), "model")
	require.NoError(t, os.CopyFS(to, os.DirFS(dir)))
	return to
}

func editJSON(t *testing.T, path string, edit func(map[string]any)) {
	var settings map[string]any
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &settings))
	edit(settings)
	text, _ = json.Marshal(settings)
	require.NoError(t, os.WriteFile(path, text, 0o644))
}

// widened returns a fixture with random weights that are so many times as wide, since its own are too narrow to be
// rounded. Its table is long enough to be, and it has no modules.
func widened(t *testing.T, dir string, times float64) string {
	dir = copyOf(t, dir)
	_ = os.Remove(filepath.Join(dir, checkpoint.ModulesFile))
	editJSON(t, filepath.Join(dir, checkpoint.ConfigFile), func(config map[string]any) {
		images, _ := config["vision_config"].(map[string]any)
		if text, ok := config["text_config"].(map[string]any); ok {
			config = text
		}
		for _, key := range strings.Fields("hidden_size n_embd dim intermediate_size hidden_dim n_inner embedding_size pooler_output_size projection_size " +
			"d_model d_kv d_ff encoder_ffn_dim decoder_ffn_dim") {
			for _, tower := range []map[string]any{config, images} {
				if width, ok := tower[key].(float64); ok {
					tower[key] = width * times
				}
			}
		}
		stages, _ := config["hidden_sizes"].([]any)
		for i, width := range stages {
			stages[i] = width.(float64) * times * 2
		}
		config["vocab_size"] = 1100
		if config["decoder_vocab_size"] != nil {
			config["decoder_vocab_size"] = 1200
		}
	})
	writeRandom(t, filepath.Join(dir, "model.safetensors"), neededTypes(t, dir))
	return dir
}

// headless returns a checkpoint that is for no task: an encoder of sound alone.
func headless(t *testing.T) string {
	dir := copyOf(t, fixture("pipeline/testdata/wav2vec2"))
	types := neededTypes(t, dir)
	maps.DeleteFunc(types, func(name string, _ tensor.Type) bool { return strings.HasPrefix(name, "lm_head") })
	writeRandom(t, filepath.Join(dir, "model.safetensors"), types)
	editJSON(t, filepath.Join(dir, checkpoint.ConfigFile), func(config map[string]any) { config["architectures"] = []string{"Wav2Vec2Model"} })
	return dir
}

var misfit = regexp.MustCompile(`the weight "(.*)" has the shape .*, but the model needs (\[.*\])`)

// neededTypes gives a folder's weights the shapes that its graphs ask for.
func neededTypes(t *testing.T, dir string) map[string]tensor.Type {
	folder, err := checkpoint.Open(nil, dir)
	require.NoError(t, err)
	defer folder.Close()
	config, err := folder.Config()
	require.NoError(t, err)
	m, err := family.Open(folder, config, nil)
	require.NoError(t, err)
	weights, fitted := m.Weights().Tensors, map[string]bool{}
	for again := true; again; {
		again = false
		for g := range m.Graphs() {
			if found := misfit.FindStringSubmatch(fmt.Sprint(g.Err())); found != nil && !fitted[found[1]] {
				require.NoError(t, json.Unmarshal([]byte(found[2]), &weights[found[1]].Shape))
				fitted[found[1]], again = true, true
				break
			}
		}
	}
	types := map[string]tensor.Type{}
	for _, w := range weights {
		types[w.Name] = w.Type
	}
	return types
}

// writeRandom writes tensors in bfloat16 where their type has 16 bits, and else in float32. A vector lies about 1.
func writeRandom(t *testing.T, path string, types map[string]tensor.Type) {
	var arrays []*arrayfile.Array
	for _, name := range slices.Sorted(maps.Keys(types)) {
		own := tensor.Type{DType: tensor.Float32, Shape: types[name].Shape}
		if types[name].DType.Size() == 2 {
			own.DType = tensor.BFloat16
		}
		arrays = append(arrays, &arrayfile.Array{Name: name, View: tensor.View{Type: own}})
	}
	data, err := arrayfile.SafetensorsHeader(arrays)
	require.NoError(t, err)
	random := rand.New(rand.NewPCG(1, 2))
	for _, a := range arrays {
		for range a.Len() {
			x := random.NormFloat64() / 10
			if len(a.Shape) == 1 && !strings.HasSuffix(a.Name, "bias") {
				x++
			}
			bytes := binary.LittleEndian.AppendUint32(nil, math.Float32bits(float32(x)))
			data = append(data, bytes[4-a.DType.Size():]...)
		}
	}
	require.NoError(t, os.WriteFile(path, data, 0o644))
}

// randomLoRA returns an adapter for some layers, which have so many outputs and inputs.
func randomLoRA(t *testing.T, layers map[string][2]int) string {
	const rank = 4
	dir, types := t.TempDir(), map[string]tensor.Type{}
	for name, sides := range layers {
		types["base_model.model."+name+".lora_A.weight"] = tensor.Type{DType: tensor.Float32, Shape: []int{rank, sides[1]}}
		types["base_model.model."+name+".lora_B.weight"] = tensor.Type{DType: tensor.Float32, Shape: []int{sides[0], rank}}
	}
	writeRandom(t, filepath.Join(dir, "adapter_model.safetensors"), types)
	require.NoError(t, os.WriteFile(filepath.Join(dir, checkpoint.AdapterConfigFile), []byte(`{"peft_type": "LORA"}`), 0o644))
	return dir
}

// quantized runs the command, and returns its folder.
func quantized(t *testing.T, dir string, precision model.Precision, flags ...string) string {
	t.Helper()
	out := filepath.Join(t.TempDir(), "quantized")
	_, stderr, status := ndtorch(t, append([]string{"quantize", dir, "--precision", string(precision), "--output", out}, flags...)...)
	require.Zero(t, status, stderr)
	return out
}

// outcomes has what each loader gives for a checkpoint, if it takes it.
type outcomes map[string]any

func record[L interface{ Close() error }, R any](t *testing.T, o outcomes, name string, load func() (L, error), run func(L) (R, error)) {
	loaded, err := load()
	if err != nil {
		return
	}
	defer loaded.Close()
	result, err := run(loaded)
	require.NoError(t, err, name)
	o[name] = result
}

func outcomesOf(t *testing.T, dir, adapter string, p model.Precision) outcomes {
	ctx, o, texts := t.Context(), outcomes{}, []string{"the quick fox", "a dog"}
	options := []pipeline.Option{pipeline.WithPrecision(p), pipeline.WithAdapter(adapter)}
	record(t, o, "embed", func() (*pipeline.Embedder, error) { return pipeline.LoadEmbedder(dir, options...) },
		func(e *pipeline.Embedder) ([][]float32, error) { return e.Embed(ctx, texts) })
	record(t, o, "rerank", func() (*pipeline.Reranker, error) { return pipeline.LoadReranker(dir, options...) },
		func(r *pipeline.Reranker) ([]float32, error) { return r.Score(ctx, "fox", texts) })
	record(t, o, "classify", func() (*pipeline.Classifier, error) { return pipeline.LoadClassifier(dir, options...) },
		func(c *pipeline.Classifier) ([][]pipeline.Label, error) { return c.Classify(ctx, texts) })
	record(t, o, "tag", func() (*pipeline.Tagger, error) { return pipeline.LoadTagger(dir, options...) },
		func(tagger *pipeline.Tagger) ([][]pipeline.Entity, error) { return tagger.Tag(ctx, texts) })
	record(t, o, "images", func() (*pipeline.ImageClassifier, error) { return pipeline.LoadImageClassifier(dir, options...) },
		func(c *pipeline.ImageClassifier) ([][]pipeline.Label, error) {
			return c.Classify(ctx, []image.Image{image.NewGray(image.Rect(0, 0, 20, 20))})
		})
	record(t, o, "embed images", func() (*pipeline.ImageEmbedder, error) { return pipeline.LoadImageEmbedder(dir, options...) },
		func(e *pipeline.ImageEmbedder) ([][]float32, error) {
			return e.Embed(ctx, []image.Image{image.NewGray(image.Rect(0, 0, 20, 20))})
		})
	record(t, o, "transcribe", func() (*pipeline.Transcriber, error) { return pipeline.LoadTranscriber(dir, options...) },
		func(transcriber *pipeline.Transcriber) ([]pipeline.Transcript, error) {
			return transcriber.Transcribe(ctx, []audio.Clip{{Samples: reference.Babble(9000), Rate: reference.SpeechRate}})
		})
	record(t, o, "generate", func() (*generate.Generator, error) {
		return generate.Load(dir, generate.WithPrecision(p), generate.WithAdapter(adapter))
	},
		func(g *generate.Generator) ([]float32, error) { return scoresOf(t, g) })
	for name, option := range map[string]model.Option{"model": nil, "unoptimized": model.WithoutOptimization()} {
		record(t, o, name, func() (*model.Model, error) {
			return model.Load(dir, model.WithPrecision(p), model.WithAdapter(adapter), option)
		},
			func(net *model.Model) (map[string][]float32, error) { return predictions(t, net) })
	}
	require.Contains(t, o, "model")
	return o
}

// scoresOf scores a text, or an encoder-decoder's answer to it.
func scoresOf(t *testing.T, g *generate.Generator) ([]float32, error) {
	text := []int{5, 40, 7, 33, 12}
	scores, err := g.LogProbs(t.Context(), text)
	if !errors.Is(err, generate.ErrInvalidRequest) {
		return scores, err
	}
	result, err := g.Generate(t.Context(), generate.Request{Tokens: text, MaxTokens: 4, LogProbs: true})
	for _, score := range result.LogProbs {
		scores = append(scores, score.LogProb)
	}
	return scores, err
}

func predictions(t *testing.T, net *model.Model) (map[string][]float32, error) {
	m := ndtest.NewManager(t)
	var inputs []any
	for _, spec := range net.Signature().Inputs {
		if spec.Name == "pixel_values" {
			inputs = append(inputs, ndarray.Kw(spec.Name, m.Ones(ndarray.Float32, 1, 3, 12, 12)))
		} else if spec.Name == "input_values" {
			inputs = append(inputs, ndarray.FromSlice(m, reference.Babble(2000), 2, 1000))
		} else if spec.Name == "input_features" {
			inputs = append(inputs, m.Ones(ndarray.Float32, 2, spec.Shape[1], spec.Shape[2]))
		} else if strings.HasSuffix(spec.Name, "input_ids") {
			inputs = append(inputs, ndarray.Kw(spec.Name, ndarray.FromSlice(m, []int64{5, 40, 7, 33, 12, 9}, 2, 3)))
		}
	}
	out, err := net.Predict(t.Context(), m, inputs...)
	results := map[string][]float32{}
	for _, key := range out.Keys() {
		if err == nil {
			results[key], err = ndarray.ToSlice[float32](out.Key(key).Array())
		}
	}
	return results, err
}
