package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"slices"

	"github.com/pkg/errors"
	"go.uber.org/atomic"
	"golang.org/x/sync/errgroup"

	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/pipeline"
	"github.com/ndtorch/ndtorch/threads"
)

// paragraphCount is how many texts peers/embedding.py writes.
const paragraphCount = 300

var paragraphs = &network{name: "paragraphs", title: "MiniLM-L6, 300 paragraphs", script: "embedding.py", inputsFile: "texts.json"}

var staticParagraphs = &network{
	name: "static", title: "Static embeddings, 300 paragraphs", script: "static.py", inputsFile: "texts.json", packages: []string{"model2vec"},
}

// The peers that only embed.
const cTranslate2, sentenceTransformers = "CTranslate2", "sentence-transformers"

// oneList is our entrant in each contest.
const oneList = "ndtorch, one list"

// embeddingSection goes from strings to vectors on all cores.
func embeddingSection(cores int) section {
	contests := []*contest{embeddingInFloat32(cores), embeddingInInt8(cores), staticEmbedding()}
	return section{name: "embedding", contests: contests, tables: tableForEach(contests, func(c *contest, rec *record) table {
		var figures []*figure
		for _, e := range c.entrants {
			figures = append(figures, rec.fastest(cmp.Or(e.team, e.name)))
		}
		return embeddingTable(slices.Compact(figures)...)
	})}
}

func embeddingInFloat32(cores int) *contest {
	const crowded, longer = "ndtorch, 64 callers of one text each", "ndtorch, a list ten times as long"
	c := embedding("float32", embedder(longer, job{Repeat: 10}), embedder(oneList, job{}), embedder(crowded, job{Callers: 64}))
	peers := slices.Concat(
		c.enterBatches(entrant{name: onnxFused, team: onnxRuntime, job: job{Kind: "embed-onnx", File: fusedFile}}, cores, 1, 4, 16),
		c.enterBatches(entrant{name: onnxRuntime, job: job{Kind: "embed-onnx", File: onnxFile}}, cores, 1, 4, 16),
		c.enterBatches(entrant{name: cTranslate2, job: job{Kind: "embed-ctranslate2", File: "ctranslate2", Arithmetic: "float32"}}, cores, 1, 4, 16),
		c.enterBatches(entrant{name: sentenceTransformers, job: job{Kind: "embed-sentence-transformers", File: checkpointFolder}}, cores, 8, 32),
	)
	c.targets = []target{
		{what: "one list against the fastest peer", measure: rate, of: oneList, against: peers, atLeast: 1.3},
		{what: "64 callers against the fastest peer", measure: rate, of: crowded, against: peers, atLeast: 1.25},
		{what: "texts a second, for ten times the texts", measure: rate, of: longer, against: []string{oneList}, atLeast: 0.9},
		{what: "peak RSS, for ten times the texts", measure: peakRSS, of: longer, against: []string{oneList}, atMost: 1.1},
	}
	return c
}

func embeddingInInt8(cores int) *contest {
	const ours, onnx = "ndtorch int8, one list", onnxRuntime + " int8"
	c := embedding("int8", embedder(oneList, job{}), embedder(ours, job{Precision: model.Int8}))
	translator := job{Kind: "embed-ctranslate2", File: "ctranslate2", Precision: model.Int8, Arithmetic: "int8"}
	peers := slices.Concat(
		c.enterBatches(entrant{name: onnx + withFused, team: onnx, form: dynamicFusedONNX, job: job{Kind: "embed-onnx", File: fusedFile}}, cores, 1, 4, 16),
		c.enterBatches(entrant{name: onnx, form: dynamicONNX, job: job{Kind: "embed-onnx", File: onnxFile}}, cores, 1, 4, 16),
		c.enterBatches(entrant{name: cTranslate2 + " int8", job: translator}, cores, 1, 4, 16),
	)
	c.targets = []target{
		{what: "int8 against the fastest peer in int8", measure: rate, of: ours, against: peers, atLeast: 1.5, aim: 2},
		{what: "int8 against float32", measure: rate, of: ours, against: []string{oneList}, atLeast: 1.4},
		{what: "the least cosine in int8", measure: func(f *figure) float64 { return math.Floor(f.Cosine*1e4) / 1e4 }, of: ours, atLeast: 0.995},
	}
	return c
}

func staticEmbedding() *contest {
	const ours, peer = "ndtorch, static embeddings", "model2vec"
	c := embedding("static", embedder(ours, job{}), entrant{name: peer, host: inPython, job: job{Kind: "embed-model2vec", File: checkpointFolder}})
	c.title, c.net = staticParagraphs.title, staticParagraphs
	c.targets = []target{{what: "one list against model2vec", measure: rate, of: ours, against: []string{peer}, atLeast: 2}}
	return c
}

func embedding(key string, ours ...entrant) *contest {
	return &contest{key: "embedding/" + key, title: paragraphs.title, net: paragraphs, rows: paragraphCount, entrants: ours, pace: slow}
}

func embedder(name string, j job) entrant {
	j.Kind, j.File = "embed", checkpointFolder
	return entrant{name: name, job: j}
}

// enterBatches enters a Python peer with each size of batch, and returns the entrants' names.
func (c *contest) enterBatches(peer entrant, cores int, sizes ...int) (names []string) {
	for _, rows := range sizes {
		e := peer
		e.name, e.team, e.host = fmt.Sprintf("%s, sorted batches of %d", peer.name, rows), cmp.Or(peer.team, peer.name), inPython
		e.job.BatchRows, e.job.Threads = rows, threads.Config{IntraOp: cores}
		c.entrants, names = append(c.entrants, e), append(names, e.name)
	}
	return names
}

func embeddingTable(figures ...*figure) table {
	return tableOf(figures, []string{"Runtime", "Texts/s", "Peak RSS", "Error"}, throughput, megabytes, accuracy)
}

func readTexts(j job) (texts []string, _ error) {
	data, err := os.ReadFile(j.Inputs)
	err = cmp.Or(err, json.Unmarshal(data, &texts))
	return texts, errors.WithStack(err)
}

func embed(j job) (subject, error) {
	texts, err := readTexts(j)
	if err != nil {
		return nil, err
	}
	embedder, err := pipeline.LoadEmbedder(j.File, pipeline.WithPrecision(j.Precision))
	if j.Callers == 0 {
		return func() ([]float32, error) {
			vectors, err := embedder.Embed(context.Background(), slices.Repeat(texts, max(j.Repeat, 1)))
			return slices.Concat(vectors[:min(len(vectors), len(texts))]...), err
		}, err
	}
	return embedEach(texts, j.Callers, func(text string) ([]float32, error) {
		vectors, err := embedder.Embed(context.Background(), []string{text})
		return slices.Concat(vectors...), err
	}), err
}

// embedEach shares the texts among so many callers.
func embedEach(texts []string, count int, vectorOf func(string) ([]float32, error)) subject {
	return func() ([]float32, error) {
		var callers errgroup.Group
		var taken atomic.Int64
		vectors := make([][]float32, len(texts))
		for range count {
			callers.Go(func() (err error) {
				for i := int(taken.Inc()) - 1; i < len(texts) && err == nil; i = int(taken.Inc()) - 1 {
					vectors[i], err = vectorOf(texts[i])
				}
				return err
			})
		}
		err := callers.Wait()
		return slices.Concat(vectors...), err
	}
}
