package checkpoint

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/family"
	"github.com/ndtorch/ndtorch/internal/format"
)

// Name is what users see as the format.
const Name = "checkpoint"

// Read writes the graph of the folder's model. It needs no engine.
func (f *Folder) Read() (format.Contents, error) {
	config, err := f.Config()
	if err != nil {
		return format.Contents{}, err
	} else if config == nil {
		return format.Contents{}, errors.Errorf("this is a folder with no config.json or %s; name a checkpoint's folder, or a model's file", ProgramFile)
	}
	contents, err := f.build(config)
	if !f.variant().Paged && (errors.Is(err, family.ErrUnknown) || errors.Is(err, family.ErrUnimplemented)) {
		err = fmt.Errorf("%w; run this Python in the folder, to give it a %s:\n\n%s", err, ProgramFile, f.exportScript(config))
	}
	return contents, err
}

func (f *Folder) build(config *family.Config) (contents format.Contents, err error) {
	if err := config.Check(); err != nil {
		return contents, err
	}
	weights, err := f.Weights()
	if err != nil {
		return contents, err
	}
	contents.Graph, contents.Signature, err = family.Build(config, weights, f.variant())
	return contents, err
}

// exportScript returns the Python that exports a folder's model as the pipelines take it.
func (f *Folder) exportScript(config *family.Config) string {
	class := "AutoModel"
	switch head := config.SavedHead(); head {
	case family.SequenceClassification, family.TokenClassification, family.QuestionAnswering, family.ImageClassification:
		class += string(head)
	}
	inputs := `transformers.AutoTokenizer.from_pretrained(".")(["Some words."] * 2, return_tensors="pt")`
	axes := "{0: free, 1: free}"
	if height, width := f.imageSize(); height > 0 {
		inputs, axes = fmt.Sprintf("pixel_values=torch.zeros(2, 3, %d, %d)", height, width), "{0: free}"
	}
	return strings.Join([]string{
		"import torch, transformers",
		"model = transformers." + class + `.from_pretrained(".", dtype=torch.float32).eval()`,
		"model.config.use_cache = False",
		"inputs = dict(" + inputs + ")",
		"free = torch.export.Dim.AUTO",
		"shapes = {name: " + axes + " for name in inputs}",
		`torch.export.save(torch.export.export(model, (), inputs, dynamic_shapes=shapes), "` + ProgramFile + `")`,
	}, "\n")
}

// imageSize returns the size of the images that the folder's preprocessor makes, or zeros if it has none.
func (f *Folder) imageSize() (height, width int) {
	var settings map[string]any
	_, _ = f.ReadJSON("preprocessor_config.json", &settings) // A pipeline reports what is wrong with it.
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
