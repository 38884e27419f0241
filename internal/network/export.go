package network

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/family"
)

// adviseExport adds the way out to the error for a network that no family can write.
func (c *Checkpoint) adviseExport(err error) error {
	if !errors.Is(err, family.ErrUnknown) && !errors.Is(err, checkpoint.ErrUnimplemented) {
		return err
	}
	return fmt.Errorf("%w; run this Python in the folder, to give it a %s:\n\n%s", err, checkpoint.ProgramFile, c.exportScript())
}

// exportScript returns the Python that exports a folder's model as the pipelines take it.
func (c *Checkpoint) exportScript() string {
	class := "AutoModel"
	switch head := family.NamedHead(c.Config); head {
	case family.SequenceClassification, family.TokenClassification, family.QuestionAnswering, family.ImageClassification:
		class += string(head)
	}
	inputs := `transformers.AutoTokenizer.from_pretrained(".")(["Some words."] * 2, return_tensors="pt")`
	axes := "{0: free, 1: free}"
	if height, width := c.imageSize(); height > 0 {
		inputs, axes = fmt.Sprintf("pixel_values=torch.zeros(2, 3, %d, %d)", height, width), "{0: free}"
	}
	return strings.Join([]string{
		"import torch, transformers",
		"model = transformers." + class + `.from_pretrained(".", dtype=torch.float32).eval()`,
		"model.config.use_cache = False",
		"inputs = dict(" + inputs + ")",
		"free = torch.export.Dim.AUTO",
		"shapes = {name: " + axes + " for name in inputs}",
		`torch.export.save(torch.export.export(model, (), inputs, dynamic_shapes=shapes), "` + checkpoint.ProgramFile + `")`,
	}, "\n")
}

// imageSize returns the size of the images that the folder's preprocessor makes, or zeros if it has none.
func (c *Checkpoint) imageSize() (height, width int) {
	var settings map[string]any
	text, _, _ := c.Folder.ImageProcessor() // A pipeline reports what is wrong with it.
	_ = checkpoint.Unmarshal(text, &settings)
	size := settings["size"]
	if settings["crop_size"] != nil && settings["do_center_crop"] != false {
		size = settings["crop_size"]
	}
	side := func(name string) int {
		sides, _ := size.(map[string]any)
		n, _ := cmp.Or(sides[name], sides["shortest_edge"], size).(float64)
		return int(n)
	}
	return side("height"), side("width")
}
