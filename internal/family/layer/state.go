package layer

import (
	"fmt"
	"slices"
)

// State is what some layers keep of a text between steps: pages of keys and values. The layers that
// keep the same kind share each page.
type State struct {
	Layers             int
	KeyHeads, Features int
	// Window is how many tokens a query sees, its own included, or 0 for all. Earlier pages can be freed.
	Window int
}

// PagesInput names the input that has the pages of one of a graph's States.
func PagesInput(kind int) string { return fmt.Sprint("pages_", kind) }

// keep declares the state of one more layer. It returns the input that has its pages, and its place in each.
func (g *Graph) keep(kind State) (pages Value, layer int) {
	i := slices.IndexFunc(g.States, func(s State) bool {
		s.Layers = 0
		return s == kind
	})
	if i < 0 {
		i = len(g.States)
		g.States, g.pages = append(g.States, kind), append(g.pages, g.listInput(PagesInput(i)))
	}
	g.States[i].Layers++
	return g.pages[i], g.States[i].Layers - 1
}
