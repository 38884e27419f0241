package aoti

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/sym"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

const (
	maxInputs = 1 << 16
)

// Wrapper is what a package's generated C++ says about calling it.
//
// That code has input checks of its own, but they are off unless an environment variable is set,
// and then they refuse a batch of 1 and read past the shape of a tensor of too low a rank. So the
// same conditions are read from its source, and checked in Go.
type Wrapper struct {
	Stateful bool // it writes, or may write, a constant

	inSpec, outSpec string         // pytree specs
	tensors         []*graph.Value // those among the leaves of inSpec; a nil stride is unknown
	ranges          map[string]sym.Range
	outputCount     int
	lacksWeights    bool
}

var (
	constructor  = regexp.MustCompile(`: AOTInductorModelBase\((\d+),\s*(\d+),\s*\d+,[^{]*?(true|false)?\) \{`)
	specPattern  = regexp.MustCompile(`(?m)^\s*(in|out)_spec_ = (?:R"\((.*)\)"|(".*"));$`)
	checkPattern = regexp.MustCompile(`(?s)static void check_input_(\d+)\(.*?\n\}`)
	handleName   = regexp.MustCompile(`ConstantHandle (\w+) =`)
	dtypeName    = regexp.MustCompile(`_expected_dtype = aoti_torch_dtype_(\w+)\(\)`)
	fixedCheck   = regexp.MustCompile(`if \((\d+) != \w+_(size|stride)\[(\d+)\]\)`)
	boundCheck   = regexp.MustCompile(`if \(\w+_size\[(\d+)\] ([<>]) (\d+)\)`)
)

var errUnknownWrapper = errors.New("the package's wrapper is not as PyTorch 2.10 to 2.14 write it; compile the model again with one of those")

func parseWrapper(source string) (*Wrapper, error) {
	w := &Wrapper{ranges: map[string]sym.Range{}}
	_, source, _ = strings.Cut(source, "AOTInductorModel::AOTInductorModel(")
	counts := constructor.FindStringSubmatch(source)
	if counts == nil || number(counts[1]) > maxInputs {
		return nil, errUnknownWrapper
	}
	w.outputCount, w.lacksWeights = int(number(counts[2])), counts[3] == "false"
	for _, match := range specPattern.FindAllStringSubmatch(source, 2) {
		quoted, _ := strconv.Unquote(match[3])
		if match[1] == "in" {
			w.inSpec = match[2] + quoted
		} else {
			w.outSpec = match[2] + quoted
		}
	}
	asserted := readAsserted(source)
	for _, match := range checkPattern.FindAllStringSubmatch(source, -1) {
		if number(match[1]) != int64(len(w.tensors)) || !w.addInput(match[0], asserted) {
			return nil, errUnknownWrapper
		}
	}
	if int64(len(w.tensors)) != number(counts[1]) {
		return nil, errUnknownWrapper
	}
	w.Stateful = writesConstant(source)
	return w, nil
}

// number reads a run of digits. One that is too long gives the largest integer.
func number(digits string) int64 {
	n, _ := strconv.ParseInt(digits, 10, 64)
	return n
}

// addInput reads one check_input function.
func (w *Wrapper) addInput(check string, asserted map[string]asserted) bool {
	name, kind := handleName.FindStringSubmatch(check), dtypeName.FindStringSubmatch(check)
	if name == nil || kind == nil {
		return false
	}
	var sizes, strides [tensor.MaxRank + 1]*sym.Expr
	var least, most [tensor.MaxRank + 1]int64
	rank := 0
	dimension := func(digits string) int {
		dim := int(min(number(digits), tensor.MaxRank))
		rank = max(rank, dim+1)
		return dim
	}
	for _, match := range fixedCheck.FindAllStringSubmatch(check, -1) {
		if match[2] == "size" {
			sizes[dimension(match[3])] = sym.Int(number(match[1]))
		} else {
			strides[dimension(match[3])] = sym.Int(number(match[1]))
		}
	}
	for _, match := range boundCheck.FindAllStringSubmatch(check, -1) {
		if match[2] == "<" {
			least[dimension(match[1])] = number(match[3])
		} else {
			most[dimension(match[1])] = number(match[3])
		}
	}
	named := asserted[name[1]]
	if len(named.sizes) <= tensor.MaxRank && len(named.sizes) == len(named.strides) {
		rank = max(rank, len(named.sizes))
		for dim := range named.sizes {
			sizes[dim], strides[dim] = cmp.Or(sizes[dim], named.sizes[dim]), cmp.Or(strides[dim], named.strides[dim])
		}
	}
	for dim := range rank {
		sizes[dim] = cmp.Or(sizes[dim], sym.Symbol("s"+strconv.Itoa(len(w.tensors))+"_"+strconv.Itoa(dim)))
		w.bound(sizes[dim], least[dim], most[dim])
	}
	code, known := tensor.ParseDType(kind[1])
	v := &graph.Value{Name: name[1], DType: code, Shape: slices.Clone(sizes[:rank]), Strides: slices.Clone(strides[:rank])}
	w.tensors = append(w.tensors, v)
	return known && rank <= tensor.MaxRank
}

// bound narrows the range of the symbol in a size, by that size's bounds. A most of 0 is none.
func (w *Wrapper) bound(size *sym.Expr, least, most int64) {
	step, offset, linear := size.Linear()
	names := size.Symbols()
	if !linear || len(names) != 1 || step < 1 {
		return
	}
	r := sym.Range{Min: int64(math.Ceil((float64(least) - offset) / step)), Max: math.MaxInt64}
	if r.Min <= 2 { // The compiler assumes 2 or more. Its code is right for 1, but may divide by 0.
		r.Min = 1
	}
	if most > 0 && most < 1<<53 {
		r.Max = int64(math.Floor((float64(most) - offset) / step))
	}
	if before, ok := w.ranges[names[0]]; ok {
		r.Min, r.Max = max(r.Min, before.Min), min(r.Max, before.Max)
	}
	w.ranges[names[0]] = r
}

var (
	constantName = regexp.MustCompile(`constants_info_\[(\d+)\]\.name = "(\w+)"`)
	bufferType   = regexp.MustCompile(`constants_info_\[(\d+)\]\.type = .*::Buffer\)`)
	wrapping     = `(?:(?:wrap_with_raii_handle_if_needed|reinterpret_tensor_wrapper)\()*`
	// A kernel takes what it writes without const; an operator takes it first, and is named for that.
	written = regexp.MustCompile(`\([\w:<>]+\*\)\((\w+)\.data_ptr\(\)\)|aoti_torch_\w+_(?:out)?\(` + wrapping + `(\w+)`)
	// A buffer under another name, or given to an operator that only the dispatcher knows, may be written.
	escaped    = regexp.MustCompile(`(?m)^\s*(?:auto&?|RAIIAtenTensorHandle) \w+ = .*|^.*aoti_torch_proxy_executor_call_function.*`)
	identifier = regexp.MustCompile(`\w+`)
)

func writesConstant(source string) bool {
	names, constants, buffers := map[string]string{}, map[string]bool{}, map[string]bool{}
	for _, match := range constantName.FindAllStringSubmatch(source, -1) {
		names[match[1]], constants[match[2]] = match[2], true
	}
	for _, match := range bufferType.FindAllStringSubmatch(source, -1) {
		buffers[names[match[1]]] = true
	}
	_, body, _ := strings.Cut(source, "AOTInductorModel::run_impl(")
	for _, match := range written.FindAllStringSubmatch(body, -1) {
		if constants[match[1]+match[2]] {
			return true
		}
	}
	for _, line := range escaped.FindAllString(body, -1) {
		if slices.ContainsFunc(identifier.FindAllString(line, -1), func(word string) bool { return buffers[word] }) {
			return true
		}
	}
	return false
}
