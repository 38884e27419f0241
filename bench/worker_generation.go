package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pkg/errors"
	"golang.org/x/sync/errgroup"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/generate"
	"github.com/ndtorch/ndtorch/tokenizer"
)

// facts are what a generator says of itself, after its latest call.
type facts struct {
	// RuntimeBytes is the process's RSS before it loads the model.
	WeightBytes, CacheBytes, RuntimeBytes int64 `json:",omitempty"`
	PromptTokens, CachedTokens            int   `json:",omitempty"`
	// These are the waits for a stream's first text, over all the calls so far.
	FirstTokenP50, FirstTokenP99 time.Duration `json:",omitempty"`
}

// cacheKey lets requests reuse each other's pages, which then stay in the cache and count in its size.
const cacheKey = "bench"

// neverAgain is a repetition penalty that keeps an answer from repeating its text, as a small model's soon would.
// Tokens that can be guessed from the text come several to a step, which would flatter the speed of decoding.
const neverAgain = 1e6

// passages are the parts of some prose.
type passages struct {
	prose []int
	next  int
	begun map[int]bool // the first tokens of earlier ones
}

func readPassages(j job) (*passages, error) {
	p := &passages{begun: map[int]bool{}}
	text, err := os.ReadFile(j.Inputs)
	for field := range strings.FieldsSeq(string(text)) {
		token, _ := strconv.Atoi(field)
		p.prose = append(p.prose, token)
	}
	return p, errors.WithStack(err)
}

// speaker is a generator with prose to read.
type speaker struct {
	*generate.Generator
	*facts
	*passages
}

func newSpeaker(j job) (_ *speaker, err error) {
	s := &speaker{facts: j.facts}
	if s.passages, err = readPassages(j); err != nil {
		return nil, err
	}
	e, err := engine.Get()
	if err != nil {
		return nil, err
	}
	status, _ := os.ReadFile("/proc/self/status")
	s.Generator, err = generate.Load(j.File, generate.WithPrecision(j.Precision), generate.WithCacheSize(j.CacheBytes))
	s.RuntimeBytes, s.WeightBytes = statusField(status, "VmRSS")<<10, e.Stats().NativeBytes
	return s, err
}

// passage returns n tokens that begin as no earlier passage did, so that the cache cannot help.
func (s *passages) passage(n int) []int {
	for s.begun[s.prose[s.next]] {
		if s.next++; s.next+n > len(s.prose) { // By now the cache has forgotten the first passages.
			s.next, s.begun = 0, map[int]bool{}
		}
	}
	s.begun[s.prose[s.next]] = true
	return s.prose[s.next:][:n]
}

func generateTokens(j job) (subject, error) {
	s, err := newSpeaker(j)
	l, scored := j.Load, false
	return func() ([]float32, error) {
		defer func() { s.CacheBytes = s.Stats().CacheBytes }()
		if !scored {
			scored = true
			return s.begin(l)
		}
		var callers errgroup.Group
		for range l.Callers {
			prompt := slices.Concat(s.prose[:l.Past], s.passage(l.Prompt))
			callers.Go(func() error { return s.answer(prompt, l) })
		}
		return nil, callers.Wait()
	}, err
}

// begin returns the scores of a load's windows, and puts its past in the cache.
func (s *speaker) begin(l load) (scores []float32, err error) {
	for window := range slices.Chunk(s.prose[:l.Windows*l.Window], l.Window) {
		s.begun[window[0]] = true
		more, err := s.LogProbs(context.Background(), window)
		if err != nil {
			return nil, err
		}
		scores = append(scores, more...)
	}
	if l.Past > 0 {
		_, err = s.Generate(context.Background(), generate.Request{Tokens: s.prose[:l.Past+1], CacheKey: cacheKey, MaxTokens: 1})
	}
	return scores, err
}

// answer fails if the request was less work than the load says.
func (s *speaker) answer(prompt []int, l load) error {
	r := generate.Request{Tokens: prompt, CacheKey: cacheKey, MaxTokens: l.Answer, IgnoreEnd: true, RepetitionPenalty: neverAgain}
	result, err := s.Generate(context.Background(), r)
	if err != nil {
		return err
	}
	if result.CachedTokens != l.Past || len(result.Tokens) != l.Answer {
		return errors.Errorf("%d tokens were cached, and the answer has %d", result.CachedTokens, len(result.Tokens))
	}
	if n := guessable(prompt, result.Tokens); n > l.Answer/16 {
		return errors.Errorf("%d of the answer's %d tokens could be guessed from the text before them", n, l.Answer)
	}
	return nil
}

// guessable counts the tokens of an answer, after its first, that follow a token as they did earlier in the text.
func guessable(prompt, answer []int) (n int) {
	text, seen := slices.Concat(prompt, answer), map[[2]int]bool{}
	for i := 1; i < len(text); i++ {
		pair := [2]int(text[i-1:])
		if i > len(prompt) && seen[pair] {
			n++
		}
		seen[pair] = true
	}
	return n
}

// firstToken gives the text of an answer's first token, as a number for each byte.
func firstToken(j job) (subject, error) {
	g, err := generate.Load(j.File, generate.WithPrecision(j.Precision))
	return func() ([]float32, error) {
		result, err := g.Generate(context.Background(), generate.Request{Prompt: j.Prompt, MaxTokens: 1})
		return numbersOf(result.Text), err
	}, err
}

func numbersOf(text string) (numbers []float32) {
	for _, b := range []byte(text) {
		numbers = append(numbers, float32(b))
	}
	return numbers
}

// chatting times a new question after a long first turn, up to the answer's first token.
func chatting(j job) (subject, error) {
	s, err := newSpeaker(j)
	if err != nil {
		return nil, err
	}
	words, err := tokenizer.Load(j.File)
	if err != nil {
		return nil, err
	}
	text, err := words.Decode(s.passage(900))
	if err != nil {
		return nil, err
	}
	chat := []generate.Message{{Role: "user", Content: text}}
	first, err := s.Generate(context.Background(), generate.Request{Messages: chat, CacheKey: cacheKey, MaxTokens: 64})
	chat = append(chat, generate.Message{Role: "assistant", Content: first.Text}, generate.Message{Role: "user"})
	turns := 0
	return func() ([]float32, error) {
		turns++
		if chat[2].Content = fmt.Sprint(turns, ". Say that again in fewer words."); j.Kind == "new-chat" {
			chat[0].Content = fmt.Sprint(turns, ". ", text)
		}
		result, err := s.Generate(context.Background(), generate.Request{Messages: chat, CacheKey: cacheKey, MaxTokens: 1})
		s.PromptTokens, s.CachedTokens = result.PromptTokens, result.CachedTokens
		return nil, err
	}, err
}
