package generate

import (
	"context"
	"math"
	"slices"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize"
	"github.com/ndtorch/ndtorch/internal/decode/scheduler"
	"github.com/ndtorch/ndtorch/internal/gate"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/network"
	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/model"
)

const chooseAnotherDraft = "choose a smaller model of the same family, with the same tokenizer"

// draft is a small decoder that takes the tokens of a large one, and gives as many logits. The two may
// pad their vocabularies to different sizes, as those of Qwen2.5 do.
type draft struct {
	*network.Decoder
	logits int
}

// loadDraft returns nil if there is no draft. The vocabulary must have its size.
func (s *settings) loadDraft(g *gate.Gate, v *vocabulary) (_ *draft, err error) {
	if s.draft == "" {
		return nil, nil
	}
	defer func() { err = errors.WithMessagef(err, "the draft %q", s.draft) }()
	c, err := network.Open(network.Source{Path: s.draft, FS: s.source.FS}, network.Generation)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	precision := draftPrecision(s.precision)
	if stored := c.Quantization(); stored != nil {
		precision = model.Precision(stored.Precision)
	}
	small, err := c.LoadDecoder(g, tensor.Precision(precision))
	if err != nil {
		return nil, err
	}
	if err := v.checkDraft(c.TokenizerFolder, small); err != nil {
		small.Close()
		return nil, err
	}
	return &draft{small, v.size}, nil
}

// draftPrecision is a step below the model's. Rounding a draft changes no answer, and costs it fewer guesses than it saves time.
func draftPrecision(of model.Precision) model.Precision {
	switch {
	case of == model.Int8 || of == model.Int4:
		return model.Int4
	case native.HasKernels(tensor.InInt8):
		return model.Int8
	}
	return of
}

// checkDraft compares the vocabulary of a draft. If a tokenizer is missing, only the sizes can tell.
func (v *vocabulary) checkDraft(folder *checkpoint.Folder, small *network.Decoder) error {
	if small.Encodes() || v.sources > 0 {
		return errors.New("an encoder-decoder can neither have a draft nor be one; load the model without it")
	}
	size := small.Vocabulary
	wrongSize := errors.Errorf("its vocabulary has %d tokens, and the model's has %d; %s", size, v.size, chooseAnotherDraft)
	if v.tokenizer == nil || !tokenize.Present(folder) {
		if size != v.size {
			return wrongSize
		}
		return nil
	}
	other, err := tokenize.Load(folder)
	if err != nil {
		return errors.WithMessage(err, "tokenizer")
	}
	for id := range max(size, v.size) {
		ours, known := v.tokenizer.Token(id)
		if theirs, _ := other.Token(id); theirs != ours {
			return errors.Errorf("its vocabulary is not the model's: token %d is %.40q, and not %.40q; %s", id, theirs, ours, chooseAnotherDraft)
		} else if known && id >= min(size, v.size) {
			return wrongSize
		}
	}
	return nil
}

func (d *draft) Step(ctx context.Context, texts []scheduler.Slice) (logits [][]float32, release func(), err error) {
	texts = slices.Clone(texts)
	for i, s := range texts {
		texts[i].Tokens = slices.Clone(s.Tokens)
		for at, token := range s.Tokens {
			texts[i].Tokens[at] = min(token, d.Vocabulary-1)
		}
	}
	logits, release, err = d.Decoder.Step(ctx, texts)
	for i, row := range logits {
		if lacking := d.logits - len(row); lacking > 0 {
			row = slices.Concat(row, slices.Repeat([]float32{float32(math.Inf(-1))}, lacking))
		}
		logits[i] = row[:d.logits]
	}
	return logits, release, err
}
