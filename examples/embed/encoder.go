package main

import (
	"context"
	"path/filepath"
	"slices"
	"time"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndarray"
)

const (
	// maxRows is the most texts in one call of the model.
	maxRows = 16
	// Batching merges only calls of the same shape, so texts are padded to a multiple of widthStep tokens.
	widthStep = 16
)

// encoder is a model and its tokenizer, which a reload replaces together.
type encoder struct {
	tokenizer *tokenizer
	net       *model.Model
}

// loadEncoder returns an encoder only once it has been seen to work.
func loadEncoder(folder string, options ...model.Option) (*encoder, error) {
	// A link may be switched to the next version while this one loads.
	folder, err := filepath.EvalSymlinks(folder)
	if err != nil {
		return nil, errors.Wrap(err, "-model must be a folder that export.py filled")
	}
	tokenizer, err := loadTokenizer(filepath.Join(folder, "vocab.txt"))
	if err != nil {
		return nil, err
	}
	net, err := model.Load(filepath.Join(folder, "model.pt2"), options...)
	if err != nil {
		return nil, err
	}
	e := &encoder{tokenizer, net}
	if err := e.try(); err != nil {
		_ = net.Close()
		return nil, errors.Wrap(err, "the model does not fit vocab.txt, or this service")
	}
	return e, nil
}

// try runs a full batch of the vocabulary's last token.
func (e *encoder) try() error {
	rows := slices.Repeat([][]int{{e.tokenizer.pieces.GetVocabSize() - 1}}, maxRows)
	for {
		if _, err := e.predict(context.Background(), rows, widthStep); !errors.Is(err, engine.ErrBusy) {
			return err
		}
		time.Sleep(time.Millisecond) // A full queue is no fault of the model's.
	}
}

// embed returns a vector for each text, in order.
func (e *encoder) embed(ctx context.Context, texts []string) ([][]float32, error) {
	ids := make([][]int, len(texts))
	byWidth := map[int][]int{} // the texts that pad to each width
	for i, text := range texts {
		err := ctx.Err()
		if err == nil {
			ids[i], err = e.tokenizer.encode(text)
		}
		if err != nil {
			return nil, err
		}
		width := (len(ids[i]) + widthStep - 1) / widthStep * widthStep
		byWidth[width] = append(byWidth[width], i)
	}

	vectors := make([][]float32, len(texts))
	for width, group := range byWidth {
		for chunk := range slices.Chunk(group, maxRows) {
			rows := make([][]int, len(chunk))
			for row, i := range chunk {
				rows[row] = ids[i]
			}
			results, err := e.predict(ctx, rows, width)
			if err != nil {
				return nil, err
			}
			for row, i := range chunk {
				vectors[i] = results[row]
			}
		}
	}
	return vectors, nil
}

// predict pads rows of token ids to width, and returns their vectors.
func (e *encoder) predict(ctx context.Context, rows [][]int, width int) ([][]float32, error) {
	ids, mask := make([]int, len(rows)*width), make([]int, len(rows)*width)
	for row, tokens := range rows {
		for i, id := range tokens {
			ids[row*width+i], mask[row*width+i] = id, 1
		}
	}

	m, err := ndarray.NewManager()
	if err != nil {
		return nil, err
	}
	defer m.Close()
	out, err := e.net.Predict(ctx, m, ndarray.FromSlice(m, ids, len(rows), width), ndarray.FromSlice(m, mask, len(rows), width))
	if err != nil {
		return nil, err
	}
	values, err := ndarray.ToSlice[float32](out.Array())
	if err != nil {
		return nil, err
	}
	shape := out.Array().Shape()
	if len(shape) != 2 || shape[0] != len(rows) || shape[1] == 0 {
		return nil, errors.Errorf("the model returned the shape %v, not a vector for each text", shape)
	}
	return slices.Collect(slices.Chunk(values, shape[1])), nil
}
