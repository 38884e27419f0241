package checkpoint

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/file/arrayfile"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// The format of quantized weights, which docs/quantized.md defines. Every later release must read each version.
const (
	quantizedFormat = "ndtorch"
	// QuantizedVersion is the one that is written, and the newest that is read.
	QuantizedVersion = 1

	// A rounded weight's tensors have these after its name.
	LevelsSuffix  = ".levels"
	ScalesSuffix  = ".scales"
	BalanceSuffix = ".balance"
)

// Quantization describes weights that `ndtorch quantize` wrote.
type Quantization struct {
	Version   int
	Precision tensor.Precision
	// Rounded has each weight that is rounded, by its stored name.
	Rounded map[string]Matrix
	// Adapter is nil unless one was merged.
	Adapter *Merged

	file *checkedFile
}

// Matrix says how a weight was rounded.
type Matrix struct {
	Format tensor.Format `json:"format"`
	Shape  []int         `json:"shape"` // of the weight
	// Transposed is for a weight that has its outputs last. Otherwise they are first.
	Transposed bool `json:"transposed,omitempty"`
	// Balance names the tensor with a factor for each input, if it has one. Layers that read the same input share that.
	Balance string `json:"balance,omitempty"`
}

// Merged is what a loader must still know of an adapter.
type Merged struct {
	Task string `json:"task_type"`
	// Weights lists the stored names of those that it brought whole.
	Weights []string `json:"weights"`
}

// Rounded is the stored form of a weight. Balance may be nil.
type Rounded struct {
	Matrix
	Levels, Scales, Balance *Weight
}

// parts returns the type of each tensor that stores the weight of this name.
func (m Matrix) parts(name string) (map[string]tensor.Type, error) {
	elements, err := tensor.Elements(m.Shape)
	if err != nil || elements == 0 || len(m.Shape) < 2 || m.Transposed && len(m.Shape) != 2 || slices.Max(m.Shape) > math.MaxInt32 {
		return nil, errors.WithMessagef(ErrDamaged, "no matrix has the shape %.100v", m.Shape)
	}
	outputs, inputs := m.Shape[0], elements/m.Shape[0]
	if m.Transposed {
		outputs, inputs = inputs, outputs
	}
	rowBytes := m.Format.StoredBytes(inputs)
	if rowBytes == 0 {
		return nil, errors.Errorf("this release of ndtorch does not know the format %.40q; upgrade it", m.Format)
	}
	parts := map[string]tensor.Type{
		name + LevelsSuffix: {DType: tensor.Uint8, Shape: []int{outputs, rowBytes}},
		name + ScalesSuffix: {DType: tensor.Float32, Shape: []int{outputs}},
	}
	if m.Balance != "" {
		parts[m.Balance] = tensor.Type{DType: tensor.Float32, Shape: []int{inputs}}
	}
	return parts, nil
}

// readQuantization checks a quantized file's version and header, and gathers the tensors of each rounded weight.
// From then on, all that is read from the file is checked.
func readQuantization(file *checkedFile, size int64, metadata map[string]string, weights map[string]*Weight) (*Quantization, error) {
	q := &Quantization{Precision: tensor.Precision(metadata["precision"]), file: file}
	q.Version, _ = strconv.Atoi(metadata["version"])
	switch {
	case q.Version > QuantizedVersion:
		return nil, errors.Errorf("the quantized weights have version %d of their format, and this release of ndtorch reads up to version %d; "+
			"upgrade it, or quantize the original checkpoint with it", q.Version, QuantizedVersion)
	case metadata["format"] != quantizedFormat || q.Version < 1 || weights[checksumsName] == nil:
		return nil, errors.WithMessage(ErrDamaged, "the header lacks their format, version or checksums")
	}
	if err := file.guard(size, weights[checksumsName].Data.Size); err != nil {
		return nil, err
	}
	delete(weights, checksumsName)

	err := cmp.Or(json.Unmarshal([]byte(metadata["rounded"]), &q.Rounded), json.Unmarshal([]byte(cmp.Or(metadata["adapter"], "null")), &q.Adapter))
	if err != nil || !q.Precision.Rounds() {
		return nil, errors.WithMessage(ErrDamaged, "the header does not describe them")
	}
	tensors := maps.Clone(weights)
	for _, name := range slices.Sorted(maps.Keys(q.Rounded)) {
		if err := gather(weights, tensors, name, q.Rounded[name]); err != nil {
			return nil, errors.WithMessagef(err, "the weight %.200q", name)
		}
	}
	return q, q.markAdapted(weights)
}

// gather puts one weight in the place of its parts, which are among the file's tensors.
func gather(weights, tensors map[string]*Weight, name string, m Matrix) error {
	types, err := m.parts(name)
	if err != nil {
		return err
	}
	for _, part := range slices.Sorted(maps.Keys(types)) {
		if found, want := tensors[part], types[part]; found == nil || found.DType != want.DType || !slices.Equal(found.Shape, want.Shape) {
			return errors.WithMessagef(ErrDamaged, "%.200q is not %s", part, want.Describe())
		}
		delete(weights, part)
	}
	rounded := &Rounded{Matrix: m, Levels: tensors[name+LevelsSuffix], Scales: tensors[name+ScalesSuffix]}
	if m.Balance != "" {
		rounded.Balance = tensors[m.Balance]
	}
	weights[name] = &Weight{
		Array:   &arrayfile.Array{Name: name, View: tensor.View{Type: tensor.Type{DType: tensor.Float32, Shape: m.Shape}}},
		Rounded: rounded,
	}
	return nil
}

func (q *Quantization) markAdapted(weights map[string]*Weight) error {
	if q.Adapter == nil {
		return nil
	}
	for _, name := range q.Adapter.Weights {
		if weights[name] == nil {
			return errors.WithMessagef(ErrDamaged, "the adapter's weight %.200q is missing", name)
		}
		weights[name].Adapted = true
	}
	return nil
}

// CheckRest checks the bytes that have not been read. A nil Quantization has none.
func (q *Quantization) CheckRest() error {
	if q == nil {
		return nil
	}
	return q.file.checkRest()
}

// Accept returns the precision at which the weights load, or an error if another was asked for.
// With a nil Quantization that is the one asked for.
func (q *Quantization) Accept(asked tensor.Precision) (tensor.Precision, error) {
	switch {
	case q == nil:
		return asked, nil
	case asked != tensor.AsExported && asked != q.Precision:
		return "", errors.Errorf("the checkpoint is quantized to %s, and cannot run in %.20s; ask for no precision, or load the checkpoint that it was made from", q.Precision, asked)
	}
	return q.Precision, nil
}
