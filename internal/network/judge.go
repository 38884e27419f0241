package network

import (
	"slices"
	"strings"

	"github.com/ndtorch/ndtorch/internal/family"
	"github.com/ndtorch/ndtorch/internal/family/layer"
	"github.com/ndtorch/ndtorch/internal/format/loader"
)

// judges reports whether sentence-transformers would score a pair of texts by the token with which a language model answers.
// The model has these heads.
func (c *Checkpoint) judges(heads []family.Head) bool {
	if !c.Modules || c.Head != family.SequenceClassification || !slices.Contains(heads, family.CausalLM) {
		return false
	}
	return c.Sentence.ScoresLogits() || !c.Sentence.Listed() && strings.HasSuffix(c.Config.Class(), string(family.CausalLM))
}

// writeJudge writes the graph that gives, for each text, the logits of [Checkpoint.Asked] as its next token.
func (c *Checkpoint) writeJudge() (*loader.Model, error) {
	return c.write(c.Graph, family.Bare, layer.Packed, func(g *layer.Graph, hidden layer.Value) {
		g.Asked = c.Asked
		g.Output("logits", c.model.Top(g, c.Graph, family.CausalLM, g.Texts.Last(hidden)))
	})
}
