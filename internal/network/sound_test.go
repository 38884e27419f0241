package network_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/decode/scheduler"
	"github.com/ndtorch/ndtorch/internal/gate"
	"github.com/ndtorch/ndtorch/internal/network"
	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/internal/testing/reference"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestWhispersSpectrogramAndAttentionMatchPython(t *testing.T) {
	// Both transforms round to about 1e-7 of a frame's loudest band, and the faintest that is kept has 1e-4 of that one's amplitude.
	const featureTolerance, attentionTolerance = 1e-3, 1e-4
	for _, name := range []string{"whisper", "whisper_turbo"} {
		dir := filepath.Join(testenv.Root(), "pipeline", "testdata", name)
		c := must(network.Open(network.Source{Path: dir}, network.Task{}))
		defer c.Close()
		settings := must(c.Folder.Whisper())
		decoder := must(c.LoadAligningDecoder(gate.Of(must(engine.Get())), tensor.AsExported, settings.Aligned))
		defer decoder.Close()
		spectrograph := must(decoder.LoadSpectrograph(must(c.Folder.SoundProcessor())))
		defer spectrograph.Close()
		decoding := must(network.NewDecoding(decoder, nil, nil))
		defer decoding.Close()

		for _, want := range reference.HeardIn(t, dir)[:4] {
			in := must(spectrograph.Run(t.Context(), reference.Babble(want.Samples)))
			var features, attention []float32
			for run := range slices.Chunk(in.Pixels, 97) {
				features = append(features, run[0])
			}
			assert.InDeltaSlice(t, want.Features, features, featureTolerance)
			job := must(decoding.Submit(t.Context(), scheduler.Request{
				Tokens: []int{settings.Start}, Source: decoder.Source(in),
				Next: func(outcomes []scheduler.Outcome) ([]scheduler.Move, error) {
					attention = slices.Clone(outcomes[0].Logits[0][decoder.Vocabulary:])
					return nil, nil
				},
			}))
			<-job.Done
			require.NoError(t, job.Err)
			require.Len(t, attention, 100)
			assert.InDeltaSlice(t, want.Attention, attention, attentionTolerance)
		}
	}
}
