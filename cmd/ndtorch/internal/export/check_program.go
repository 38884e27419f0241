package export

import (
	"context"
	"maps"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/arrayio"
	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/family"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndarray"
)

// tolerance is a share of an output's largest number. Sums in another order leave a deep network's about 1e-5 apart,
// and an ill-conditioned one's ten times that. A size or a branch that export froze moves them by far more.
const tolerance = 1e-3

// reference is what Python makes of some inputs, before anything is exported.
type reference struct {
	Model string
	// Files each have a case's tensors, named input/NAME and output/NAME.
	Files    []string
	Tokens   []tokenized
	Pictures []picture
}

// checker holds the folder to the reference.
type checker struct {
	folder
	reference
	cases   []testCase
	largest map[string]float64 // of each output, in all the cases
}

// values are a tensor's. float32 holds any token's id exactly.
type values struct {
	dtype ndarray.DType
	shape []int
	data  []float32
}

func valuesOf(a *ndarray.NDArray) (values, error) {
	data, err := ndarray.ToSlice[float32](a.To(ndarray.Float32))
	return values{a.DType(), a.Shape(), data}, err
}

type testCase struct{ inputs, outputs map[string]values }

func (c *checker) readCases() error {
	m, err := ndarray.NewManager()
	if err != nil {
		return err
	}
	defer m.Close()
	c.largest = map[string]float64{}
	for _, file := range c.Files {
		arrays, err := arrayio.Load(m, file)
		if err != nil {
			return err
		}
		next := testCase{map[string]values{}, map[string]values{}}
		for key, a := range arrays {
			v, err := valuesOf(a)
			if err != nil {
				return err
			}
			if side, name, _ := strings.Cut(key, "/"); side == "input" {
				next.inputs[name] = v
			} else {
				next.outputs[name], c.largest[name] = v, max(c.largest[name], largest(v.data))
			}
			a.Close()
		}
		c.cases = append(c.cases, next)
	}
	return nil
}

// checkProgram runs each case alone, and returns the largest difference.
func (c *checker) checkProgram(ctx context.Context, e checkpoint.Export) (worst float64, _ error) {
	net, err := model.Load(filepath.Join(c.network, checkpoint.ProgramFile))
	if err != nil {
		return 0, err
	}
	defer net.Close()
	for _, next := range c.cases {
		difference, err := c.checkCase(ctx, net, e, next)
		if err != nil {
			name := slices.Max(slices.Collect(maps.Keys(next.inputs)))
			return 0, errors.WithMessagef(err, "on an input of the shape %v", next.inputs[name].shape)
		}
		worst = max(worst, difference)
	}
	return worst, nil
}

func (c *checker) checkCase(ctx context.Context, net *model.Model, e checkpoint.Export, want testCase) (worst float64, _ error) {
	m, err := ndarray.NewManager()
	if err != nil {
		return 0, err
	}
	defer m.Close()
	fixed := e.Texts != nil && e.Texts.Fixed
	var args []any
	for name, v := range want.inputs {
		if fixed {
			v = v.padded(name, e.Texts)
		}
		args = append(args, ndarray.Kw(name, ndarray.FromSlice(m, v.data, v.shape...).To(v.dtype)))
	}
	out, err := net.Predict(ctx, m, args...)
	if err != nil {
		return 0, errors.New(callSite.ReplaceAllString(err.Error(), ""))
	}
	for _, name := range slices.Sorted(maps.Keys(want.outputs)) {
		v := want.outputs[name]
		got, err := valuesOf(out.Key(name).Array())
		if err != nil {
			return 0, err
		}
		if fixed && len(got.shape) > 1 && len(v.shape) > 1 && got.shape[1] == e.Texts.MaxTokens && len(v.data) < len(got.data) {
			got.shape, got.data = slices.Concat(v.shape[:2], got.shape[2:]), got.data[:len(v.data)] // The rest are the padding's.
		}
		if !slices.Equal(got.shape, v.shape) {
			return 0, errors.Errorf("%s has the shape %v, and in Python %v", name, got.shape, v.shape)
		}
		difference := distance(v.data, got.data)
		if family.Head(e.Head) == family.ObjectDetection {
			difference = distanceInAnyOrder(v.data, got.data, v.shape[len(v.shape)-1])
		}
		if difference = share(difference, c.largest[name]); !(difference <= tolerance) {
			return 0, errors.Errorf("%s differs from Python's by %.2g of its largest number", name, difference)
		}
		worst = max(worst, difference)
	}
	return worst, nil
}

// callSite is the start of a prediction's error, which names only our own files.
var callSite = regexp.MustCompile(`^model: forward of .*?\.go:\d+: `)

// padded takes one of a single text's inputs.
func (v values) padded(name string, texts *checkpoint.ExportedTexts) values {
	data := make([]float32, texts.MaxTokens)
	if name == "input_ids" {
		data = slices.Repeat([]float32{float32(texts.PadID)}, len(data))
	}
	copy(data, v.data)
	return values{v.dtype, []int{1, len(data)}, data}
}

// largest returns the magnitude of the largest finite number.
func largest(numbers []float32) (most float64) {
	for _, x := range numbers {
		if x := math.Abs(float64(x)); x > most && x < math.MaxFloat32 {
			most = x
		}
	}
	return most
}

func share(difference, whole float64) float64 {
	if difference == 0 {
		return 0
	}
	return difference / whole
}

// distance returns the largest difference between two lists, which is NaN if either has one.
func distance(want, got []float32) (most float64) {
	if len(want) != len(got) {
		return math.Inf(1)
	}
	for i, x := range want {
		if x != got[i] { // Infinities may be equal.
			most = max(most, math.Abs(float64(x-got[i])))
		}
	}
	return most
}

// distanceInAnyOrder measures from each wanted row to the nearest. A detector may rank its guesses, and near ties then swap.
func distanceInAnyOrder(want, got []float32, width int) (most float64) {
	for row := range slices.Chunk(want, width) {
		nearest := math.Inf(1)
		for other := range slices.Chunk(got, width) {
			nearest = min(nearest, distance(row, other))
		}
		most = max(most, nearest)
	}
	return most
}
