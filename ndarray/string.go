package ndarray

import (
	"slices"
	"strconv"
	"strings"

	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// PyTorch's default print options.
const (
	printThreshold = 1000 // an array with more elements is shortened
	printEdge      = 3    // to this many at each end of a dimension
	printWidth     = 80
	printPrefix    = "tensor("
)

// printLimit bounds the elements shown, for an array of many short dimensions.
const printLimit = 100_000

// String formats the array as PyTorch prints it, with only the edges of a large
// one. For a failed, closed or nil array it gives the error.
func (a *NDArray) String() string {
	text, err := a.format()
	if err != nil {
		return printPrefix + "<" + err.Error() + ">)"
	}
	return text
}

func (a *NDArray) format() (string, error) {
	if err := a.Err(); err != nil {
		return "", err
	}
	shape, code := a.core().Shape(), a.core().DType()
	p := printer{shape: shape, shorten: a.core().Len() > printThreshold}
	shown := 1
	for _, size := range shape {
		shown *= p.shown(size)
	}

	var suffixes []string
	p.WriteString(printPrefix)
	switch {
	case shown == 0:
		p.WriteString("[]")
	case shown > printLimit:
		p.WriteString("...")
	default:
		if err := p.read(a); err != nil {
			return "", err
		}
		p.write(0)
	}
	if shown > printLimit || (shown == 0 && len(shape) != 1) {
		sizes := make([]string, len(shape))
		for i, size := range shape {
			sizes[i] = strconv.Itoa(size)
		}
		suffixes = append(suffixes, "size=("+strings.Join(sizes, ", ")+")")
	}
	// The dtype is left out where Python would infer it from the text.
	evident := slices.Contains([]tensor.DType{tensor.Int64, tensor.Bool, tensor.Complex64}, code) && shown > 0 && shown <= printLimit
	if code != tensor.Float32 && !evident {
		suffixes = append(suffixes, "dtype=torch."+code.String())
	}
	return p.finish(suffixes), nil
}

// printer lays out the elements that are shown.
type printer struct {
	strings.Builder
	shape   []int
	shorten bool
	cells   []string // those not yet written
	width   int      // of a cell, for breaking lines
}

func (p *printer) shown(size int) int {
	if p.shorten {
		return min(size, 2*printEdge)
	}
	return size
}

// read formats the elements that are shown, and copies no others.
func (p *printer) read(a *NDArray) (err error) {
	// A manager of its own is not subject to the context of a's.
	m := core.NewManager(a.core().Owner().Gate(), core.Options{})
	defer m.Close()
	edges := (*NDManager)(m).Share(a)
	for dim, size := range slices.Backward(p.shape) {
		if p.shown(size) < size {
			// The windows at the two ends, as dimensions dim and dim+1 of a view.
			edges = edges.Unfold(dim, printEdge, size-printEdge).MoveDim(-1, dim+1)
		}
	}
	p.cells, p.width, err = formatElements(edges)
	return err
}

func (p *printer) write(dim int) {
	if dim == len(p.shape) {
		p.WriteString(p.cells[0])
		p.cells = p.cells[1:]
		return
	}
	indent, innermost := len(printPrefix)+dim, dim == len(p.shape)-1
	perLine, gap := 1, "..."
	if innermost {
		perLine, gap = max(1, (printWidth-indent)/(p.width+2)), " ..."
	}
	items := p.shown(p.shape[dim])
	shortened := items < p.shape[dim]
	if shortened {
		items++
	}
	p.WriteByte('[')
	for i := range items {
		if i%perLine != 0 {
			p.WriteString(", ")
		} else if i > 0 {
			p.WriteString("," + strings.Repeat("\n", max(1, len(p.shape)-dim-1)) + strings.Repeat(" ", indent+1))
		}
		if shortened && i == printEdge {
			p.WriteString(gap)
		} else {
			p.write(dim + 1)
		}
	}
	p.WriteByte(']')
}

func (p *printer) finish(suffixes []string) string {
	column := p.Len() - strings.LastIndexByte(p.String(), '\n') + 1
	for _, suffix := range suffixes {
		if column += 2 + len(suffix); column > printWidth {
			p.WriteString(",\n" + strings.Repeat(" ", len(printPrefix)) + suffix)
			column = len(printPrefix) + len(suffix)
		} else {
			p.WriteString(", " + suffix)
		}
	}
	return p.String() + ")"
}
