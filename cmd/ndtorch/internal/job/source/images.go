package source

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/vision"
)

// The last three cannot be decoded. They are here to be bad rows, not passed over.
var imageExtensions = map[string]bool{
	".jpg": true, ".jpeg": true, ".jfif": true, ".png": true, ".gif": true, ".webp": true, ".bmp": true, ".tif": true, ".tiff": true,
	".heic": true, ".heif": true, ".avif": true,
}

var (
	errNoImages      = errors.New("the folder holds no JPEG, PNG, GIF, WebP, BMP or TIFF images")
	errNameTheFolder = errors.New("name the folder that holds the images")
)

// listedFiles has a row for each of some files under a folder, in the order of their paths, or for one file.
type listedFiles struct {
	about About
	dir   string // or that one file
	next  int
}

// images also prepares each as a model's input.
type images struct {
	*listedFiles
	preset vision.Preset
	shape  []int
}

func openImages(dir string, in Input, opts Options) (Source, error) {
	files, err := findImages(dir, opts)
	if err != nil {
		return nil, err
	}
	s := &images{listedFiles: files, preset: sized(opts.Preset, in)}
	s.shape = []int{3, s.preset.Crop, s.preset.Crop}
	if err := in.check(s.shape); err != nil {
		return nil, err
	}
	if t := in.Row.DType; t != 0 && t.Kind() != tensor.Float {
		return nil, errors.Errorf("the model's input %q takes %s, and images become floats", in.Name, t)
	}
	s.about.Fields, s.about.RowBytes = []Field{{in, tensor.Float32}}, 12*s.preset.Crop*s.preset.Crop
	return s, nil
}

// sized fills in the sizes that the user left out: the model's own, with ImageNet's margin.
func sized(p vision.Preset, in Input) vision.Preset {
	usual := vision.ImageNet()
	switch {
	case p.Crop != 0:
	case len(in.Row.Shape) == 3 && in.Row.Shape[2] > 0:
		p.Crop = in.Row.Shape[2]
	default:
		p.Crop = usual.Crop
	}
	if p.Resize == 0 {
		p.Resize = p.Crop * usual.Resize / usual.Crop
	}
	return p
}

func isImage(name string) bool { return imageExtensions[strings.ToLower(filepath.Ext(name))] }

// HoldsImages reports whether a path is an image, or a folder that has one.
func HoldsImages(path string) bool {
	_, err := findImages(path, Options{Note: func(string, ...any) {}})
	return err == nil || isImage(path)
}

func findImages(dir string, opts Options) (*listedFiles, error) {
	return findFiles(dir, isImage, "images", errNoImages, opts)
}

func findFiles(dir string, wanted func(name string) bool, what string, none error, opts Options) (*listedFiles, error) {
	folder := &Folder{dir: dir, wanted: wanted, FileOf: func(row int) int { return row }}
	switch err := folder.list(); {
	case err != nil:
		return nil, err
	case len(folder.files) == 0:
		return nil, none
	case len(folder.others) > 0:
		opts.Note("%s: not %s, so left out: %s", dir, what, list(folder.others))
	}
	return &listedFiles{about: About{IDName: "file", Rows: len(folder.files), Files: folder.files, Folder: folder}, dir: dir}, nil
}

func (s *listedFiles) About() *About { return &s.about }

func (s *listedFiles) Skip(n int) (int, error) {
	n = min(n, len(s.about.Files)-s.next)
	s.next += n
	return n, nil
}

func (s *listedFiles) Read(c *Chunk, n int) error {
	c.Rows = c.Rows[:0]
	for ; n > 0 && s.next < len(s.about.Files); n, s.next = n-1, s.next+1 {
		c.Rows = append(c.Rows, Row{ID: ID{Text: s.about.Files[s.next]}})
	}
	return nil
}

func (s *listedFiles) Decode(c *Chunk) {
	c.prepareTexts(1)
	for i, row := range c.Rows {
		c.Texts[0][i] = s.Locate(row)
	}
}

func (s *images) Decode(c *Chunk) {
	c.prepare(1)
	for i := range c.Rows {
		start := len(c.arena)
		c.Rows[i].Err = s.load(c, s.Locate(c.Rows[i]))
		c.Values[0][i] = s.about.Fields[0].value(s.shape, c.arena[start:])
	}
}

func (s *images) load(c *Chunk, path string) error {
	f, err := os.Open(path)
	if err != nil {
		return errors.WithStack(err)
	}
	defer f.Close()
	img, err := vision.Decode(f)
	if err != nil {
		return err
	}
	m, err := ndarray.NewManager()
	if err != nil {
		return err
	}
	defer m.Close()
	return ndarray.ViewBytes(s.preset.Apply(m, img), func(data []byte) error {
		c.arena = append(c.arena, data...)
		return nil
	})
}

func (s *listedFiles) Locate(r Row) string {
	if s.about.Folder == nil {
		return NameOf(s.dir)
	}
	return filepath.Join(s.dir, r.ID.Text)
}

func (s *listedFiles) Close() {}
