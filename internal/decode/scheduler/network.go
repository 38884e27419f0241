package scheduler

import (
	"context"

	"github.com/ndtorch/ndtorch/internal/decode/state"
)

// Networks are those that one scheduler runs. Their methods are called one at a time.
type Networks struct {
	Main Network
	// Either or both of these are nil.
	Draft   Network
	Encoder Encoder
}

// Paged is a network that keeps pages, and their memory.
type Paged interface {
	Kinds() state.Kinds
	state.Memory
}

// Network is a decoder.
type Network interface {
	Paged
	// Step writes the slices' keys and values to their pages, and returns the logits that they ask for,
	// in order. Those are valid until release. It takes the gate with ctx. A step that fails may be tried again.
	Step(ctx context.Context, slices []Slice) (logits [][]float32, release func(), err error)
}

// Slice is some tokens in a row of one text.
type Slice struct {
	Tokens []int
	Start  int            // how many came before them
	Prompt int            // that of the request
	Pages  [][]state.Page // for each kind, from the first that they see
	// Snapshots are for a network with a state of fixed size.
	Snapshots state.Snapshots
	Logits    int // for how many of the last tokens logits are wanted
	// Source is that of this slice and of the next ones that have none, which are of the same request.
	Source *SourcePages
}

// Encoder makes the keys and values that a decoder's texts attend to besides their own.
type Encoder interface {
	Paged
	// Encode writes those of some sources to their pages. It takes the gate with ctx, and may be tried again if it fails.
	Encode(ctx context.Context, sources []*SourcePages) error
}

// Source is an encoder's input.
type Source struct {
	Length int // how many keys it makes; at least one
	// Content is the encoder's to read, until the job is done.
	Content any
}

// SourcePages is a source, and all its pages of each of the encoder's kinds.
type SourcePages struct {
	*Source
	Pages [][]state.Page
}

// memories makes the pages of several networks, whose kinds are numbered in turn.
type memories []func() (state.Page, error)

func (m memories) NewPage(kind int) (state.Page, error) { return m[kind]() }

func (n Networks) newPool(bytes int64) *state.Pool {
	var kinds state.Kinds
	var all memories
	for role, network := range []Paged{state.Answer: n.Main, state.Draft: n.Draft, state.Source: n.Encoder} {
		if network == nil {
			continue
		}
		for own, k := range network.Kinds() {
			k.Role = state.Role(role)
			kinds, all = append(kinds, k), append(all, func() (state.Page, error) { return network.NewPage(own) })
		}
	}
	return state.NewPool(kinds, bytes, all)
}
