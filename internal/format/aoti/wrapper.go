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
	tensors         []*graph.Value // those among the leaves of inSpec; a nil stride is symbolic
	orders          [][]int        // each one's dimensions, from the smallest stride to the largest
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
	sizeAssert   = regexp.MustCompile(`assert_size_stride\((\w+), \{([^}]*)\}`)
	longLiteral  = regexp.MustCompile(`\b(\d+)LL?\b`)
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
	asserted := map[string]string{}
	for _, match := range sizeAssert.FindAllStringSubmatch(source, -1) {
		asserted[match[1]] = longLiteral.ReplaceAllString(match[2], "$1")
	}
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
func (w *Wrapper) addInput(check string, asserted map[string]string) bool {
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
	// Since PyTorch 2.13 the source also names symbolic sizes, which shows those that must agree.
	named := strings.Split(strings.TrimRight(asserted[name[1]], ", "), ",")
	for dim := range rank {
		if sizes[dim] != nil {
			continue
		}
		sizes[dim] = sym.Symbol("s" + strconv.Itoa(len(w.tensors)) + "_" + strconv.Itoa(dim))
		if len(named) == rank { // otherwise a size is a call, with commas of its own
			if e, err := sym.Parse(named[dim]); err == nil {
				sizes[dim] = e
			}
		}
		if least[dim] <= 2 { // the compiler assumes 2 or more; its code is right for 1, but may divide by 0
			least[dim] = 1
		}
		if symbol := sizes[dim].Name(); symbol != "" {
			w.ranges[symbol] = sym.Range{Min: least[dim], Max: cmp.Or(most[dim], math.MaxInt64)}
		}
	}
	code, known := tensor.ParseDType(kind[1])
	v := &graph.Value{Name: name[1], DType: code, Shape: slices.Clone(sizes[:rank]), Strides: slices.Clone(strides[:rank])}
	w.tensors, w.orders = append(w.tensors, v), append(w.orders, strideOrder(v))
	return known && rank <= tensor.MaxRank
}

// strideOrder sorts dimensions by stride. A symbolic stride is larger than any fixed one.
func strideOrder(v *graph.Value) []int {
	order := make([]int, len(v.Shape))
	for i := range order {
		order[i] = len(order) - 1 - i
	}
	stride := func(dim int) int64 {
		if n, ok := v.Strides[dim].Fixed(); ok {
			return n
		}
		return math.MaxInt64
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(stride(a), stride(b)) })
	return order
}

// Strides returns the layout in which the compiled code reads an input of a shape that passed the
// checks. That is the layout of the example input, which need not have been contiguous.
func (w *Wrapper) Strides(input int, shape []int) []int64 {
	strides := make([]int64, len(shape))
	next := int64(1)
	for _, dim := range w.orders[input] {
		strides[dim] = next
		if n, ok := w.tensors[input].Strides[dim].Fixed(); ok {
			strides[dim] = n
		}
		next = max(next, strides[dim]*int64(shape[dim]))
	}
	return strides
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
