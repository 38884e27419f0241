package network

import (
	"context"
	"slices"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/compile/method"
	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/family"
	"github.com/ndtorch/ndtorch/internal/family/layer"
	"github.com/ndtorch/ndtorch/internal/format/loader"
	"github.com/ndtorch/ndtorch/internal/gate"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// Generation is the task of a [Decoder].
var Generation = Task{Graph: family.Text, Head: family.CausalLM}

// Decoder is a network that generates text, a step at a time. It is safe to share.
type Decoder struct {
	Vocabulary int
	// States has each kind of page that the layers keep.
	States []layer.State
	// PageType is that of all the pages.
	PageType tensor.PageType
	// PlainPrompt is the longest prompt whose length leaves no mark on a text's state.
	PlainPrompt int
	family.Limits

	net *Network
}

// LoadDecoder loads a checkpoint that was opened for [Generation].
func (c *Checkpoint) LoadDecoder(g *gate.Gate, precision tensor.Precision) (_ *Decoder, err error) {
	d := &Decoder{Limits: c.Limits(), PageType: method.Cache(precision)}
	d.net, err = Load(g, c.Folder.Path(), func() (*loader.Model, error) {
		model, err := c.write(c.Graph, c.Head, layer.Step, func(g *layer.Graph, _ layer.Value) {
			d.Vocabulary, d.States, d.PlainPrompt = g.OutputWidth(), g.States, g.PlainPrompt
		})
		if err == nil && (d.MaxTokens < 1 || len(d.States) == 0) {
			err = errors.Errorf("config.json gives the model %d positions, or no layers", d.MaxTokens)
		}
		return model, err
	}, Options{Precision: precision})
	return d, err
}

// Step is the next tokens of some texts, which lie end to end.
type Step struct {
	Tokens, Positions []int
	// Prompts has, for each token, the length of its text's prompt.
	Prompts []int
	// Slices has two numbers for each text: how many of its tokens came before, and how many it has here.
	Slices []int
	// Picks lists the tokens whose logits are wanted.
	Picks []int
	// Pages has, for each of the decoder's States, the *core.Array pages of each text in turn, from the first page that one of
	// its tokens sees.
	Pages [][]any
}

// Run writes a step's keys and values to its pages. Unless it fails, it lends a row of logits for each pick, until release.
func (d *Decoder) Run(ctx context.Context, step Step) (logits [][]float32, release func(), err error) {
	// The caller may keep its place at the gate, which any operator on the result must then use too.
	call := call{core.NewManager(d.net.gate, core.Options{Context: ctx})}
	args := []any{call.ints(step.Tokens), call.ints(step.Positions), call.ints(step.Slices, len(step.Slices)/2, 2), call.ints(step.Picks), call.ints(step.Prompts)}
	for _, pages := range step.Pages {
		args = append(args, pages)
	}
	rows, err := call.run(ctx, d.net, "logits", args)
	if err != nil {
		call.end()
		return nil, nil, err
	}
	return slices.Collect(slices.Chunk(floatsOf(rows), d.Vocabulary)), call.end, nil
}

// Close waits for the steps in flight, and frees the network.
func (d *Decoder) Close() error { return d.net.Close() }
