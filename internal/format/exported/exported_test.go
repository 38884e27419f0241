package exported

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/compile"
	"github.com/ndtorch/ndtorch/internal/compile/program"
	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/file/archive"
	"github.com/ndtorch/ndtorch/internal/format"
	"github.com/ndtorch/ndtorch/internal/format/pytree"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/ops"
	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const (
	fixtures    = "../../../model/testdata/exported"
	programFile = "models/model.json"
	weightsFile = "data/weights/model_weights_config.json"
)

// files is the contents of an archive, by name below its top folder.
type files map[string][]byte

func fixture(t testing.TB, name string) files {
	t.Helper()
	r, err := zip.OpenReader(filepath.Join(fixtures, name+".pt2"))
	require.NoError(t, err)
	defer r.Close()
	all := files{}
	for _, f := range r.File {
		from, err := f.Open()
		require.NoError(t, err)
		_, name, _ := strings.Cut(f.Name, "/")
		all[name], err = io.ReadAll(from)
		require.NoError(t, err)
	}
	return all
}

// edit replaces each match of a pattern, of which there must be one.
func (f files) edit(t testing.TB, name, pattern, with string) files {
	t.Helper()
	re := regexp.MustCompile(pattern)
	require.True(t, re.Match(f[name]), pattern)
	f[name] = re.ReplaceAll(f[name], []byte(with))
	return f
}

func (f files) archive(t testing.TB) *archive.Archive {
	t.Helper()
	var data bytes.Buffer
	w := zip.NewWriter(&data)
	for name, contents := range f {
		to, err := w.CreateHeader(&zip.FileHeader{Name: "archive/" + name})
		require.NoError(t, err)
		_, err = to.Write(contents)
		require.NoError(t, err)
	}
	require.NoError(t, w.Close())
	a, err := archive.Open(bytes.NewReader(data.Bytes()), int64(data.Len()))
	require.NoError(t, err)
	return a
}

func (f files) load(t testing.TB) (program.Program, error) {
	t.Helper()
	_, err := engine.Get()
	require.NoError(t, err)
	contents, err := read(format.File{Archive: f.archive(t)})
	if err != nil {
		return nil, err
	}
	loaded, err := compile.Compile(contents.Graph, contents.Signature, program.Options{})
	if err == nil {
		t.Cleanup(loaded.Close)
	}
	return loaded, err
}

func TestBadFilesAreRefusedWithTheReason(t *testing.T) {
	const relu = `torch.ops.aten.relu.default`
	for _, c := range []struct{ file, pattern, with, want string }{
		{programFile, `"torch_version": "[^"]*"`, `"torch_version": "2.5.1"`, `saved by PyTorch "2.5.1"`},
		{programFile, `"torch_version": "[^"]*"`, `"torch_version": "2.15.0+cpu"`, "export it again with PyTorch 2.6 to 2.14"},
		{programFile, `"major": 8(.*)"guards_code": \[`, `"major": 9$1"guards_code": [7`, "export schema 9."},
		{programFile, `"guards_code": \[`, `"guards_code": ["gamma(3) > 1"`, `cannot check (export it with fewer dynamic sizes): symbolic expression "gamma`},
		{programFile, `"guards_code": \[`, `"guards_code": ["L['other'].size()[0] > 1"`, "reads L['other'].size()[0], which is not"},
		{programFile, `"guards_code": \[`, `"guards_code": ["` + strings.Repeat("1 + ", 1<<19) + `1"`, "over the limit"},
		{programFile, `"Symbol\('s31'[^"]*"`, `"Gamma(3)"`, "input.shape[0] cannot be read"},
		{programFile, `"(Symbol\('s31'[^"]*)"`, `"Pow($1, Integer(2))"`, "input.shape[0] must be s31 ** 2, which"},
		{programFile, `.{100}$`, ``, "is not as PyTorch writes it"},
		{programFile, `^.*$`, `{}`, "signature is missing"},
		{programFile, `^.*$`, "[" + strings.Repeat("0,", maxJSONItems+1) + "0]", "past the limit"},
		{programFile, relu, `torch.ops.aten.brand_new.default`, "lacks: aten::brand_new; export with the version"},
		{programFile, `aten\.(relu|linear)`, `vision.$1`, "lacks: vision::linear, vision::relu; load a custom"},
		{programFile, relu, `os.system`, "python::os.system"},
		{programFile, relu, `torch.ops.plan.if`, "plan.if"},
		{programFile, relu, `torch.ops.ndtorch.linear.default`, "python::torch.ops.ndtorch"},
		{programFile, relu, `torch.ops.higher_order.flex_attention`, "higher_order::flex_attention"},
		{programFile, relu, `torch.ops.higher_order.cond`, "not as PyTorch writes them"},
		{programFile, relu, `torch.ops.aten.from_file.default`, "reads or writes files"},
		{programFile, relu, `torch.ops.aten.mm.default`, `argument "mat2"`},
		{programFile, `"name": "self", "arg": \{"as_tensor": \{"name": "linear"`, `"name": "self", "arg": {"as_tensor": {"name": "later"`, "used before it is defined"},
		{programFile, `"as_float": 0.5`, `"as_string": "half"`, `argument "p": expected float, got half`},
		{programFile, `"as_float": 0.5`, `"as_device": {"type": "cuda", "index": 0}`, `fixed to the device "cuda"`},
		{weightsFile, `"use_pickle": false`, `"use_pickle": true`, "run_decompositions()"},
		{weightsFile, `"weight_0"`, `"../../models/model.json"`, "missing from the archive"},
		{weightsFile, `"as_int": 8`, `"as_int": 9`, "bytes and the archive has"},
		{weightsFile, `"as_int": 8`, `"as_int": -8`, "not valid"},
		{weightsFile, `"as_int": [48]`, `"as_int": 4294967296`, "not valid"},
		{"data/weights/weight_0", `(?s)^.*$`, ``, "meta device"},
		{"byteorder", `little`, `big`, "big-endian"},
	} {
		_, err := fixture(t, "mlp").edit(t, c.file, c.pattern, c.with).load(t)
		assert.ErrorContains(t, err, c.want)
	}
}

func TestALongConditionIsChecked(t *testing.T) {
	const terms = 4000 // of 23 bytes
	guard := fmt.Sprint(strings.Repeat("L['input'].size()[0] + ", terms), "0 != ", 3*terms)
	loaded, err := fixture(t, "mlp").edit(t, programFile, `"guards_code": \[`, `"guards_code": ["`+guard+`"`).load(t)
	require.NoError(t, err)
	m := ndtest.NewManager(t)
	prepare := func(rows int) error {
		_, err := loaded.Prepare("forward", ops.Arguments{Positional: []any{(*core.Array)(m.Zeros(ndarray.Float32, rows, 4))}})
		return err
	}
	require.NoError(t, prepare(2))
	err = prepare(3)
	require.ErrorContains(t, err, "got input.shape[0] = 3")
	assert.Less(t, len(err.Error()), 1000)
}

// PyTorch records these when the example is a slice of another tensor.
func TestConditionsOnTheLayoutOfTheExampleDoNotApply(t *testing.T) {
	const guards = `"L['input']._base.size()[1] != L['input'].size()[1]", "L['input'].stride()[0] != L['input'].size()[1]"`
	_, err := fixture(t, "mlp").edit(t, programFile, `"guards_code": \[`, `"guards_code": [`+guards).load(t)
	assert.NoError(t, err)
}

func TestWeightsFromAGPULoadOnTheCPU(t *testing.T) {
	const cpu, gpu = `"type": "cpu", "index": null`, `"type": "cuda", "index": 0`
	_, err := fixture(t, "mlp").edit(t, programFile, cpu, gpu).edit(t, weightsFile, cpu, gpu).load(t)
	assert.NoError(t, err)
}

func TestNestingIsLimited(t *testing.T) {
	nested := `{}`
	for range maxNesting + 1 {
		nested = `{"nodes": [{"target": "torch.ops.higher_order.wrap_with_set_grad_enabled", "inputs": [{"arg": {"as_bool": false}}, {"arg": {"as_graph": {"graph": ` + nested + `}}}]}]}`
	}
	_, err := fixture(t, "mlp").edit(t, programFile, `"nodes": \[`, strings.TrimSuffix(nested[1:], "]}")+",").load(t)
	require.ErrorContains(t, err, "nested past the limit")

	spec := `{"type": null}`
	for range maxNesting + 1 {
		spec = `{"type": "builtins.list", "children_spec": [` + spec + `]}`
	}
	_, _, err = pytree.Call{InSpec: "[1, " + spec + "]"}.Parse()
	assert.ErrorContains(t, err, "nested past the limit")
}

func TestInfoDescribesTheProgram(t *testing.T) {
	loaded, err := fixture(t, "mlp").load(t)
	require.NoError(t, err)
	assert.Equal(t, &program.Info{
		SetUp:      native.HasKernels(tensor.AsExported),
		Inputs:     []program.Spec{{Name: "input", Annotation: "Tensor", Type: tensor.Type{DType: tensor.Float32, Shape: []int{-1, 4}}, Example: []int{2, 4}}},
		Outputs:    []program.Spec{{Name: "output_0", Annotation: "Tensor", Type: tensor.Type{DType: tensor.Float32, Shape: []int{-1, 3}}}},
		Parameters: 4*8 + 8 + 8*3 + 3,
		Operators:  map[string]int{"aten::linear": 2, "aten::relu": 1, "aten::dropout": 1},
	}, loaded.Info())

	loaded, err = fixture(t, "structure").load(t)
	require.NoError(t, err)
	var names []string
	for _, spec := range append(loaded.Info().Inputs, loaded.Info().Outputs[:5]...) {
		names = append(names, spec.Name+":"+spec.Annotation)
	}
	assert.Equal(t, strings.Fields(`pair[0]:Tensor pair[1]:Tensor extra.a:Tensor extra.b:Tensor mask:None gain:Tensor mode:str power:int
		shift:float x:Tensor summary.total:Tensor summary.bounds.low:Tensor summary.bounds.high:Tensor rest[0]:None`), names)
}

func TestOnlyProgramsThatWriteWeightsAreStateful(t *testing.T) {
	for name, want := range map[string]bool{
		"counter": true, "counter_decomposed": true, "running_mean": true,
		"mlp": false, "weights": false, "in_place": false, "control": false,
	} {
		loaded, err := fixture(t, name).load(t)
		require.NoError(t, err)
		assert.Equal(t, want, loaded.Info().Stateful, name)
	}
}

func TestQuantizedLayersGoToTheInt8Kernels(t *testing.T) {
	_, err := engine.Get()
	require.NoError(t, err)
	if !native.TakesFullUint8() {
		t.Skip("this CPU has no kernels for inputs of 8 bits")
	}
	contents, err := read(format.File{Archive: fixture(t, "quantized").archive(t)})
	require.NoError(t, err)
	loaded, err := compile.Compile(contents.Graph, contents.Signature, program.Options{})
	require.NoError(t, err)
	defer loaded.Close()

	var layers []string
	for _, n := range contents.Graph.Body.Nodes {
		if strings.HasPrefix(n.Op, "ndtorch::") && n.Arg("scale") != nil {
			layers = append(layers, n.Op)
		}
	}
	assert.Equal(t, []string{"ndtorch::linear", "ndtorch::linear", "ndtorch::convolution"}, layers)
}

func TestSourceIsTheInnermostLineOutsidePyTorch(t *testing.T) {
	const (
		outer   = "File \"net.py\", line 9, in forward\n    x = self.block(x)\n  "
		inner   = "File \"block.py\", line 3, in forward\n    return self.fc(x)\n  "
		library = "File \"env/torch/nn/modules/linear.py\", line 134, in forward\n    return F.linear(x)"
	)
	assert.Equal(t, "block.py:3: return self.fc(x)", source(outer+inner+library))
	assert.Equal(t, "env/torch/nn/modules/linear.py:134: return F.linear(x)", source(library))
	assert.Empty(t, source(""))
}

// FuzzLoad reads, binds and lowers changed programs, and checks an empty call against them.
func FuzzLoad(f *testing.F) {
	entries, err := os.ReadDir(fixtures)
	require.NoError(f, err)
	var bases []files
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), ".pt2"); ok {
			bases = append(bases, fixture(f, name))
			f.Add(uint8(len(bases)-1), uint32(0), uint8(0), []byte{})
			f.Add(uint8(len(bases)-1), uint32(900), uint8(1), []byte("7"))
		}
	}
	f.Fuzz(func(t *testing.T, which uint8, at uint32, cut uint8, insert []byte) {
		changed := maps.Clone(bases[int(which)%len(bases)])
		name := programFile
		if which >= 192 {
			name = weightsFile
		}
		text := changed[name]
		start := int(at) % len(text)
		changed[name] = slices.Concat(text[:start], insert, text[min(start+int(cut), len(text)):])
		if loaded, err := changed.load(t); err == nil {
			_, _ = loaded.Prepare("forward", ops.Arguments{})
		}
	})
}
