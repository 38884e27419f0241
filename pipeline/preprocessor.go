package pipeline

import (
	"cmp"
	"encoding/json"
	"regexp"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/network"
)

// preprocessor is one of transformers' image processors, as preprocessor_config.json describes it.
type preprocessor struct {
	Processor string `json:"image_processor_type"`
	Extractor string `json:"feature_extractor_type"` // its older name

	Resizes  step      `json:"do_resize"`
	Size     imageSize `json:"size"`
	Squares  bool      `json:"use_square_size"`
	Resample int       `json:"resample"`
	Share    float64   `json:"crop_pct"` // of the shorter side that ConvNeXt's keeps
	Crops    step      `json:"do_center_crop"`
	Crop     imageSize `json:"crop_size"`
	Pads     step      `json:"do_pad"`

	Rescales   step       `json:"do_rescale"`
	Factor     float64    `json:"rescale_factor"`
	Normalizes step       `json:"do_normalize"`
	Mean       perChannel `json:"image_mean"`
	Deviation  perChannel `json:"image_std"`
}

// step says whether something is done. As in Python, null turns off one that is on by default.
type step bool

func (s *step) UnmarshalJSON(text []byte) error {
	*s = false
	return json.Unmarshal(text, (*bool)(s))
}

type imageSize struct {
	Height, Width int
	Short         int `json:"shortest_edge"`
	Long          int `json:"longest_edge"`
	number        int // in place of those, in older files
}

func (s *imageSize) UnmarshalJSON(text []byte) error {
	type fields imageSize
	if string(text) == "null" {
		return nil
	} else if *s = (imageSize{}); json.Unmarshal(text, &s.number) == nil {
		return nil
	} else if pair := []int(nil); json.Unmarshal(text, &pair) == nil && len(pair) == 2 {
		s.Height, s.Width = pair[0], pair[1]
		return nil
	}
	return json.Unmarshal(text, (*fields)(s))
}

type perChannel [3]float32

func (c *perChannel) UnmarshalJSON(text []byte) error {
	var values []float32
	if string(text) == "null" {
		return nil
	} else if json.Unmarshal(text, &values) != nil && json.Unmarshal(text, &c[0]) == nil {
		values = []float32{c[0], c[0], c[0]}
	}
	if len(values) != len(c) {
		return errors.Errorf("%.40s is not one number or three", text)
	}
	*c = perChannel(values)
	return nil
}

// processorDefaults has the classes that we implement, and what their files may leave out.
var processorDefaults = map[string]string{
	"ViT":      `{"size": 224, "resample": 2}`,
	"DeiT":     `{"size": 256, "resample": 3, "do_center_crop": true, "crop_size": 224}`,
	"ConvNext": `{"size": 384, "resample": 3, "crop_pct": 0.875}`,
	"Bit":      clipDefaults,
	"CLIP":     clipDefaults,
	"Siglip":   `{"size": [224, 224], "resample": 3}`,
}

const clipDefaults = `{"size": 224, "resample": 3, "do_center_crop": true, "crop_size": 224,
	"image_mean": [0.48145466, 0.4578275, 0.40821073], "image_std": [0.26862954, 0.26130258, 0.27577711]}`

// usualProcessors are the classes for the files that name none, by the config's model_type.
var usualProcessors = map[string]string{"vit": "ViT", "resnet": "ConvNext", "dinov2": "Bit", "clip": "CLIP", "siglip": "Siglip"}

var processorSuffix = regexp.MustCompile(`(ImageProcessor|FeatureExtractor)(Fast|Pil)?$`)

func readPreparation(c *network.Checkpoint) (*preparation, error) {
	if c.Export != nil && c.Export.Images != nil {
		p, err := newPreparation(*c.Export.Images)
		return p, errors.WithMessage(err, checkpoint.ExportFile)
	}
	settings, name, err := c.Folder.ImageProcessor()
	if err != nil {
		return nil, err
	} else if settings == nil {
		return nil, errors.Errorf("the folder has no %s, which says how to prepare an image", name)
	}
	p := &preprocessor{Resizes: true, Rescales: true, Factor: 1.0 / 255, Normalizes: true, Mean: perChannel{0.5, 0.5, 0.5}, Deviation: perChannel{0.5, 0.5, 0.5}}
	if err := checkpoint.Unmarshal(settings, p); err != nil {
		return nil, errors.WithMessagef(err, "%s is not as transformers writes it", name)
	}
	class := processorSuffix.ReplaceAllString(cmp.Or(p.Processor, p.Extractor), "")
	if class == "" && c.Config != nil {
		class = usualProcessors[c.Config.ModelType]
	}
	if json.Unmarshal([]byte(processorDefaults[class]), p) != nil {
		return nil, errors.Errorf("%s names the processor %.60q, which ndtorch does not implement; %s", name, cmp.Or(p.Processor, p.Extractor), c.ExportAdvice())
	}
	// The file overrules its class's defaults.
	if err := checkpoint.Unmarshal(settings, p); err != nil {
		return nil, errors.WithMessage(err, name)
	}
	prepared, err := p.prepare(class)
	return prepared, errors.WithMessage(err, name)
}

// prepare reduces the settings to a size, crops, a filter and levels.
func (p *preprocessor) prepare(class string) (*preparation, error) {
	if n := p.Size.number; n != 0 && class != "ViT" && class != "DeiT" {
		p.Size.Short = n
	} else if n != 0 {
		p.Size.Height, p.Size.Width = n, n
	}
	if n := p.Crop.number; n != 0 {
		p.Crop.Height, p.Crop.Width = n, n
	}
	if class == "CLIP" && p.Squares {
		p.Size = imageSize{Height: 224, Width: 224} // transformers disregards the file's own size.
	}
	var steps checkpoint.Preparation
	const warpedFrom = 384
	if side := p.Size.Short; class == "ConvNext" && side >= warpedFrom {
		p.Size = imageSize{Height: side, Width: side}
	} else if class == "ConvNext" && p.Share > 0 {
		p.Size.Short, steps.Crops = int(float64(side)/p.Share), []checkpoint.Sides{{Height: side, Width: side}}
	}
	if p.Crops {
		steps.Crops = append(steps.Crops, checkpoint.Sides{Height: p.Crop.Height, Width: p.Crop.Width})
	}
	if bool(p.Pads || !p.Resizes) || p.Size.Long != 0 || p.Size.Short != 0 && steps.Crops == nil {
		return nil, errors.New("ndtorch implements only the settings that resize, and maybe crop, every image to one size")
	}
	steps.Size, steps.Shortest, steps.Resample = checkpoint.Sides{Height: p.Size.Height, Width: p.Size.Width}, p.Size.Short, p.Resample
	for c := range steps.Black {
		steps.Black[c], steps.White[c] = p.level(c, 0), p.level(c, 255)
	}
	return newPreparation(steps)
}

// level returns what a byte becomes in a channel.
func (p *preprocessor) level(channel int, value float64) float64 {
	if p.Rescales {
		value *= p.Factor
	}
	if p.Normalizes {
		value = (value - float64(p.Mean[channel])) / float64(p.Deviation[channel])
	}
	return value
}
