package pipeline

import (
	"encoding/binary"
	"math"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// torchActivation returns the function of a class in torch.nn.
func torchActivation(class string) (func(float64) float64, error) {
	f := map[string]func(float64) float64{
		".Identity": func(x float64) float64 { return x },
		".ReLU":     func(x float64) float64 { return max(x, 0) },
		".GELU":     func(x float64) float64 { return x * math.Erfc(-x/math.Sqrt2) / 2 },
		".Sigmoid":  sigmoid,
		".Tanh":     math.Tanh,
	}[path.Ext(class)]
	if f == nil || !strings.HasPrefix(class, "torch.") {
		return nil, errors.Errorf("the checkpoint has the activation %.100s, which ndtorch does not implement", class)
	}
	return f, nil
}

// readStepConfig reads the config of a module, which must work on whole vectors. into may be nil.
func readStepConfig(dir string, m module, into any) error {
	name := path.Join(m.Path, "config.json")
	var wiring struct {
		From     string `json:"module_input_name"`
		To       string `json:"module_output_name"`
		Residual bool   `json:"use_residual"`
	}
	if _, err := folderAt(dir).ReadJSON(name, &wiring); err != nil {
		return err
	}
	isVector := func(name string) bool { return name == "" || name == "sentence_embedding" }
	if !isVector(wiring.From) || !isVector(wiring.To) || wiring.Residual {
		return errors.Errorf("%s connects its module in a way that ndtorch does not implement", name)
	} else if into == nil {
		return nil
	}
	_, err := folderAt(dir).ReadJSON(name, into)
	return err
}

// readDense returns a linear layer with its activation, and its number of outputs.
func readDense(dir string, m module, inputs int) (func([]float32) []float32, int, error) {
	c := struct {
		Outputs    int    `json:"out_features"`
		Biased     bool   `json:"bias"`
		Activation string `json:"activation_function"`
	}{Biased: true, Activation: "torch.nn.Tanh"}
	if err := readStepConfig(dir, m, &c); err != nil {
		return nil, 0, err
	}
	activate, err := torchActivation(c.Activation)
	if err != nil {
		return nil, 0, err
	}
	folder := folderAt(filepath.Join(dir, m.Path))
	defer folder.Close()
	weights, err := folder.Weights()
	var matrix, bias []float32
	if err == nil {
		matrix, err = readWeight(weights, "linear.weight", c.Outputs, inputs)
	}
	if err == nil && c.Biased {
		bias, err = readWeight(weights, "linear.bias", c.Outputs)
	}
	return func(x []float32) []float32 {
		y := make([]float32, c.Outputs)
		copy(y, bias)
		for i := range y {
			y[i] = float32(activate(float64(y[i]) + dot(x, matrix[i*inputs:])))
		}
		return y
	}, c.Outputs, errors.WithMessage(err, m.Path)
}

func readWeight(weights map[string]*graph.Value, name string, shape ...int) ([]float32, error) {
	if weights[name] == nil {
		return nil, errors.Errorf("the weight %q is missing", name)
	}
	w := weights[name].Weight
	if w.DType != tensor.Float32 || !slices.Equal(w.Shape, shape) || !slices.Equal(w.Strides, tensor.RowMajor(shape)) {
		return nil, errors.Errorf("the weight %q has the shape %v, but the model needs contiguous floats of %v", name, w.Shape, shape)
	}
	raw, values := make([]byte, w.Storage.Size), make([]float32, w.Len())
	if err := w.Storage.Read(raw); err != nil {
		return nil, err
	}
	_, err := binary.Decode(raw[4*w.Offset:], binary.NativeEndian, values)
	return values, errors.WithStack(err)
}
