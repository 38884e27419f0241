package pipeline

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/pkg/errors"
	"go.uber.org/atomic"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize"
	"github.com/ndtorch/ndtorch/internal/decode/scheduler"
	"github.com/ndtorch/ndtorch/internal/decode/speech"
	"github.com/ndtorch/ndtorch/internal/family"
	"github.com/ndtorch/ndtorch/internal/gate"
	"github.com/ndtorch/ndtorch/internal/network"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// ear is a [Transcriber]'s networks, of either family.
type ear struct {
	door
	gate    *gate.Gate
	rate    int
	longest time.Duration // of a window
	hearer  func(speech.Choices) (_ speech.Hearer, language string, _ error)

	// places has one for each window that may be in memory.
	places      *semaphore.Weighted
	mostWindows int

	windows, waiting atomic.Int64
	closers          []func()
	freeing          sync.Once
}

func loadEar(c *network.Checkpoint, s *settings) (_ *ear, err error) {
	if err := c.CheckTranscribes(); err != nil {
		return nil, err
	}
	p, err := c.Folder.SoundProcessor()
	if err != nil {
		return nil, err
	}
	e := &ear{rate: p.Rate, longest: time.Duration(p.Seconds) * time.Second}
	loadFamily := e.loadWhisper
	if c.Head == family.CTC {
		loadFamily = e.loadCTC
	}
	if err := loadFamily(c, p, tensor.Precision(s.precision)); err != nil {
		e.free()
		return nil, err
	}
	e.places = semaphore.NewWeighted(int64(e.mostWindows))
	return e, nil
}

func (e *ear) start() error {
	started, err := engine.Get()
	if err == nil {
		e.gate = gate.Of(started)
	}
	return err
}

func (e *ear) loadCTC(c *network.Checkpoint, p *checkpoint.SoundProcessor, precision tensor.Precision) error {
	letters, err := c.Folder.Letters()
	if err := cmp.Or(err, e.start()); err != nil {
		return err
	}
	speller, err := c.LoadSpeller(e.gate, precision)
	if err != nil {
		return err
	}
	e.closers, e.mostWindows = append(e.closers, speller.Close), e.gate.Limits().Workers+1
	ctc := &speech.CTC{Letters: letters, Normalizes: p.Normalizes, Field: speller.Field, Stride: speller.Stride}
	ctc.Run = func(ctx context.Context, samples []float32, use func([][]float32)) error {
		e.windows.Inc()
		return speller.Run(ctx, samples, use)
	}
	e.hearer = func(choices speech.Choices) (speech.Hearer, string, error) {
		if choices != (speech.Choices{}) {
			return nil, "", errors.New("a model for CTC takes no language and no hint, and cannot translate; leave those out, or use Whisper")
		}
		return ctc.Hear, "", nil
	}
	return nil
}

func (e *ear) loadWhisper(c *network.Checkpoint, p *checkpoint.SoundProcessor, precision tensor.Precision) (err error) {
	w := &speech.Whisper{Stride: 2 * p.Hop, NotFinite: network.ErrNotFinite}
	if w.Settings, err = c.Folder.Whisper(); err != nil {
		return err
	}
	var reading errgroup.Group
	reading.Go(func() (err error) {
		w.Tokenizer, err = tokenize.Load(c.TokenizerFolder)
		return err
	})
	var decoder *network.Decoder
	if err = e.start(); err == nil {
		decoder, err = c.LoadAligningDecoder(e.gate, precision, w.Settings.Aligned)
	}
	if err == nil {
		e.closers = append(e.closers, decoder.Close)
	}
	if err := cmp.Or(reading.Wait(), err); err != nil {
		return err
	}
	if w.Generation, err = c.Folder.Generation(decoder.Vocabulary); err != nil {
		return err
	} else if err := w.Settings.Check(decoder.Vocabulary); err != nil {
		return err
	}
	spectrograph, err := decoder.LoadSpectrograph(p)
	if err != nil {
		return err
	}
	e.closers = append(e.closers, spectrograph.Close)
	decoding, err := network.NewDecoding(decoder, nil, nil)
	if err != nil {
		return err
	}
	// With so many windows, a step spends most of its time on their keys, and not on the weights that they share.
	const fullStep = 12
	e.closers, e.mostWindows = append(e.closers, decoding.Close), max(fullStep, e.gate.Limits().Workers)
	w.Vocabulary, w.Positions, e.hearer = decoder.Vocabulary, decoding.Longest, w.Hearer
	w.Run = func(ctx context.Context, samples []float32, r scheduler.Request) error {
		e.windows.Inc()
		in, err := spectrograph.Run(ctx, samples)
		if err != nil {
			return err
		}
		r.Source = decoder.Source(in)
		job, err := decoding.Submit(ctx, r)
		if err != nil {
			return err
		}
		select {
		case <-job.Done:
			return job.Err
		case <-ctx.Done(): // The job ends with the pass that is running.
			return errors.WithStack(ctx.Err())
		}
	}
	return nil
}

// admit counts a call as queued until there is a place for a window. After that the gate refuses none of its work.
func (e *ear) admit(ctx context.Context) (context.Context, error) {
	if err := e.gate.BeginWait(); err != nil {
		return nil, err
	}
	defer e.gate.EndWait(1)
	e.waiting.Inc()
	defer e.waiting.Dec()
	if err := e.places.Acquire(ctx, 1); err != nil {
		return nil, errors.WithStack(err)
	}
	e.places.Release(1)
	return gate.Admitted(ctx), nil
}

func (e *ear) stats() Stats {
	if e == nil {
		return Stats{}
	}
	windows := e.windows.Load()
	return Stats{Batches: windows, Inputs: windows, Waiting: e.waiting.Load()}
}

func (e *ear) close() error {
	if e == nil {
		return errors.WithStack(errNoPipeline)
	}
	e.shut()
	e.freeing.Do(e.free)
	return nil
}

func (e *ear) free() {
	for _, closeOne := range slices.Backward(e.closers) {
		closeOne()
	}
}
