package signature

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/sym"
)

// constraints are what the sizes of a call must satisfy, prepared so that checking them is a few
// comparisons. A call's sizes are numbered in order: the dimensions of each tensor, and each integer.
type constraints struct {
	sizes     []size
	guards    []guard
	integers  bool // some input is one
	unchecked error
}

// Unchecked returns why calls cannot be held to all the sizes and guards that [New] was given, or nil.
// Such a program may give wrong results for other sizes than its example's.
func (c *constraints) Unchecked() error { return c.unchecked }

// A size is what one dimension of an input, or an integer input, must be.
type size struct {
	input, dim int // dim is -1 for an integer
	min, max   int64
	// A size that defines a symbol s is step*s + offset. Any other equals an expression in those.
	step, offset int64
	equals       *sym.Expr
	// small means that the file's own range for a dimension takes in 1.
	small bool
}

// A guard is a condition on sizes that held for the example inputs, and that the graph relies on.
type guard struct {
	holds *sym.Expr
	sizes []int // those in it
	// deliberate means that the guard cannot be export's assumption that no dimension is 1.
	deliberate bool
}

// onlyRulesOutOne reports whether a guard that these sizes fail is just export's standing assumption
// that no dynamic size is 1, in another form, such as batch * length != length. PyTorch records
// those as it works out strides, and the graph does not depend on them. Such a guard holds whatever
// the sizes of 1 grow to, and whatever the other sizes do; a branch in the model does not.
// Export assumes no such thing of an integer input.
func (c *constraints) onlyRulesOutOne(g guard, sizes []float64) bool {
	if g.deliberate {
		return false
	}
	var buffer [16]float64
	probe := append(buffer[:0], sizes...)
	for _, grown := range [...]float64{2, 3, 5, 64} {
		for _, shift := range [...]float64{0, 1, 2, 97} {
			for _, i := range g.sizes {
				if probe[i] = sizes[i] + shift; sizes[i] == 1 && c.sizes[i].dim >= 0 {
					probe[i] = grown
				}
			}
			if g.holds.Eval(probe) == 0 {
				return false
			}
		}
	}
	return true
}

// constrain prepares the checks.
func (s *Signature) constrain(ranges map[string]sym.Range, guards []string) {
	var exprs []*sym.Expr
	first := make([]int, len(s.Inputs)) // each input's first size
	for i, input := range s.Inputs {
		first[i] = len(s.sizes)
		switch {
		case input.Value == nil:
		case input.Value.Kind == graph.Int:
			s.integers = true
			s.sizes, exprs = append(s.sizes, size{input: i, dim: -1}), append(exprs, input.Value.Expr)
		default:
			for dim, e := range input.Value.Shape {
				s.sizes, exprs = append(s.sizes, size{input: i, dim: dim}), append(exprs, e)
			}
		}
	}
	s.defineSymbols(ranges, exprs)
	seen := map[string]bool{}
	for _, text := range guards {
		if !seen[text] && s.unchecked == nil {
			s.unchecked = s.addGuard(text, first)
		}
		seen[text] = true
	}
}

func (s *Signature) defineSymbols(ranges map[string]sym.Range, exprs []*sym.Expr) {
	symbols := map[string]*sym.Expr{} // in terms of the sizes that define them
	for i := range s.sizes {
		s.sizes[i].min, s.sizes[i].max = sym.Unbounded.Min, sym.Unbounded.Max
		if exprs[i] == nil {
			s.unchecked = cmp.Or(s.unchecked, errors.Errorf("the expression for %s cannot be read", s.sizeName(i)))
		}
		if n, ok := exprs[i].Fixed(); ok {
			s.sizes[i].min, s.sizes[i].max, exprs[i] = n, n, nil
		}
	}
	for _, bare := range []bool{true, false} { // where s is a size itself, 2*s + 1 follows from it
		for i, e := range exprs {
			if e == nil || (e.Name() != "") != bare {
				continue
			}
			names := e.Symbols()
			step, offset, linear := e.Linear()
			if len(names) != 1 || symbols[names[0]] != nil || !linear || step < 1 || step > 1<<20 || step != math.Trunc(step) {
				continue
			}
			z := &s.sizes[i]
			z.step, z.offset = int64(step), int64(offset)
			if r, ok := ranges[names[0]]; ok {
				if z.small = r.Min < 2; r.Assumed && z.dim >= 0 {
					r.Min = 0 // PyTorch too lets 0 and 1 pass.
				}
				z.min, z.max = z.scale(r.Min), z.scale(r.Max)
			}
			symbols[names[0]], exprs[i] = sym.Solve(sym.Variable(s.sizeName(i), i), z.step, z.offset), nil
		}
	}
	for i, e := range exprs {
		if e == nil {
			continue
		}
		if r, ok := ranges[e.Name()]; ok && s.sizes[i].dim < 0 { // An integer keeps its range though it equals a dimension.
			s.sizes[i].min = r.Min
		}
		if slices.ContainsFunc(e.Symbols(), func(name string) bool { return symbols[name] == nil }) {
			s.unchecked = cmp.Or(s.unchecked, errors.Errorf("%s must be %.200v, which the other sizes do not decide", s.sizeName(i), e))
			continue
		}
		s.sizes[i].equals = e.Substitute(func(name string) *sym.Expr { return symbols[name] })
	}
}

// scale turns a bound on the symbol that s defines into a bound on z.
func (z *size) scale(bound int64) int64 {
	if bound > 1<<40 || bound < -1<<40 { // as good as none
		return bound
	}
	return z.step*bound + z.offset
}

func (s *Signature) sizeName(i int) string {
	z := s.sizes[i]
	if z.dim < 0 {
		return s.Inputs[z.input].Name
	}
	return fmt.Sprintf("%s.shape[%d]", s.Inputs[z.input].Name, z.dim)
}

func (s *Signature) addGuard(text string, first []int) error {
	if layoutPattern.MatchString(text) {
		return nil // the executor lays the inputs out itself
	}
	e, err := sym.Parse(text)
	if err != nil {
		return err
	}
	var g guard
	g.holds = e.Substitute(func(reference string) *sym.Expr {
		input, dim := s.resolve(reference)
		i := -1
		if input >= 0 {
			if fixed, ok := s.Inputs[input].Fixed.(int64); ok {
				return sym.Int(fixed)
			}
			i = first[input] + max(dim, 0)
		}
		if i < 0 || i >= len(s.sizes) || s.sizes[i].input != input || s.sizes[i].dim != dim {
			err = errors.Errorf("the condition %.200q reads %.80s, which is not the size of an input", text, reference)
			return nil
		}
		g.sizes = append(g.sizes, i)
		return sym.Variable(s.sizeName(i), i)
	})
	if err != nil {
		return err
	}
	slices.Sort(g.sizes)
	g.sizes = slices.Compact(g.sizes)
	// Under that assumption, export settles a plain comparison without a guard, and refuses any
	// other guard on one dimension whose range it was told takes in 1.
	g.deliberate = len(g.sizes) == 1 && (g.holds.ComparesLines() || s.sizes[g.sizes[0]].small)
	s.guards = append(s.guards, g)
	return nil
}

var (
	// A guard may be about how the example lay in memory, or about the tensor that it was a view of.
	layoutPattern = regexp.MustCompile(`\.(stride\(\)|storage_offset\(\)|_base\.)`)
	stepPattern   = regexp.MustCompile(`\['((?:[^'\\]|\\.)*)'\]|\["((?:[^"\\]|\\.)*)"\]|\[(-?\d+)\]|\.(\w+)`)
	sizePattern   = regexp.MustCompile(`\.(?:size\(\)|shape)\[(\d+)\]$`)
	unescape      = strings.NewReplacer(`\\`, `\`, `\'`, `'`, `\n`, "\n", `\r`, "\r", `\t`, "\t") // Python's repr of a key
)

// resolve finds the input and dimension that a reference such as L['x'][0].size()[1] means.
// Each is -1 if there is none.
func (s *Signature) resolve(reference string) (input, dim int) {
	dim = -1
	if match := sizePattern.FindStringSubmatch(reference); match != nil {
		dim, _ = strconv.Atoi(match[1])
		reference = strings.TrimSuffix(reference, match[0])
	}
	var path []string
	for _, match := range stepPattern.FindAllStringSubmatch(reference, -1) {
		path = append(path, unescape.Replace(strings.Join(match[1:], "")))
	}
	tree, path := s.root(path)
	for _, step := range path {
		i := slices.Index(tree.Keys, step)
		if n, err := strconv.Atoi(step); i < 0 && err == nil {
			i = n
		}
		if i < 0 || i >= len(tree.Children) {
			return -1, dim
		}
		tree = tree.Children[i]
	}
	if tree.Kind != Leaf || tree.Index >= len(s.Inputs) {
		return -1, dim
	}
	return tree.Index, dim
}

// root returns the tree in which a path starts, and the rest of the path.
func (s *Signature) root(path []string) (*Tree, []string) {
	if len(path) > 0 {
		if i := s.param(path[0]); i >= 0 {
			return s.Params[i].Tree, path[1:]
		}
	}
	if len(path) > 1 {
		n, err := strconv.Atoi(path[1])
		switch i := max(s.param(path[0]+"_"+path[1]), s.param(path[1])); { // in *args, or in **kwargs
		case i >= 0:
			return s.Params[i].Tree, path[2:]
		case err == nil && n >= 0 && path[0] == "flat_args":
			return &Tree{Index: n}, path[2:]
		case err == nil && n >= 0 && n < len(s.Params):
			return s.Params[n].Tree, path[2:]
		}
	}
	return &Tree{Kind: List}, nil
}

func (s *Signature) param(name string) int {
	if i, ok := s.byName[name]; ok {
		return i
	}
	return -1
}
