package pipeline_test

import (
	"cmp"
	"image"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/arrayio"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/pipeline"
	"github.com/ndtorch/ndtorch/vision"
)

// widened returns a fixture with random layers that are wide enough for every precision to take them.
func widened(t *testing.T, name string, config map[string]any) string {
	const width, inner = 256, 384
	config["hidden_size"], config["intermediate_size"] = width, inner
	dir := edited(t, name, "config.json", config)
	m := must(ndarray.NewManager(ndarray.WithSeed(1)))
	defer m.Close()
	path := filepath.Join(dir, "model.safetensors")
	weights := must(arrayio.Load(m, path))
	for _, name := range slices.Sorted(maps.Keys(weights)) {
		shape := weights[name].Shape()
		for i, size := range shape {
			shape[i] = cmp.Or(map[int]int{8: width, 12: inner}[size], size)
		}
		weights[name] = m.Ones(ndarray.Float32, shape...)
		if len(shape) > 1 || strings.HasSuffix(name, "bias") { // Each layer then keeps the size of what it is given.
			weights[name] = m.Randn(ndarray.Float32, shape...).Div(m.Full(ndarray.Float32, math.Sqrt(float64(shape[len(shape)-1]))))
		}
	}
	require.NoError(t, arrayio.Save(path, weights))
	return dir
}

func scoresByName(results [][]pipeline.Label) (rows [][]float32) {
	for _, labels := range results {
		slices.SortFunc(labels, func(a, b pipeline.Label) int { return strings.Compare(a.Name, b.Name) })
		var row []float32
		for _, label := range labels {
			row = append(row, label.Score)
		}
		rows = append(rows, row)
	}
	return rows
}

func rootMeanSquareDifference(a, b []float32) (sum float64) {
	for i := range a {
		sum += math.Pow(float64(a[i]-b[i]), 2) / float64(len(a))
	}
	return math.Sqrt(sum)
}

func TestEveryPipelineComputesInReducedPrecision(t *testing.T) {
	type set = map[string]any
	ctx, words := t.Context(), strings.Fields("the a b c d e f g h i j k l m n o p q r s t u v w x y z")
	var images []image.Image
	for i := range words {
		images = append(images, must(vision.ResizeTo(must(vision.Open(fixture("vit_classifier/image1.png"))), 5+i, 30-i, vision.Bilinear)))
	}
	tagger := widened(t, "bert_tagger", set{"id2label": set{"0": "0", "1": "1", "2": "2", "3": "3", "4": "4"}})
	reranker, vit := widened(t, "bert_reranker", set{}), widened(t, "vit_classifier", set{})
	deberta := widened(t, "deberta_reranker", set{})
	// Each returns what gives a row of numbers for each of some inputs. Those, or the logits behind them, are of about the size 1.
	pipelines := map[string]func(pipeline.Option) func(from, to int) [][]float32{
		"embed": func(o pipeline.Option) func(int, int) [][]float32 {
			p := open(t, pipeline.LoadEmbedder, tagger, o)
			return func(from, to int) [][]float32 { return must(p.Embed(ctx, words[from:to])) }
		},
		"rerank": func(o pipeline.Option) func(int, int) [][]float32 {
			p := open(t, pipeline.LoadReranker, reranker, o)
			return func(from, to int) [][]float32 {
				return slices.Collect(slices.Chunk(must(p.Score(ctx, "cat", words[from:to])), 1))
			}
		},
		"classify": func(o pipeline.Option) func(int, int) [][]float32 {
			p := open(t, pipeline.LoadClassifier, reranker, o)
			return func(from, to int) [][]float32 { return scoresByName(must(p.Classify(ctx, words[from:to]))) }
		},
		"tag": func(o pipeline.Option) func(int, int) [][]float32 {
			p := open(t, pipeline.LoadTagger, tagger, o)
			return func(from, to int) (rows [][]float32) {
				for _, entities := range must(p.Tag(ctx, words[from:to])) {
					rows = append(rows, []float32{entities[0].Score})
				}
				return rows
			}
		},
		"relative positions": func(o pipeline.Option) func(int, int) [][]float32 {
			p := open(t, pipeline.LoadEmbedder, deberta, o)
			return func(from, to int) (rows [][]float32) {
				for _, word := range words[from:to] { // A text must be long for its attention to be rounded.
					rows = append(rows, must(p.Embed(ctx, []string{strings.Repeat(word+" in the ", 20)}))...)
				}
				return rows
			}
		},
		"embed images": func(o pipeline.Option) func(int, int) [][]float32 {
			p := open(t, pipeline.LoadImageEmbedder, vit, o)
			return func(from, to int) [][]float32 { return must(p.Embed(ctx, images[from:to])) }
		},
		"images": func(o pipeline.Option) func(int, int) [][]float32 {
			p := open(t, pipeline.LoadImageClassifier, vit, o)
			return func(from, to int) [][]float32 { return scoresByName(must(p.Classify(ctx, images[from:to]))) }
		},
	}
	// A product of normal numbers is off by this share: for 8 bits, a 127th of 2.5 deviations over the root of 12, in each
	// of its two factors. Nine products in a row add such errors, which makes three times that.
	for precision, each := range map[model.Precision]float64{model.BFloat16: 0.0024, model.Int8: 0.008, model.Int4: 0.05} {
		for name, load := range pipelines {
			t.Run(string(precision)+"/"+name, func(t *testing.T) {
				exact := slices.Concat(load(nil)(0, len(words))...)
				if !native.HasKernels(tensor.Precision(precision)) {
					t.Skip("this CPU lacks the precision")
				}
				run := load(pipeline.WithPrecision(precision))
				together := run(0, len(words))
				off := rootMeanSquareDifference(exact, slices.Concat(together...))
				assert.Less(t, off, 3*each)
				assert.Greater(t, off, each/100, "the precision was not used")
				assert.InDeltaSlice(t, together[3], run(3, 4)[0], 1e-6)
			})
		}
	}
}
