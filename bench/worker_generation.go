package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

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
}

// cacheBytes holds two of the longest prompts, in float32.
const cacheBytes = 96 << 20

// cacheKey lets requests reuse each other's pages, which then stay in the cache and count in its size.
const cacheKey = "bench"

// speaker is a generator with prose to read.
type speaker struct {
	*generate.Generator
	*facts
	prose []int
	next  int
	begun map[int]bool // the first tokens of earlier passages
}

func newSpeaker(j job) (*speaker, error) {
	s := &speaker{facts: j.facts, begun: map[int]bool{}}
	text, err := os.ReadFile(j.Inputs)
	if err != nil {
		return nil, errors.WithStack(err)
	}
	for field := range strings.FieldsSeq(string(text)) {
		token, _ := strconv.Atoi(field)
		s.prose = append(s.prose, token)
	}
	e, err := engine.Get()
	if err != nil {
		return nil, err
	}
	status, _ := os.ReadFile("/proc/self/status")
	s.Generator, err = generate.Load(j.File, generate.WithPrecision(j.Precision), generate.WithCacheSize(cacheBytes))
	s.RuntimeBytes, s.WeightBytes = statusField(status, "VmRSS")<<10, e.Stats().NativeBytes
	return s, err
}

// passage returns n tokens that begin as no earlier passage did, so that the cache cannot help.
func (s *speaker) passage(n int) []int {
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
	return func() (scores []float32, err error) {
		defer func() { s.CacheBytes = s.Stats().CacheBytes }()
		if !scored {
			scored = true
			for window := range slices.Chunk(s.prose[:l.Windows*l.Window], l.Window) {
				s.begun[window[0]] = true
				more, err := s.LogProbs(context.Background(), window)
				if scores = append(scores, more...); err != nil {
					return nil, err
				}
			}
			return scores, nil
		}
		var callers errgroup.Group
		for range l.Callers {
			r := generate.Request{Tokens: s.passage(l.Prompt), CacheKey: cacheKey, MaxTokens: l.Answer, IgnoreEnd: true}
			callers.Go(func() error {
				result, err := s.Generate(context.Background(), r)
				if err == nil && (result.CachedTokens > 0 || len(result.Tokens) != l.Answer) {
					err = errors.Errorf("%d tokens were cached, and the answer has %d", result.CachedTokens, len(result.Tokens))
				}
				return err
			})
		}
		return nil, callers.Wait()
	}, err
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
