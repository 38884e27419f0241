package speech

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize"
	"github.com/ndtorch/ndtorch/internal/decode/scheduler"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// answer is what a scripted network says of a window.
type answer struct {
	tokens        string // with spaces between them, spread evenly over the window
	loops         bool   // The last goes on for ever.
	unsure, noise bool
}

// scripted returns a Whisper with a fixture's tokens and settings.
func scripted(t *testing.T, script func(seconds float64) answer) *Whisper {
	_, err := engine.Get() // for its loops over logits
	require.NoError(t, err)
	folder, err := checkpoint.Open(nil, "../../../pipeline/testdata/whisper")
	require.NoError(t, err)
	defer folder.Close()
	w := &Whisper{Vocabulary: 28, Positions: 100, Stride: rate / 50}
	w.Tokenizer, err = tokenize.Load(folder)
	require.NoError(t, err)
	w.Settings, err = folder.Whisper()
	require.NoError(t, err)
	id := func(spelling string) int {
		token, ok := w.Tokenizer.ID(spelling)
		require.True(t, ok, spelling)
		return token
	}
	w.Generation = &checkpoint.Generation{EndTokens: []int{id("<|endoftext|>")}}
	w.Run = func(_ context.Context, samples []float32, r scheduler.Request) error {
		a := script(float64(len(samples)) / rate)
		tokens := slices.Concat([]string{"<|fr|>"}, strings.Fields(a.tokens), []string{"<|endoftext|>"})
		if a.noise {
			tokens[0] = "<|nospeech|>"
		}
		if a.loops {
			tokens = append(tokens[:len(tokens)-1], slices.Repeat(tokens[len(tokens)-2:][:1], w.Positions)...)
		}
		for i, token := range tokens {
			row := make([]float32, w.Vocabulary+1500)
			row[id(token)], row[w.Vocabulary+max(i-1, 0)*len(samples)/w.Stride/len(tokens)] = 20, 1
			if a.unsure && i > 0 {
				row[id(token)] = 1
			}
			if moves, err := r.Next([]scheduler.Outcome{{Logits: [][]float32{row}}}); moves == nil {
				return err
			}
		}
		panic("the policy went on past the end")
	}
	return w
}

func TestAWindowThatLoopsIsTriedAgainInHalves(t *testing.T) {
	looping, fine := answer{tokens: "Ġb Ġa", loops: true}, answer{tokens: "Ġc Ġd"}
	whole := "b" + strings.Repeat(" a", 95)
	for name, c := range map[string]struct {
		first, again answer
		whole        bool
		want         string
	}{
		"the halves are heard":         {looping, fine, false, "c d c d"},
		"so are a short recording's":   {looping, fine, true, "c d c d"},
		"a loop that stays is cut out": {looping, looping, false, "b a b a b a b a"},
		"or is left as in Python":      {looping, looping, true, whole},
		"as it is for unsure halves":   {looping, answer{tokens: "Ġc", unsure: true}, true, whole},
		"a few repeats are no loop":    {answer{tokens: "Ġa Ġa Ġa Ġa Ġa"}, fine, false, "a a a a a"},
		"a guess at noise is dropped":  {answer{tokens: "Ġa", noise: true, unsure: true}, fine, true, ""},
		"a sure word in noise is not":  {answer{tokens: "Ġa", noise: true}, fine, true, "a"},
		"timestamps are no text":       {answer{tokens: "Ġa Ã <|0.00|> © Ã"}, fine, true, "aé\uFFFD"},
	} {
		t.Run(name, func(t *testing.T) {
			r := new(recording)
			for range 4 {
				r.say(6, 0.3, "").pause(500 * ms)
			}
			if !c.whole {
				r.pause(time.Minute)
			}
			tries := 0
			hear, _, err := scripted(t, func(float64) answer {
				if tries++; tries == 1 {
					return c.first
				}
				return c.again
			}).Hearer(Choices{Translate: true}) // Gaps are then left alone.
			require.NoError(t, err)
			heard, _, err := listener(hear).Listen(t.Context(), r)
			require.NoError(t, err)
			assert.Equal(t, c.want, Text(heard.Words))
		})
	}
}

func TestSpeechThatWasPassedOverIsHeardAlone(t *testing.T) {
	for want, again := range map[string]answer{
		"a c d e": {tokens: "Ġc Ġd Ġe"},
		"a":       {tokens: "Ġc Ġd Ġe", noise: true},
	} {
		r := new(recording).say(1, 0.3, "").pause(time.Second).say(8, 0.003, "").pause(time.Minute).hiss(0.0001)
		var lengths []float64
		hear, _, err := scripted(t, func(seconds float64) answer {
			if lengths = append(lengths, seconds); len(lengths) == 1 {
				return answer{tokens: "Ġa"}
			} else if len(lengths) == 2 {
				return again
			}
			return answer{noise: true}
		}).Hearer(Choices{})
		require.NoError(t, err)
		heard, _, err := listener(hear).Listen(t.Context(), r)
		require.NoError(t, err)
		assert.Equal(t, want, Text(heard.Words))
		assert.InDelta(t, 0.5, lengths[0]-lengths[1], 0.3, "the first word takes 0.25 s to 0.5 s, and has a margin of up to 0.3 s")
	}
}

func TestALanguageHasSeveralSpellings(t *testing.T) {
	for spelling, want := range map[string]string{"French": "fr", "<|fr|>": "fr", "pt-BR": "pt", "zh_TW": "zh", "haitian creole": "ht", "flemish": "nl", "DE": "de"} {
		assert.Equal(t, want, languageCode(spelling))
	}
}
