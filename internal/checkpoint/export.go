package checkpoint

import (
	"encoding/json"
	"slices"

	"github.com/pkg/errors"
)

// ExportVersion is that of the [ExportFile] that is written. docs/export.md describes the format.
const ExportVersion = 1

// Export is what `ndtorch export` found out about the program that it wrote.
type Export struct {
	Version int `json:"version"`
	// Reads is "text", "image" or "sound", and Head is the end of the name of transformers' class.
	Reads    string   `json:"reads"`
	Head     string   `json:"head"`
	Batching Batching `json:"batching"`

	// Each of these is nil if no pipeline needs it.
	Texts   *ExportedTexts `json:"texts,omitempty"`
	Images  *Preparation   `json:"images,omitempty"`
	Objects *Detection     `json:"objects,omitempty"`
	Frames  *Frames        `json:"frames,omitempty"`
}

// Batching says which inputs a program may be given together, with no change in their results.
type Batching string

// The kinds of batching.
const (
	Alone    Batching = "alone"
	SameSize Batching = "same-size"
	// Padded is for texts of any lengths, with masked padding at their ends.
	Padded Batching = "padded"
)

// ExportedTexts are the texts that a program takes.
type ExportedTexts struct {
	MaxTokens int `json:"max_tokens"`
	// Fixed says that each must be padded to MaxTokens.
	Fixed bool `json:"fixed,omitempty"`
	PadID int  `json:"pad_id"`
}

// Sides are an image's, in pixels.
type Sides struct {
	Width  int `json:"width"`
	Height int `json:"height"`
}

// Preparation is what an image processor does, in that order.
type Preparation struct {
	// An image is resized to Size, or else to fit Within, or else to the Shortest side unless the other would pass Longest.
	Size     Sides `json:"size,omitzero"`
	Within   Sides `json:"within,omitzero"`
	Shortest int   `json:"shortest,omitzero"`
	Longest  int   `json:"longest,omitzero"`
	// Multiple is what both sides are then rounded down to.
	Multiple int `json:"multiple,omitzero"`
	// Resample is Pillow's number for the filter.
	Resample int `json:"resample"`

	// Crops keep the middle. Half of an odd margin is rounded down, unless CropsToEven.
	Crops       []Sides `json:"crops,omitzero"`
	CropsToEven bool    `json:"crops_to_even,omitzero"`

	// Black and White are what the bytes 0 and 255 become in each of the network's channels.
	Black [3]float64 `json:"black"`
	White [3]float64 `json:"white"`
	BGR   bool       `json:"bgr,omitzero"`

	// Pad is a size to fill with zeros, on the right and below.
	Pad Sides `json:"pad,omitzero"`
}

// Detection says how a detector's logits become objects.
type Detection struct {
	// Sigmoid scores each class of each box alone. Otherwise a box has its likeliest class, and the last logit is for none.
	Sigmoid bool `json:"sigmoid"`
	// Most is the number of objects that an image can have.
	Most int `json:"most"`
}

// Frames are those that a model for CTC makes of samples. Each is made of Field of them, and the next starts Stride later.
type Frames struct {
	Field  int `json:"field"`
	Stride int `json:"stride"`
}

// Export returns nil if the folder has no such file, as when its program was exported by hand.
func (f *Folder) Export() (*Export, error) {
	var stamp struct{ Version int }
	if found, err := f.ReadJSON(ExportFile, &stamp); !found || err != nil {
		return nil, err
	} else if stamp.Version > ExportVersion {
		return nil, errors.Errorf("%s has the version %d, and this ndtorch reads up to %d; upgrade it, or export the model again", ExportFile, stamp.Version, ExportVersion)
	}
	e := new(Export)
	if _, err := f.ReadJSON(ExportFile, e); err != nil {
		return nil, err
	} else if !e.valid() {
		return nil, errors.Errorf("%s is not as ndtorch export writes it; export the model again", ExportFile)
	}
	return e, nil
}

func (e *Export) valid() bool {
	const mostTokens, mostSamples = 1<<31 - 1, 1 << 20
	within := func(n, most int) bool { return 0 < n && n <= most }
	switch {
	case e.Version < 1, e.Head == "", !slices.Contains([]string{"text", "image", "sound"}, e.Reads):
		return false
	case e.Batching != Alone && e.Batching != SameSize && (e.Batching != Padded || e.Texts == nil):
		return false
	case (e.Texts != nil) != (e.Reads == "text"), e.Texts != nil && !within(e.Texts.MaxTokens, mostTokens):
		return false
	case e.Frames != nil && (!within(e.Frames.Field, mostSamples) || !within(e.Frames.Stride, mostSamples)):
		return false
	}
	return e.Objects == nil || e.Objects.Most > 0
}

// Marshal returns the file's text.
func (e Export) Marshal() ([]byte, error) {
	e.Version = ExportVersion
	text, err := json.MarshalIndent(e, "", "  ")
	return append(text, '\n'), errors.WithStack(err)
}
