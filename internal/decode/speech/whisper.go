package speech

import (
	"context"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize"
	"github.com/ndtorch/ndtorch/internal/decode/scheduler"
)

// Whisper hears with an encoder and a decoder. It writes no timestamps, which would change the text. A word's time
// comes from where the decoder attends as it writes that word.
type Whisper struct {
	Settings   *checkpoint.Whisper
	Generation *checkpoint.Generation
	Tokenizer  *tokenize.Tokenizer
	// Positions is the most tokens that the decoder takes, and Stride the samples in each frame of the encoder.
	Vocabulary, Positions, Stride int
	// Run runs a request that attends to some sound. Each row of logits goes on with its attention to each frame.
	// After an error, the policy may be called once more.
	Run func(ctx context.Context, samples []float32, r scheduler.Request) error
	// NotFinite is the error for logits that are not.
	NotFinite error
}

// Hearer returns one that follows some choices, and the language, unless that is to be found.
func (w *Whisper) Hearer(c Choices) (Hearer, string, error) {
	p, language, err := w.prefixFor(c)
	return func(ctx context.Context, window Window, language string, found func(string)) (Heard, error) {
		h := &hearing{Whisper: w, prefix: p, found: found}
		if h.speak(language); h.seeksLanguage() && p.hint != nil {
			if err := h.findLanguage(ctx, window); err != nil {
				return Heard{}, err
			}
		}
		return h.hear(ctx, window)
	}, language, err
}

// hearing is one window on its way, with any further tries at its parts.
type hearing struct {
	*Whisper
	prefix prefix
	found  func(language string)
}

func (h *hearing) seeksLanguage() bool { return len(h.prefix.rest) > 0 && h.prefix.rest[0] == unknown }

func (h *hearing) speak(language string) {
	if token, ok := h.Settings.Languages[languageToken(language)]; ok && h.seeksLanguage() {
		h.prefix.rest = slices.Concat([]int{token}, h.prefix.rest[1:])
	}
}

// findLanguage takes a pass of its own, since a hint would sway it.
func (h *hearing) findLanguage(ctx context.Context, w Window) error {
	choose := func(outcomes []scheduler.Outcome) ([]scheduler.Move, error) {
		h.speak(h.languageOf(h.likeliestLanguage(outcomes[0].Logits[0])))
		return nil, nil
	}
	return h.Run(ctx, w.Samples, scheduler.Request{Tokens: []int{h.prefix.start}, Prompt: 1, Next: choose})
}

func (h *hearing) read(ctx context.Context, w Window) (*reading, error) {
	r := &reading{Whisper: h.Whisper, prefix: h.prefix, found: h.found, patient: w.Whole}
	if err := h.Run(ctx, w.Samples, r.request()); err != nil {
		return nil, err
	}
	h.speak(r.language)
	return r, nil
}

// mostHalvings leaves a quarter of a window.
const mostHalvings = 2

func (h *hearing) hear(ctx context.Context, w Window) (Heard, error) {
	r, err := h.read(ctx, w)
	if err != nil {
		return Heard{}, err
	}
	words, well, err := h.unloop(ctx, w, r, mostHalvings)
	switch translation, translates := h.Settings.Tasks["translate"]; {
	case err != nil:
	case w.Whole && !well: // A short recording keeps transformers' text, unless the tries after a loop are plainly better.
		words = h.words(w, r, r.written())
	case w.Whole, translates && slices.Contains(h.prefix.rest, translation): // A translation does not keep the order of the sound.
	default:
		words, err = h.fillGaps(ctx, w, words)
	}
	return Heard{words, r.language}, err
}

// isText is false of timestamps, which the decoder is free to write, and which transformers leaves out.
func (w *Whisper) isText(token int) bool {
	spelling, _ := w.Tokenizer.Token(token)
	return !strings.HasPrefix(spelling, "<|") || !strings.HasSuffix(spelling, "|>")
}

// words gives times to the first tokens of a reading.
func (w *Whisper) words(window Window, r *reading, tokens []int) []Phrase {
	if len(tokens) == 0 {
		return nil
	}
	attention := slices.Clone(r.attention[:min(len(tokens)+1, len(r.attention))])
	for i, row := range attention {
		attention[i] = row[:min(len(row), (len(window.Samples)+w.Stride-1)/w.Stride)]
	}
	frames := func(d time.Duration) int { return max(1, int(d*time.Duration(window.Rate)/time.Second)/w.Stride) }
	spans := align(attention)
	var pieces []Phrase
	for first, next := 0, 1; first < len(tokens); first, next = next, next+1 {
		for next < len(tokens) && !w.startsCharacter(tokens[next]) {
			next++
		}
		span := nearPeak(spans[first], attention[first], frames(300*time.Millisecond), frames(500*time.Millisecond))
		text, _ := w.Tokenizer.Decode(slices.DeleteFunc(slices.Clone(tokens[first:next]), func(token int) bool {
			_, known := w.Tokenizer.Token(token)
			return !known || !w.isText(token)
		}))
		start := window.onset(span[0] * w.Stride)
		pieces = append(pieces, Phrase{start, max(start, window.timeOf(span[1]*w.Stride)), text})
	}
	return wordsOf(pieces)
}

func (w *Whisper) startsCharacter(token int) bool {
	text := w.Tokenizer.TokenBytes(token)
	return text != "" && w.isText(token) && utf8.RuneStart(text[0])
}
