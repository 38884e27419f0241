package network

import (
	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/family"
	"github.com/ndtorch/ndtorch/internal/family/layer"
	"github.com/ndtorch/ndtorch/internal/format/loader"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// chooseStaticHead is for a table of tokens, which has no other head than Bare.
func (c *Checkpoint) chooseStaticHead(source Source) error {
	switch {
	case source.Adapter != "":
		return errors.New("the checkpoint is a static embedding, which has no layers to adapt")
	case c.Head != "" && c.Head != family.Bare, c.Graph != "" && c.Graph != family.Text:
		return errors.New("the checkpoint is a static embedding, which only gives vectors of texts")
	}
	c.Graph, c.Head = family.Text, family.Bare
	return nil
}

func (c *Checkpoint) writeStatic() (*loader.Model, error) {
	g := layer.New(layer.Packed)
	g.Output(vectorOutput, g.Static(c.Static))
	return modelOf(g, nil)
}

// bags returns the arguments of a static model.
func (c call) bags(batch []Input) []any {
	var lengths []int
	tokens := 0
	for _, in := range batch {
		lengths, tokens = append(lengths, in.Lengths...), tokens+len(in.IDs)
	}
	ids := c.array(tensor.Int64, []int{tokens}, func(data []byte) {
		to := elementsOf[int](data)
		for _, in := range batch {
			to = to[copy(to, in.IDs):]
		}
	})
	return []any{ids, c.ints(lengths)}
}
