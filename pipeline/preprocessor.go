package pipeline

import (
	"cmp"
	"encoding/json"
	"image"
	"image/draw"
	"regexp"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/network"
	"github.com/ndtorch/ndtorch/vision"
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

	filter vision.Filter
	crops  []imageSize     // in order, after the resize
	levels [3][256]float32 // what each byte of each channel becomes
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

func readPreprocessor(folder *checkpoint.Folder, modelType string) (*preprocessor, error) {
	settings, name, err := folder.ImageProcessor()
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
	if class == "" {
		class = usualProcessors[modelType]
	}
	if json.Unmarshal([]byte(processorDefaults[class]), p) != nil {
		return nil, errors.Errorf("%s names the processor %.60q, which ndtorch does not implement", name, cmp.Or(p.Processor, p.Extractor))
	}
	// The file overrules its class's defaults.
	return p, errors.WithMessage(cmp.Or(checkpoint.Unmarshal(settings, p), p.prepare(class)), name)
}

// prepare reduces the settings to a size, crops, a filter and levels.
func (p *preprocessor) prepare(class string) error {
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
	const warpedFrom = 384
	if side := p.Size.Short; class == "ConvNext" && side >= warpedFrom {
		p.Size = imageSize{Height: side, Width: side}
	} else if class == "ConvNext" && p.Share > 0 {
		p.Size.Short, p.crops = int(float64(side)/p.Share), []imageSize{{Height: side, Width: side}}
	}
	if p.Crops {
		p.crops = append(p.crops, p.Crop)
	}
	for _, crop := range p.crops {
		if crop.Width < 1 || crop.Height < 1 || crop.Width > vision.MaxPixels/crop.Height {
			return errors.Errorf("a crop of %d by %d pixels is empty or too large", crop.Width, crop.Height)
		}
	}

	var known bool
	p.filter, known = map[int]vision.Filter{2: vision.Bilinear, 3: vision.Bicubic}[p.Resample]
	switch {
	case !known:
		return errors.Errorf("ndtorch does not implement the filter resample = %d", p.Resample)
	case bool(p.Pads || !p.Resizes) || p.Size.Long != 0 || p.Size.Short != 0 && p.crops == nil:
		return errors.New("ndtorch implements only the settings that resize, and maybe crop, every image to one size")
	}
	for c := range p.levels {
		for v := range p.levels[c] {
			level := float32(v)
			if p.Rescales {
				level = float32(float64(v) * p.Factor)
			}
			if p.Normalizes {
				level = (level - p.Mean[c]) / p.Deviation[c]
			}
			p.levels[c][v] = level
		}
	}
	return nil
}

func (p *preprocessor) apply(img image.Image) (in network.Input, err error) {
	var out *image.RGBA
	if p.Size.Short != 0 {
		out, err = vision.Resize(img, p.Size.Short, p.filter)
	} else {
		out, err = vision.ResizeTo(img, p.Size.Width, p.Size.Height, p.filter)
	}
	if err != nil {
		return in, err
	}
	for _, crop := range p.crops {
		// transformers rounds the margin down, even a negative one, where vision.CenterCrop rounds as torchvision does.
		corner := image.Pt((out.Rect.Dx()-crop.Width)>>1, (out.Rect.Dy()-crop.Height)>>1)
		kept := image.NewRGBA(image.Rect(0, 0, crop.Width, crop.Height))
		draw.Draw(kept, kept.Rect, out, out.Rect.Min.Add(corner), draw.Src)
		out = kept
	}
	size := out.Rect.Size()
	in.Shape, in.Pixels = []int{3, size.Y, size.X}, make([]float32, 0, 3*size.Y*size.X)
	for c := range p.levels {
		for y := range size.Y {
			for x := range size.X {
				in.Pixels = append(in.Pixels, p.levels[c][out.Pix[y*out.Stride+4*x+c]])
			}
		}
	}
	return in, nil
}
