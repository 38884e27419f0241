package wire

import (
	"cmp"
	"crypto/rand"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/ndtorch/ndtorch/generate"
)

// A Generation is a request to any of the routes that write text.
type Generation struct {
	Model string
	// Requests has one for each choice, with a prompt's Choices together. Their CacheKey is the client's own.
	Requests []generate.Request
	Choices  int
	Stream   bool
	// Effort is how much the model is to think, or "". EffortParam names its field.
	Effort, EffortParam string
	// NewReply takes the model's name. Without Stream, send must drop what it is given.
	NewReply func(model string, send Send) Reply
}

// Send takes a server-sent event. Its name may be empty. Its data is JSON, or else [Done].
type Send func(name string, data any)

// Done is the data of the last event in a stream of completions.
const Done = "[DONE]"

// A Reply gives a generation's chunks the shape of its route. It is not safe to share.
type Reply interface {
	Add(choice int, c generate.Chunk)
	// End sends the last events, and returns the whole answer.
	End(Usage) Object
	// Fail ends a stream that has begun.
	Fail(*Error)
}

// Usage counts tokens. Cached is a part of Prompt, and Reasoning a part of Answer.
type Usage struct{ Prompt, Cached, Answer, Reasoning int }

// mostTop is OpenAI's limit on the likeliest tokens at a place, and the generator's.
const mostTop = 20

var efforts = []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}

// readGeneration reads what the three routes have in common. The request lacks a prompt.
func readGeneration(f fields) (*Generation, generate.Request) {
	g := &Generation{Model: f.take("model").text(), Stream: f.take("stream").flag(false), Choices: 1}
	f.skip("user", "safety_identifier", "service_tier", "prompt_cache_retention")
	f.take("store").only("false")
	return g, generate.Request{
		CacheKey:    f.take("prompt_cache_key").text(),
		Temperature: f.take("temperature").number(1, 0, 2),
		// For the generator a zero turns it off, and here it leaves one token.
		TopP:              cmp.Or(f.take("top_p").number(1, 0, 1), math.SmallestNonzeroFloat64),
		TopK:              max(f.take("top_k").count(0, -1, noMost), 0),
		MinP:              f.take("min_p").number(0, 0, 1),
		RepetitionPenalty: f.take("repetition_penalty").number(0, 1e-6, 1e6),
		PresencePenalty:   f.take("presence_penalty").number(0, -2, 2),
		FrequencyPenalty:  f.take("frequency_penalty").number(0, -2, 2),
		LogitBias:         readBias(f.take("logit_bias").fields()),
		Seed:              readSeed(f.take("seed")),
		Stop:              readStop(f.take("stop")),
		SourceLanguage:    f.take("source_language").text(),
		TargetLanguage:    f.take("target_language").text(),
		IgnoreEnd:         f.take("ignore_eos").flag(false),
	}
}

func readBias(f fields) map[int]float64 {
	bias := map[int]float64{}
	for _, key := range slices.Sorted(maps.Keys(f.unread)) {
		token, err := strconv.Atoi(key)
		if err != nil {
			f.fail("has the key %s; give the number of a token", quoted(key))
			break
		}
		bias[token] = f.take(key).number(0, -100, 100)
	}
	return bias
}

// readSeed makes 0 a seed like any other. To the generator it means none.
func readSeed(v value) (seed int64) {
	if !v.given() {
		return 0
	}
	v.decode(&seed, "a whole number of 64 bits")
	return cmp.Or(seed, math.MinInt64)
}

func readStop(v value) (stops []string) {
	items := []value{v}
	if !v.isText() {
		items = v.list(mostItems)
	}
	for _, item := range items {
		if stop := item.text(); stop != "" {
			stops = append(stops, stop)
		}
	}
	return stops
}

// readStreamOptions reports whether a stream is to end with its usage.
func readStreamOptions(f fields) bool {
	options := f.take("stream_options").fields()
	defer options.end()
	options.take("include_obfuscation").only("false")
	return options.take("include_usage").flag(false)
}

func readTemplateArgs(f fields) (args map[string]any) {
	f.take("chat_template_kwargs").decode(&args, "an object")
	return args
}

// ask adds the choices of one prompt. With a seed, the first is what a single choice would be, and the others have seeds far from it.
func (g *Generation) ask(r generate.Request) {
	const stride = 0x1e3779b97f4a7c15
	for range g.Choices {
		g.Requests = append(g.Requests, r)
		if r.Seed != 0 {
			r.Seed = cmp.Or(r.Seed+stride, stride)
		}
	}
}

func newID(prefix string) string { return prefix + rand.Text() }

func now() int64 { return time.Now().Unix() }
