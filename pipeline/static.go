package pipeline

import (
	"cmp"
	"context"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize"
	"github.com/ndtorch/ndtorch/internal/network"
)

const (
	// mostStaticTokens is the limit of a static model that states none.
	mostStaticTokens = 1 << 18
	// A batch has about so many bytes of text. Each text counts for some more, since it also has a vector.
	staticBatchBytes, staticTextBytes = 64 << 10, 128
)

// static reads texts for a model that only averages its tokens' vectors. A text takes about a microsecond,
// so an input of the batching is a run of texts, and its worker tokenizes them.
type static struct {
	*reader
	ids        *tokenize.Static
	dropped    int // an id that does not count, or -1
	characters int // that are read of a text
}

// loadStatic fills in a reader, which it then uses.
func loadStatic(c *network.Checkpoint, options *settings, r *reader) (_ *static, err error) {
	s := &static{reader: r, dropped: -1, characters: math.MaxInt32}
	err = whileStarting(func() (err error) {
		s.ids, err = tokenize.LoadStatic(c.TokenizerFolder)
		return err
	})
	if err != nil {
		return nil, errors.WithMessage(err, "tokenizer")
	}
	size, medianLength := s.ids.Measure()
	if size > c.Static.Tokens() {
		return nil, errors.Errorf("the tokenizer has %d tokens, and the weights have vectors for %d", size, c.Static.Tokens())
	}
	r.textSettings, r.tokenizer = options.textSettings, s.ids.Tokenizer
	stated := r.tokenizer.Limit
	if c.Static.Model2Vec {
		stated, r.tokenizer.CutsLeft, s.dropped = c.Static.MaxTokens, false, s.ids.Unknown()
	}
	r.limit = *cmp.Or(r.maxTokens, new(min(cmp.Or(stated, mostStaticTokens), mostStaticTokens)))
	if r.limit < 1 || r.limit > mostStaticTokens {
		return nil, errors.Errorf("WithMaxTokens(%d): the model takes from 1 to %d", r.limit, mostStaticTokens)
	}
	if c.Static.Model2Vec && (stated > 0 || r.maxTokens != nil) {
		s.characters = r.limit * max(medianLength, 1)
	}
	r.runner, err = newRunner(c, options, network.Input{IDs: []int{0}, Lengths: []int{1}})
	return s, err
}

// embed keeps so many numbers of each vector.
func (s *static) embed(ctx context.Context, prompt string, texts []string, dimensions int) ([][]float32, error) {
	vectors, starts := make([][]float32, len(texts)), []int{}
	for i, bytes := 0, staticBatchBytes; i < len(texts); i++ {
		if bytes >= staticBatchBytes {
			starts, bytes = append(starts, i), 0
		}
		bytes += len(texts[i]) + staticTextBytes
	}
	starts = append(starts, len(texts))
	account := network.AccountOf(ctx)
	err := s.eachText(ctx, len(starts)-1, func(run int, add func(input, int) error, cut func(int) error) error {
		// A worker may still read them after a call that was cancelled has returned.
		first, some := starts[run], slices.Clone(texts[starts[run]:starts[run+1]])
		var tokens int
		in := input{
			read: func() (in network.Input, err error) {
				in, err = s.read(prompt, some, first, cut)
				tokens = len(in.IDs)
				return in, err
			},
			done: func(rows []float32) {
				account.Tokens.Add(int64(tokens))
				rows, width := slices.Clone(rows), len(rows)/len(some)
				for i := range some {
					vectors[first+i] = rows[i*width:][:dimensions:dimensions]
				}
			},
		}
		bytes := 0
		for _, text := range some {
			bytes += len(text) + staticTextBytes
		}
		return add(in, 1+bytes/(staticBatchBytes/batchTokens))
	})
	if err != nil {
		return nil, err
	}
	return vectors, nil
}

// read tokenizes a run of texts, which starts at an index of the caller's list.
func (s *static) read(prompt string, texts []string, first int, cut func(int) error) (in network.Input, _ error) {
	r, err := s.ids.Reader(s.limit)
	if err != nil {
		return in, err
	}
	defer r.Release()
	bytes := 0
	for _, text := range texts {
		bytes += len(prompt) + len(text)
	}
	in.IDs, in.Lengths = make([]int, 0, min(bytes, staticBatchBytes)/3), make([]int, len(texts))
	for i, text := range texts {
		start := len(in.IDs)
		keptPrompt, kept := s.clip(prompt, text)
		var truncated bool
		if in.IDs, truncated, err = r.Append(in.IDs, keptPrompt, kept); err != nil {
			return in, errors.WithMessagef(err, "text %d", first+i)
		}
		if truncated || len(kept) < len(text) {
			if err := cut(first + i); err != nil {
				return in, err
			}
		}
		if own := in.IDs[start:]; slices.Contains(own, s.dropped) {
			in.IDs = in.IDs[:start+len(slices.DeleteFunc(own, func(id int) bool { return id == s.dropped }))]
		}
		in.Lengths[i] = len(in.IDs) - start
	}
	return in, nil
}

// encode gives the tokens that read counts, the slower way.
func (s *static) encode(ctx context.Context, prompt, text string) (tokenize.Encoding, error) {
	prompt, kept := s.clip(prompt, text)
	options := s.options(ctx, prompt)
	options.NoSpecial = true
	e, err := s.tokenizer.Encode(kept, options)
	e.Truncated = e.Truncated || len(kept) < len(text)
	return e, err
}

// clip cuts a prompt and a text to the characters that are read. It leaves a text that is not UTF-8 to be refused.
func (s *static) clip(prompt, text string) (string, string) {
	if len(prompt)+len(text) <= s.characters || !utf8.ValidString(text) {
		return prompt, text
	}
	prompt = firstCharacters(prompt, s.characters)
	return prompt, firstCharacters(text, s.characters-utf8.RuneCountInString(prompt))
}

func firstCharacters(text string, count int) string {
	for i := range text {
		if count == 0 {
			return text[:i]
		}
		count--
	}
	return text
}
