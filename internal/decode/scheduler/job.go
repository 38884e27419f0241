package scheduler

import (
	"context"
	"slices"

	"github.com/ndtorch/ndtorch/internal/decode/state"
)

// Job is a request that has been accepted.
type Job struct {
	Done <-chan struct{} // closed at its end, when its pages are back
	// These may be read after that.
	Err    error
	Cached int // how many tokens, its source's too, were found in the cache when it first ran

	ctx       context.Context
	unwatch   func() bool // stops watching ctx
	done      chan struct{}
	number    uint64 // An older job has a lower one.
	key       state.Key
	prompt    int
	shortText int
	next      Policy
	branches  []*branch
	texts     int // that of the request
	source    source

	started, choosing, ended bool
	draftless                bool // There was no room for its draft's pages, and it does not try again.
}

// A branch is one of a job's texts.
type branch struct {
	tokens, guesses []int
	text            *state.Text // nil while it is put aside
	draft           *state.Text // the start of the tokens and guesses in the draft network, or nil
	drafter         Drafter     // nil once the guesses are final
}

// left returns how many tokens are yet to be computed, without the guesses.
func (b *branch) left() int {
	if b.text == nil {
		return len(b.tokens)
	}
	return len(b.tokens) - b.text.Len()
}

// open finds what the pool has of the tokens. The last is computed anyway, for its logits.
func (b *branch) open(pool *state.Pool, key state.Key) {
	if b.text == nil {
		b.text = pool.Open(key, b.tokens[:len(b.tokens)-1])
	}
}

func (b *branch) putAside() {
	if b.text != nil {
		b.text.Close()
		b.text = nil
	}
	b.closeDraft()
}

// discard is putAside for good.
func (b *branch) discard() {
	if b.text != nil {
		b.text.Discard()
		b.text = nil
	}
	b.closeDraft()
}

func (b *branch) closeDraft() {
	if b.draft != nil {
		b.draft.Close()
		b.draft = nil
	}
}

// fork copies the tokens too. The guesses are only read. It may take the text of a branch that has ended.
func (b *branch) fork(ended *branch) *branch {
	fork := &branch{tokens: slices.Clone(b.tokens), guesses: b.guesses}
	switch {
	case b.text == nil:
	case ended == nil || ended.text == nil:
		fork.text = b.text.Fork()
	default:
		fork.text, ended.text = b.text.ForkOver(ended.text), nil
	}
	return fork
}

func (b *branch) follow(m Move) {
	b.tokens = append(b.tokens, b.guesses[:m.Kept]...)
	for _, text := range []*state.Text{b.text, b.draft} {
		if text != nil {
			text.Truncate(min(text.Len(), len(b.tokens)))
			text.Settle()
		}
	}
	b.tokens, b.guesses, b.drafter = append(b.tokens, m.Tokens...), m.Guesses, m.Drafter
}

// follow replaces the branches with those of some moves.
func (j *Job) follow(moves []Move) {
	next, taken := make([]*branch, len(moves)), make([]bool, len(j.branches))
	for i, m := range moves {
		if !taken[m.From] {
			next[i], taken[m.From] = j.branches[m.From], true
		}
	}
	var ended []*branch
	for i, b := range j.branches {
		if !taken[i] {
			ended = append(ended, b)
		}
	}
	spare := ended
	for i, m := range moves {
		if next[i] == nil && len(spare) == 0 {
			next[i] = j.branches[m.From].fork(nil)
		} else if next[i] == nil {
			next[i], spare = j.branches[m.From].fork(spare[0]), spare[1:]
		}
	}
	for _, b := range ended {
		b.discard()
	}
	for i, m := range moves {
		next[i].follow(m)
	}
	j.branches = next
}

// width returns how many texts the job has, or is about to have.
func (j *Job) width() int { return max(len(j.branches), j.texts) }

func (j *Job) putAside() {
	for _, b := range j.branches {
		b.putAside()
	}
	j.source.putAside()
}

func (j *Job) end(err error) { j.ended, j.Err = true, err }
