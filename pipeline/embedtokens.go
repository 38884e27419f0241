package pipeline

import (
	"context"
	"slices"
	"sync"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize"
	"github.com/ndtorch/ndtorch/internal/network"
)

// EmbedTokens is Embed for texts that the model's own tokenizer has read. It adds the special tokens that
// begin and end every text, such as [CLS], where they are missing. It adds no prompt.
func (e *Embedder) EmbedTokens(ctx context.Context, texts [][]int) ([][]float32, error) {
	e = orZero(e)
	if e.static != nil {
		return e.static.embedTokens(ctx, texts, e.keep)
	}
	findFrame := sync.OnceValues(e.reader.frame)
	encode := func(i int) (tokenize.Encoding, error) {
		f, err := findFrame()
		if err != nil {
			return tokenize.Encoding{}, err
		}
		return e.reader.takeTokens(texts[i], f)
	}
	return read(ctx, &e.reader, job{count: len(texts), encode: encode}, e.keep)
}

// embedTokens gives each text as a run of its own, since a static model's batch has only runs.
func (s *static) embedTokens(ctx context.Context, texts [][]int, keep func([]float32) []float32) ([][]float32, error) {
	vectors, account := make([][]float32, len(texts)), network.AccountOf(ctx)
	err := s.eachText(ctx, len(texts), func(i int, add func(input, int) error, cut func(int) error) error {
		e, err := s.takeTokens(texts[i], frame{})
		if err != nil {
			return errors.WithMessagef(err, "text %d", i)
		} else if e.Truncated {
			if err := cut(i); err != nil {
				return err
			}
		}
		ids := slices.DeleteFunc(e.IDs, func(id int) bool { return id == s.dropped })
		account.Tokens.Add(int64(len(ids)))
		return add(input{
			read: func() (network.Input, error) { return network.Input{IDs: ids, Lengths: []int{len(ids)}}, nil },
			done: func(row []float32) { vectors[i] = keep(row) },
		}, 1)
	})
	if err != nil {
		return nil, err
	}
	return vectors, nil
}

// A frame is the special tokens before and after a text.
type frame struct{ before, after []int }

func (r *reader) frame() (frame, error) {
	e, err := r.tokenizer.Encode("a", tokenize.Options{})
	start := slices.Index(e.Special, false)
	if err != nil || start < 0 {
		return frame{}, err
	}
	end := len(e.IDs)
	for e.Special[end-1] {
		end--
	}
	return frame{e.IDs[:start], e.IDs[end:]}, nil
}

// takeTokens checks a text's tokens, and cuts them to the limit inside the frame.
func (r *reader) takeTokens(ids []int, f frame) (e tokenize.Encoding, _ error) {
	for _, id := range ids {
		if _, known := r.tokenizer.Token(id); !known {
			return e, errors.WithStack(network.BadInput{Err: errors.Errorf("the model has no token %d; use its own tokenizer, or give the text", id)})
		}
	}
	if n := len(f.before); len(ids) >= n && slices.Equal(ids[:n], f.before) {
		ids = ids[n:]
	}
	if n := len(ids) - len(f.after); n >= 0 && slices.Equal(ids[n:], f.after) {
		ids = ids[:n]
	}
	room := max(r.limit-len(f.before)-len(f.after), 0)
	e.Truncated = len(ids) > room
	if e.Truncated && r.tokenizer.CutsLeft {
		ids = ids[len(ids)-room:]
	} else if e.Truncated {
		ids = ids[:room]
	}
	e.IDs = slices.Concat(f.before, ids, f.after)
	e.TypeIDs = make([]int, len(e.IDs))
	return e, nil
}
