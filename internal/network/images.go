package network

import (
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

func (c *Checkpoint) embedsImages() bool {
	if c.Export != nil {
		return c.Head == family.Bare && c.Export.Images != nil
	} else if c.model == nil {
		return c.Head == family.Bare && noImageProcessor(c) == ""
	}
	return c.model.HasFeatures(family.Image)
}
