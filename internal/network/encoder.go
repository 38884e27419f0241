package network

import (
	"cmp"
	"context"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/family"
	"github.com/ndtorch/ndtorch/internal/family/layer"
	"github.com/ndtorch/ndtorch/internal/format/loader"
	"github.com/ndtorch/ndtorch/internal/gate"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// Input is one text or image.
type Input struct {
	IDs, Types []int
	// Prompt is how many of the tokens are a prompt's.
	Prompt int
	// Lengths is for a static model, whose input is several texts with their IDs end to end.
	Lengths []int

	Pixels []float32
	Shape  []int
	// Padding is how much of an image's right and bottom is not its own.
	Padding checkpoint.Sides
}

// Encoder gives a row of numbers for each whole input: its logits, with the Bare head its vector, or with MaskedLM
// its weight for each word. The heads that label tokens and that find answers give a row for each token,
// and a detector gives its logits and its box for each of a fixed number of guesses. It is safe to share.
type Encoder struct {
	// Width is the length of a row.
	Width int
	// SkipsPrompt says that the vectors leave out each input's Prompt.
	SkipsPrompt bool

	head     family.Head
	net      *Network
	output   string             // of net
	guesses  int                // of a detector
	exported bool               // net is the folder's model.pt2.
	export   *checkpoint.Export // nil unless `ndtorch export` wrote that
	vectors  *Network           // follows an exported net that gives a row for each token; may be nil
}

// LoadEncoder loads the graphs for the checkpoint's task, and tries them on an input.
func (c *Checkpoint) LoadEncoder(g *gate.Gate, precision tensor.Precision, trial Input) (_ *Encoder, err error) {
	e := &Encoder{head: c.Head, exported: c.model == nil && c.Static == nil, export: c.Export}
	read := loader.Reader(func() (*loader.Model, error) { return e.write(c) })
	if e.exported {
		if read, err = c.openProgram(); err != nil {
			return nil, err
		}
	}
	if c.Static != nil && precision.Known() { // Its sums gain nothing from one.
		precision = tensor.AsExported
	}
	if e.net, err = Load(g, c.Folder.Path(), read, Options{Precision: precision}); err != nil {
		return nil, err
	}
	if err := e.try(c, trial); err != nil {
		_ = e.Close()
		return nil, err
	}
	return e, nil
}

// pools reports whether modules follow the network, and make one row of its rows for a text.
func (e *Encoder) pools() bool { return e.head == family.Bare || e.head == family.MaskedLM }

func (e *Encoder) write(c *Checkpoint) (*loader.Model, error) {
	switch {
	case c.Static != nil:
		return c.writeStatic()
	case c.Head == family.CausalLM:
		return c.writeJudge()
	case !e.pools():
		return c.write(c.Graph, c.Head, layer.Packed, nil)
	}
	pool, err := e.readModules(c)
	if err != nil {
		return nil, err
	}
	return c.write(c.Graph, c.Head, layer.Packed, func(g *layer.Graph, x layer.Value) {
		if c.Head == family.MaskedLM {
			x = g.TakeOutput()
		}
		pool(g, x)
	})
}

// vectorOutput is sentence-transformers' name for what its modules give.
const vectorOutput = "sentence_embedding"

// readModules returns what adds the modules to a graph.
func (e *Encoder) readModules(c *Checkpoint) (func(*layer.Graph, layer.Value), error) {
	if e.head == family.MaskedLM {
		splade, err := c.Sentence.Splade()
		return func(g *layer.Graph, logits layer.Value) { g.Output(vectorOutput, g.Splade(splade, logits)) }, err
	}
	modules, err := c.Sentence.Vectors(c.Config)
	if err != nil {
		return nil, err
	}
	// Unless a module pools the tokens, a model's own vector comes before their mean.
	own := c.model != nil && !c.Sentence.Pools() && c.model.HasFeatures(c.Graph)
	if own {
		modules.Pooling = nil
	} else if c.Graph == family.Image && c.model != nil && c.model.Has(c.Graph) {
		return nil, errors.New("the model does not pool an image's patches itself, and ndtorch implements no module that does")
	}
	e.SkipsPrompt = modules.SkipsPrompt
	return func(g *layer.Graph, hidden layer.Value) {
		if own {
			hidden = c.model.Features(c.Graph, g, hidden)
		}
		g.Output(vectorOutput, g.Vectors(modules, hidden))
	}, nil
}

// try learns what the network gives.
func (e *Encoder) try(c *Checkpoint, trial Input) (err error) {
	if e.output, err = e.chooseOutput(c.Graph); err != nil {
		return err
	}
	ctx := gate.Admitted(context.Background())
	call := e.net.begin()
	defer call.end()
	out, err := e.predict(ctx, call, []Input{trial})
	if err == nil && e.exported && e.pools() && trial.Pixels == nil && len(out.Shape()) == 3 {
		if err := e.loadVectors(c, out.Shape()[2]); err != nil {
			return err
		}
		out, err = e.predict(ctx, call, []Input{trial})
	}
	if err != nil {
		return errors.WithMessage(err, "the model does not take what this pipeline gives it")
	}
	if e.export != nil && e.pools() && e.vectors == nil { // The program's own vector goes through no module.
		if err := c.Sentence.CheckAlone(); err != nil {
			return err
		}
	}
	if e.head == family.ObjectDetection && len(out.Shape()) == 3 {
		e.guesses = out.Shape()[1]
	}
	if shape := out.Shape(); len(shape) == 4 && shape[2]*shape[3] == 1 { // A convolutional network's pooled output stays an image.
		e.Width = shape[1]
	} else if len(shape) >= 2 {
		e.Width = shape[len(shape)-1]
	}
	if e.Width == 0 || out.Len() != e.rows(trial)*e.Width {
		return errors.Errorf("the model gave the shape %v, which is not that of a model %s; export it as one", out.Shape(), e.head)
	} else if !e.exported || e.pools() || e.head == family.QuestionAnswering || e.head == family.ObjectDetection {
		return nil
	} else if labels := cmp.Or(c.Config.LabelCount(), 2); e.Width != labels {
		return errors.Errorf("the model does not give the %d logits of config.json; export it as a model %s", labels, e.head)
	}
	return nil
}

// loadVectors loads the modules that follow an exported network.
func (e *Encoder) loadVectors(c *Checkpoint, width int) error {
	pool, err := e.readModules(c)
	if err != nil {
		return err
	}
	e.vectors, err = Load(e.net.gate, e.net.name, func() (*loader.Model, error) {
		g := layer.New(layer.Packed)
		pool(g, g.Hidden(width))
		return modelOf(g, nil)
	}, Options{})
	return err
}

func (e *Encoder) labelsTokens() bool {
	return e.head == family.TokenClassification || e.head == family.QuestionAnswering
}

func (e *Encoder) rows(in Input) int {
	if e.labelsTokens() {
		return len(in.IDs)
	}
	return max(len(in.Lengths), e.guesses, 1)
}

// ErrNotFinite is a result with NaN or an infinity in it.
var ErrNotFinite = errors.New("the model gave NaN or an infinity; its weights are damaged, or overflow on this input")

// Run lends use the rows of each input, once all of them have theirs.
func (e *Encoder) Run(ctx context.Context, batch []Input, use func(i int, rows []float32)) error {
	call := e.net.begin()
	defer call.end()
	results := make([][]float32, len(batch))
	for _, group := range e.groups(batch) {
		part := make([]Input, len(group))
		for k, i := range group {
			part[k] = batch[i]
		}
		out, err := e.predict(ctx, call, part)
		if err != nil {
			return err
		}
		shares, err := e.share(out, part)
		if err != nil {
			return err
		}
		for k, i := range group {
			results[i] = shares[k]
		}
	}
	for i, rows := range results {
		use(i, rows)
	}
	return nil
}

// share returns each input's rows of an output.
func (e *Encoder) share(out *core.Array, batch []Input) (results [][]float32, _ error) {
	total := 0
	for _, in := range batch {
		total += e.rows(in) * e.Width
	}
	values := floatsOf(out)
	if len(values) != total {
		return nil, errors.Errorf("the model gave the shape %v, where %d rows of %d were due", out.Shape(), total/e.Width, e.Width)
	} else if !allFinite(out) {
		return nil, errors.WithStack(ErrNotFinite)
	}
	for _, in := range batch {
		count := e.rows(in) * e.Width
		results, values = append(results, values[:count:count]), values[count:]
	}
	return results, nil
}

func (e *Encoder) predict(ctx context.Context, call call, batch []Input) (*core.Array, error) {
	switch {
	case e.exported:
		return e.predictExported(ctx, call, batch)
	case batch[0].Pixels != nil:
		return call.run(ctx, e.net, e.output, []any{call.images(batch)})
	case batch[0].Lengths != nil:
		return call.run(ctx, e.net, e.output, call.bags(batch))
	}
	return call.run(ctx, e.net, e.output, e.packed(call, batch))
}

func (c call) images(batch []Input) *core.Array {
	return c.array(tensor.Float32, append([]int{len(batch)}, batch[0].Shape...), func(data []byte) {
		to := elementsOf[float32](data)
		for _, in := range batch {
			to = to[copy(to, in.Pixels):]
		}
	})
}

// packed returns the arguments of a graph in that form, with any more that it takes before the skipped tokens.
func (e *Encoder) packed(call call, batch []Input, more ...any) []any {
	var ids, types, lengths, skipped []int
	for _, in := range batch {
		ids, types = append(ids, in.IDs...), append(types, in.Types...)
		lengths, skipped = append(lengths, len(in.IDs)), append(skipped, min(in.Prompt, len(in.IDs)-1))
	}
	args := append([]any{call.ints(ids), call.ints(types), call.ints(lengths)}, more...)
	if e.SkipsPrompt {
		args = append(args, call.ints(skipped))
	}
	return args
}

// Close waits for the calls in flight, and frees the graphs.
func (e *Encoder) Close() error {
	if e.vectors != nil {
		_ = e.vectors.Close()
	}
	return e.net.Close()
}
