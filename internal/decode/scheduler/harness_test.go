package scheduler

import (
	"context"
	"slices"
	"testing"

	"github.com/pkg/errors"
	"github.com/stretchr/testify/assert"
	"go.uber.org/atomic"

	"github.com/ndtorch/ndtorch/internal/decode/state"
	"github.com/ndtorch/ndtorch/internal/gate"
	"github.com/ndtorch/ndtorch/internal/testing/fakepages"
)

// The tests run in made-up time, in which a policy takes none unless it sleeps. So they are repeatable.

const page = state.PageTokens

var (
	errInjected = errors.New("injected")

	full = state.Kinds{{Bytes: 1}}
	// A guess is taken back to a snapshot of its own in the first, and further in the second.
	smallState = state.Kinds{{Bytes: 2}, {Bytes: 1, Snapshot: true}}
	largeState = state.Kinds{{Bytes: 1}, {Bytes: 3, Snapshot: true}}
)

// digester is a network whose one logit is a digest of a whole text. Its pages hold the digest up to
// each token, and it checks all of those that a slice sees.
type digester struct {
	fakepages.Memory
	kinds state.Kinds
	// These are for play.
	draft   Network
	encoder Encoder
	// before runs at the start of each step, on the scheduler's goroutine.
	before func(ctx context.Context, step []Slice) error
	lent   atomic.Int32
}

// digest leaves the token in its last digits, so that a chain of digests can be checked.
func digest(before, token int) int { return (before*31+7)%100003*16 + token }

func digestOf(tokens []int) (sum int) {
	for _, token := range tokens {
		sum = digest(sum, token)
	}
	return sum
}

func tokensOf(step []Slice) (tokens int) {
	for _, slice := range step {
		tokens += len(slice.Tokens)
	}
	return tokens
}

func (d *digester) Kinds() state.Kinds { return d.kinds }

func (d *digester) Step(ctx context.Context, step []Slice) (logits [][]float32, release func(), err error) {
	if err := d.before(ctx, step); err != nil {
		return nil, nil, err
	}
	for _, s := range step {
		var sums []int
		for k, kind := range d.kinds {
			if kind.Snapshot { // It comes last.
				before := fakepages.Place(s.Pages[0], d.kinds[0], s.Start, max(0, s.Start-1))
				if !fakepages.Carry(s.Snapshots, s.Start, append([]int{*before}, sums...)) {
					panic("a snapshot is another text's")
				}
				continue
			}
			sums = nil
			place := func(token int) *int { return fakepages.Place(s.Pages[k], kind, s.Start, token) }
			sum, oldest := 0, fakepages.Oldest(kind, s.Start)
			for i := oldest; i < s.Start; i++ {
				if i > oldest && *place(i) != digest(sum, *place(i)%16) {
					panic("a page holds another text")
				}
				sum = *place(i)
			}
			for i, token := range s.Tokens {
				sum = digest(sum, token)
				*place(s.Start + i), sums = sum, append(sums, sum)
			}
		}
		for _, sum := range sums[len(sums)-s.Logits:] {
			logits = append(logits, []float32{float32(sum)})
		}
	}
	d.lent.Inc()
	return logits, func() { d.lent.Dec() }, nil
}

// caller is a request whose answer is decided by its logits. Each is checked as it comes.
type caller struct {
	*Job
	t      *testing.T
	cancel func()
	tokens []int
	left   int // logits that it still wants
	kept   int // guesses
	prices Prices
}

func after(tokens []int) int { return digestOf(tokens) / 16 % 3 }

func (c *caller) choose(logits []float32) (int, bool, error) {
	assert.Equal(c.t, float32(digestOf(c.tokens)), logits[0])
	c.tokens = append(c.tokens, after(c.tokens))
	c.left--
	return c.tokens[len(c.tokens)-1], c.left > 0, nil
}

// guess is right but for every nth token of the text.
func (c *caller) guess(nth int) func(int) []int {
	return func(kept int) []int {
		c.kept += kept
		text := slices.Clone(c.tokens)
		for range min(c.left-1, 80) {
			text = append(text, after(text))
			if len(text)%nth == 0 {
				text[len(text)-1] = 9
			}
		}
		return text[len(c.tokens):]
	}
}

// search keeps some texts. At each step it forks and drops them, as their logits say.
func (c *caller) search(width int) Policy {
	texts := [][]int{c.tokens}
	return func(outcomes []Outcome) (moves []Move, _ error) {
		for i, o := range outcomes {
			assert.Equal(c.t, float32(digestOf(texts[i])), o.Logits[0][0])
		}
		c.left--
		var next [][]int
		for i := range min(c.left, 1) * width {
			from := digestOf(texts[i%len(texts)]) / 16 % len(texts)
			moves, next = append(moves, Move{From: from, Tokens: []int{i}}), append(next, append(slices.Clone(texts[from]), i))
		}
		texts = next
		return moves, nil
	}
}

func newCaller(t *testing.T, tokens []int, count int) *caller {
	return &caller{t: t, tokens: slices.Clone(tokens), left: count}
}

func (c *caller) submit(s *Scheduler, key string, policy Policy) *caller {
	var ctx context.Context
	ctx, c.cancel = context.WithCancel(c.t.Context())
	job, err := s.Submit(ctx, Request{Tokens: slices.Clone(c.tokens), CacheKey: key, Next: policy})
	assert.NoError(c.t, err)
	c.Job = job
	return c
}

func submit(t *testing.T, s *Scheduler, key string, tokens []int, count int) *caller {
	c := newCaller(t, tokens, count)
	return c.submit(s, key, OneText(c.choose, nil))
}

func (c *caller) isDone() bool {
	select {
	case <-c.Done:
		return true
	default:
		return false
	}
}

func newGate(queued int) *gate.Gate {
	return gate.New(gate.Limits{Workers: 1, IntraOp: 1, Tokens: 1, MaxQueued: queued})
}

// play calls script at each of the first steps of a scheduler, which it keeps running that long, and waits for all to end.
func play(t *testing.T, d *digester, bytes int64, steps int, g *gate.Gate, script func(s *Scheduler, number int, step []Slice) error) *Scheduler {
	if d.kinds == nil {
		d.kinds = full
	}
	s, number := New(Networks{Main: d, Draft: d.draft, Encoder: d.encoder}, bytes, g), 0
	d.before = func(_ context.Context, step []Slice) error {
		number++
		if number < steps {
			defer submit(t, s, "", []int{15}, 1)
		}
		return script(s, number, step)
	}
	submit(t, s, "", []int{15}, 1)
	s.loop.Wait()
	assert.Zero(t, d.lent.Load())
	return s
}
