package network

import (
	"context"
	"slices"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/compile/method"
	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/decode/scheduler"
	"github.com/ndtorch/ndtorch/internal/family"
	"github.com/ndtorch/ndtorch/internal/family/layer"
	"github.com/ndtorch/ndtorch/internal/format/loader"
	"github.com/ndtorch/ndtorch/internal/gate"
	"github.com/ndtorch/ndtorch/internal/ops"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// Generation is the task of a [Decoder] of text.
var Generation = Task{Graph: family.Text, Head: family.CausalLM}

// Decoder is a network that generates text, a step at a time, and any encoder that it has. A [Decoding] runs it.
type Decoder struct {
	Vocabulary int
	// SourceVocabulary is how many tokens its encoder knows, or 0.
	SourceVocabulary int
	// Limits hold for a source and for an answer, each.
	family.Limits

	paged
	encoder *sourceEncoder // nil without one
	// plainPrompt is the longest prompt whose length leaves no mark on a text's state.
	plainPrompt int
	shortText   int // as a [scheduler.Request] has it
	rowLength   int // of a step's result
}

// LoadDecoder loads a checkpoint that was opened for the head that generates.
func (c *Checkpoint) LoadDecoder(g *gate.Gate, precision tensor.Precision) (*Decoder, error) {
	return c.loadDecoder(g, precision, func(*layer.Graph) {})
}

// LoadAligningDecoder also has each row of logits go on with its attention to the source, as [layer.Graph.Align] describes.
func (c *Checkpoint) LoadAligningDecoder(g *gate.Gate, precision tensor.Precision, heads [][2]int) (*Decoder, error) {
	return c.loadDecoder(g, precision, func(step *layer.Graph) { step.Align(heads) })
}

func (c *Checkpoint) loadDecoder(g *gate.Gate, precision tensor.Precision, finish func(step *layer.Graph)) (*Decoder, error) {
	step, _, err := c.model.Write(c.Graph, c.Head, layer.Step)
	if err != nil {
		return nil, c.adviseExport(err)
	}
	d := &Decoder{Vocabulary: step.OutputWidth(), Limits: c.model.Limits(c.Graph), plainPrompt: step.PlainPrompt, shortText: step.ShortText}
	finish(step)
	d.rowLength = step.OutputWidth()
	graphs, into := []*layer.Graph{step}, []*paged{&d.paged}
	if e := step.Encoder; e != nil {
		d.SourceVocabulary, d.encoder = e.Vocabulary, &sourceEncoder{fixedKeys: e.FixedKeys, bands: e.Bands}
		graphs, into = []*layer.Graph{e, step}, []*paged{&d.encoder.paged, &d.paged}
	}
	models := make([]*loader.Model, len(graphs))
	for i, graph := range graphs { // A mistake in either is found before any weight is read.
		if models[i], err = modelOf(graph, c.Quantization()); err != nil {
			return nil, c.adviseExport(err)
		} else if d.MaxTokens < 1 && (d.MaxTokens < 0 || d.encoder == nil) || len(graph.States)+graph.Carried == 0 {
			return nil, errors.Errorf("config.json gives the model %d positions, or no layers", d.MaxTokens)
		}
	}
	for i, p := range into {
		p.net, err = Load(g, c.Folder.Path(), func() (*loader.Model, error) { return models[i], nil }, Options{Precision: precision})
		if err == nil {
			err = p.declare(g, graphs[i], method.Cache(precision))
		}
		if err != nil {
			d.Close()
			return nil, err
		}
	}
	return d, nil
}

// Encodes reports whether the decoder has an encoder, so that each request needs a source.
func (d *Decoder) Encodes() bool { return d.encoder != nil }

// step is the next tokens of some texts, end to end, as [layer.Graph.Tokens] takes them.
type step struct {
	tokens, positions, slices, picks, prompts []int
	pages                                     [][]any // for each kind

	marks     []int
	snapshots []any

	sourceSlices []int
	sourcePages  []any
}

func (s *step) add(text scheduler.Slice) {
	if from := text.Snapshots.From; from != nil {
		s.snapshots = append(s.snapshots, from.(*page).array)
	}
	s.snapshots = appendArrays(s.snapshots, text.Snapshots.To)
	for _, after := range text.Snapshots.After {
		s.marks = append(s.marks, len(s.tokens)+after-text.Start)
	}
	s.tokens, s.slices = append(s.tokens, text.Tokens...), append(s.slices, text.Start, len(text.Tokens))
	for i := range text.Tokens {
		s.positions, s.prompts = append(s.positions, text.Start+i), append(s.prompts, text.Prompt)
	}
	for i := range text.Logits {
		s.picks = append(s.picks, len(s.tokens)-text.Logits+i)
	}
	for kind, pages := range text.Pages {
		s.pages[kind] = appendArrays(s.pages[kind], pages)
	}
	if source := text.Source; source != nil {
		s.sourceSlices, s.sourcePages = append(s.sourceSlices, source.Length, 0), appendArrays(s.sourcePages, source.Pages[0])
	}
	if last := len(s.sourceSlices) - 1; last > 0 {
		s.sourceSlices[last] += len(text.Tokens)
	}
}

// Step is that of a [scheduler.Network].
func (d *Decoder) Step(ctx context.Context, texts []scheduler.Slice) (logits [][]float32, release func(), err error) {
	s := step{pages: make([][]any, len(texts[0].Pages))}
	for _, text := range texts {
		s.add(text)
	}
	call := d.net.beginAt(ctx)
	args := []any{call.ints(s.tokens), call.ints(s.positions), call.ints(s.slices, len(texts), 2), call.ints(s.picks), call.ints(s.prompts)}
	if d.Encodes() {
		args = append(args, call.ints(s.sourceSlices, len(s.sourceSlices)/2, 2), s.sourcePages)
	}
	for kind, pages := range s.pages {
		args = append(args, ops.Kw(layer.PagesInput(kind), pages))
	}
	if s.snapshots != nil {
		args = append(args, ops.Kw("marks", call.ints(s.marks)), ops.Kw("snapshots", s.snapshots))
	}
	rows, err := call.run(ctx, d.net, "logits", args)
	if err != nil {
		call.end()
		return nil, nil, err
	}
	return slices.Collect(slices.Chunk(floatsOf(rows), d.rowLength)), call.end, nil
}

// beginAt is begin for a caller that keeps its place at the gate, which any operator on the result must then use too.
func (n *Network) beginAt(ctx context.Context) call {
	return call{core.NewManager(n.gate, core.Options{Context: ctx})}
}

// Close waits for the steps in flight, and frees the graphs and their pages.
func (d *Decoder) Close() {
	d.close()
	if d.Encodes() {
		d.encoder.close()
	}
}
