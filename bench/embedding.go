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

var paragraphs = &network{name: "paragraphs", title: "MiniLM-L6, 300 paragraphs", script: "embedding.py", inputsFile: "texts.json", int8: 0.1}

// The peers that only embed.
const cTranslate2, sentenceTransformers = "CTranslate2", "sentence-transformers"

// embeddingSection goes from strings to vectors on all cores.
func embeddingSection(cores int) section {
	const (
		list, crowded = "ndtorch, one list", "ndtorch, 64 callers of one text each"
		longer, int8  = "ndtorch, a list ten times as long", "ndtorch int8, one list"
	)
	ours := func(name string, j job) entrant {
		j.Kind, j.File = "embed", "checkpoint"
		return entrant{name: name, job: j}
	}
	c := &contest{
		key: "embedding/minilm", title: paragraphs.title, net: paragraphs, rows: paragraphCount,
		entrants: []entrant{ours(longer, job{Repeat: 10}), ours(int8, job{Precision: model.Int8}), ours(list, job{}), ours(crowded, job{Callers: 64})},
	}
	var peers []string
	for _, peer := range []struct {
		name, kind, file string
		batches          []int
	}{
		{onnxFused, "embed-onnx", fusedFile, []int{1, 4, 16}},
		{onnxRuntime, "embed-onnx", onnxFile, []int{1, 4, 16}},
		{cTranslate2, "embed-ctranslate2", "ctranslate2", []int{1, 4, 16}},
		{sentenceTransformers, "embed-sentence-transformers", "checkpoint", []int{8, 32}},
	} {
		for _, rows := range peer.batches {
			peers = append(peers, fmt.Sprintf("%s, sorted batches of %d", peer.name, rows))
			j := job{Kind: peer.kind, File: peer.file, BatchRows: rows, Threads: threads.Config{IntraOp: cores}}
			c.entrants = append(c.entrants, entrant{name: peers[len(peers)-1], host: inPython, job: j})
		}
	}
	c.targets = []target{
		{what: "one list against the fastest peer", measure: rate, of: list, against: peers, atLeast: 1.3},
		{what: "64 callers against the fastest peer", measure: rate, of: crowded, against: peers, atLeast: 1.25},
		{what: "int8 against float32", measure: rate, of: int8, against: []string{list}, atLeast: 1.4},
		{what: "the least cosine in int8", measure: func(f *figure) float64 { return math.Floor(f.Cosine*1e4) / 1e4 }, of: int8, atLeast: 0.99},
		{what: "texts a second, for ten times the texts", measure: rate, of: longer, against: []string{list}, atLeast: 0.9},
		{what: "peak RSS, for ten times the texts", measure: peakRSS, of: longer, against: []string{list}, atMost: 1.1},
	}
	return section{name: "embedding", contests: []*contest{c}, tables: func(all records) []table {
		rec := all[c.key]
		return []table{embeddingTable(
			rec.figure(list), rec.figure(crowded), rec.figure(longer), rec.figure(int8),
			rec.fastest(onnxRuntime), rec.fastest(cTranslate2), rec.fastest(sentenceTransformers),
		)}
	}}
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
	return func() ([]float32, error) {
		var callers errgroup.Group
		var taken atomic.Int64
		vectors := make([][]float32, len(texts))
		for range j.Callers {
			callers.Go(func() error {
				for i := int(taken.Inc()) - 1; i < len(texts); i = int(taken.Inc()) - 1 {
					one, err := embedder.Embed(context.Background(), texts[i:i+1])
					if err != nil {
						return err
					}
					vectors[i] = one[0]
				}
				return nil
			})
		}
		err := callers.Wait()
		return slices.Concat(vectors...), err
	}, err
}
