package network

import (
	"slices"

	"github.com/ndtorch/ndtorch/internal/compile/program"
	"github.com/ndtorch/ndtorch/internal/family"
	"github.com/ndtorch/ndtorch/internal/family/layer"
)

// ImageTokens returns how many tokens the network makes of every image, or 0 if it has no such number.
func (c *Checkpoint) ImageTokens() int {
	if c.model == nil {
		return 0
	}
	_, hidden, err := c.model.Write(family.Image, family.Bare, layer.Packed)
	if err != nil || len(hidden.Shape) != 3 {
		return 0
	}
	tokens, _ := hidden.Size(1).Fixed()
	return int(tokens)
}

// imageOutput returns the name of the output that an exported network sums an image up in.
func (e *Encoder) imageOutput() string {
	switch {
	case e.head != family.Bare:
		return "logits"
	case slices.ContainsFunc(e.net.Info().Outputs, func(s program.Spec) bool { return s.Name == "image_embeds" }):
		return "image_embeds"
	}
	return "pooler_output"
}

func (c *Checkpoint) embedsImages() bool {
	if c.model == nil {
		return c.Head == family.Bare && noImageProcessor(c) == ""
	}
	return c.model.HasFeatures(family.Image)
}
