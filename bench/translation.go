package main

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"strings"

	"github.com/pkg/errors"
	"golang.org/x/sync/errgroup"

	"github.com/ndtorch/ndtorch/generate"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/threads"
)

// sentenceCount is how many texts peers/translation.py writes.
const sentenceCount = 200

// leastSame is the share of its translations that an entrant must have word for word. Rounding changes some, and a fault nearly all.
const leastSame = 1.0 / 3

var sentences = &network{name: "t5-small", title: "t5-small, 200 sentences, 4 beams", script: "translation.py", inputsFile: "texts.json"}

// translationSection goes from strings to strings on all cores.
func translationSection(cores int) section {
	const ours, peer = "ndtorch int8", cTranslate2 + " int8"
	c := &contest{key: "translation/int8", title: sentences.title, net: sentences, rows: sentenceCount, pace: slow}
	c.entrants = []entrant{{name: ours, job: job{Kind: "translate", File: checkpointFolder, Precision: model.Int8}}}
	var peers []string
	for _, way := range []struct {
		name    string
		threads threads.Config
	}{{"all cores on a batch", threads.Config{Workers: 1, IntraOp: cores}}, {"a batch on each core", threads.Config{Workers: cores, IntraOp: 1}}} {
		for _, rows := range []int{16, 32} {
			name := fmt.Sprintf("%s, %s, sorted batches of %d", peer, way.name, rows)
			j := job{Kind: "translate", File: "ctranslate2", Precision: model.Int8, Arithmetic: "int8", Threads: way.threads, BatchRows: rows}
			c.entrants, peers = append(c.entrants, entrant{name: name, team: peer, host: inPython, job: j}), append(peers, name)
		}
	}
	c.targets = []target{{what: "int8 against CTranslate2", measure: rate, of: ours, against: peers, atLeast: 1.3, aim: 2}}
	contests := []*contest{c}
	return section{name: "translation", contests: contests, tables: tableForEach(contests, func(_ *contest, rec *record) table {
		header := []string{"Runtime", "Sentences/s", "Peak RSS", "As in float32"}
		return tableOf([]*figure{rec.fastest(ours), rec.fastest(peer)}, header, throughput, megabytes, accuracy)
	})}
}

// translate makes a request for each text, all at once. Its result has the checksums of peers/translators.py.
func translate(j job) (subject, error) {
	texts, err := readTexts(j)
	g, loading := generate.Load(j.File, generate.WithPrecision(j.Precision))
	return func() ([]float32, error) {
		var callers errgroup.Group
		sums := make([]float32, len(texts))
		for i, text := range texts {
			callers.Go(func() error {
				result, err := g.Generate(context.Background(), generate.Request{Prompt: text})
				sums[i] = float32(crc32.ChecksumIEEE([]byte(strings.Join(strings.Fields(result.Text), ""))) >> 8)
				return err
			})
		}
		return sums, callers.Wait()
	}, cmp.Or(err, loading)
}

// checkTranslations counts those that are transformers' own in float32.
func (r *runner) checkTranslations(got, want []float64) error {
	same := 0
	for i := range min(len(got), len(want)) {
		if got[i] == want[i] {
			same++
		}
	}
	if r.Same = float64(same) / float64(len(want)); r.Same < leastSame {
		return errors.Errorf("wrong result: %d of %d translations are those of float32", same, len(want))
	}
	return nil
}
