package network

import (
	"context"
	"slices"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/family"
	"github.com/ndtorch/ndtorch/internal/family/layer"
	"github.com/ndtorch/ndtorch/internal/format/loader"
	"github.com/ndtorch/ndtorch/internal/gate"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// CheckTranscribes returns an error unless the checkpoint has a family and a head for that.
func (c *Checkpoint) CheckTranscribes() error {
	switch {
	case c.Export != nil && c.Export.Frames != nil:
	case c.model == nil:
		return errors.Errorf("the folder's network is its %s, which transcribes only if ndtorch export made it of a model for CTC that reads samples", checkpoint.ProgramFile)
	case c.Graph != family.Sound:
		return errors.Errorf("the model_type is %.40q, which reads no sound", c.Config.ModelType)
	case c.Head != family.CausalLM && c.Head != family.CTC:
		return errors.Errorf("the checkpoint is a %.60s, and this needs a model ForCTC or ForConditionalGeneration", c.Config.Class())
	}
	return nil
}

// Speller is a network for CTC, which gives logits for each frame of some sound. It is safe to share.
type Speller struct {
	layer.Framing
	net *Network
}

// LoadSpeller loads a checkpoint that has the head for CTC.
func (c *Checkpoint) LoadSpeller(g *gate.Gate, precision tensor.Precision) (_ *Speller, err error) {
	s := new(Speller)
	read := loader.Reader(func() (*loader.Model, error) {
		return c.write(c.Graph, c.Head, layer.Packed, func(g *layer.Graph, _ layer.Value) { s.Framing = g.Framing })
	})
	if c.Export != nil {
		s.Framing = layer.Framing(*c.Export.Frames)
		if read, err = c.openProgram(); err != nil {
			return nil, err
		}
	}
	s.net, err = Load(g, c.Folder.Path(), read, Options{Precision: precision})
	return s, err
}

// Run takes at least a Field of samples, and lends use a row for each frame.
func (s *Speller) Run(ctx context.Context, samples []float32, use func(logits [][]float32)) error {
	call := s.net.beginAt(ctx)
	defer call.end()
	out, err := call.run(ctx, s.net, "logits", []any{call.images([]Input{{Pixels: samples, Shape: []int{len(samples)}}})})
	if err != nil {
		return err
	} else if len(out.Shape()) < 2 || out.Len() == 0 {
		return errors.Errorf("the model gave the shape %v, and not logits for each frame", out.Shape())
	} else if !allFinite(out) {
		return errors.WithStack(ErrNotFinite)
	}
	use(slices.Collect(slices.Chunk(floatsOf(out), out.Shape()[len(out.Shape())-1])))
	return nil
}

// Close waits for the calls in flight, and frees the graph.
func (s *Speller) Close() { _ = s.net.Close() }

// Spectrograph makes the input of Whisper's encoder, in float32 whatever that one's precision. It is safe to share.
type Spectrograph struct {
	*checkpoint.SoundProcessor
	net *Network
}

// LoadSpectrograph returns one for a decoder's encoder.
func (d *Decoder) LoadSpectrograph(p *checkpoint.SoundProcessor) (*Spectrograph, error) {
	frames := p.Seconds * p.Rate / p.Hop
	switch e := d.encoder; {
	case p.Bands != e.bands || frames != 2*e.fixedKeys:
		return nil, errors.Errorf("the feature extractor makes %d frames of %d bands, and the encoder takes %d of %d; save the model's own processor",
			frames, p.Bands, 2*e.fixedKeys, e.bands)
	case p.Padding != 0 || p.Side != "right":
		return nil, errors.Wrap(checkpoint.ErrUnimplemented, "the feature extractor pads with other than zeros at the end")
	}
	net, err := Load(d.net.gate, d.net.name, func() (*loader.Model, error) {
		g := layer.New(layer.Packed)
		g.LogMel(p)
		return modelOf(g, nil)
	}, Options{})
	return &Spectrograph{p, net}, err
}

// Run takes up to a window's samples. All the frames of padding are alike, so it computes only the first.
func (s *Spectrograph) Run(ctx context.Context, samples []float32) (Input, error) {
	window, half := s.Seconds*s.Rate, s.Frame/2
	all := window / s.Hop
	frames := min(all, (len(samples)+half)/s.Hop+2)
	call := s.net.beginAt(ctx)
	defer call.end()
	length := (frames-1)*s.Hop + s.Frame
	out, err := call.run(ctx, s.net, "input_features", []any{call.array(tensor.Float32, []int{length}, func(data []byte) {
		padded := elementsOf[float32](data)
		clear(padded)
		copy(padded[half:], samples)
		for i := 1; i <= half; i++ { // The window is mirrored at both of its ends.
			if i < len(samples) {
				padded[half-i] = samples[i]
			}
			if last := half + window - 1; last+i < length {
				padded[last+i] = padded[last-i]
			}
		}
	})})
	if err != nil {
		return Input{}, err
	} else if !allFinite(out) {
		return Input{}, errors.New("the samples are so large that their power overflows; they should lie between -1 and 1")
	}
	in := Input{Pixels: make([]float32, 0, s.Bands*all), Shape: []int{s.Bands, all}}
	for band := range slices.Chunk(floatsOf(out), frames) {
		in.Pixels = append(in.Pixels, band...)
		for range all - frames {
			in.Pixels = append(in.Pixels, band[frames-1])
		}
	}
	return in, nil
}

// Close waits for the calls in flight, and frees the graph.
func (s *Spectrograph) Close() { _ = s.net.Close() }
