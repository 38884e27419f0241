package loader

import (
	"bytes"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/file"
	"github.com/ndtorch/ndtorch/internal/file/archive"
	"github.com/ndtorch/ndtorch/internal/format"
)

const (
	exportAdvice = "save the model in Python with torch.export.save"
	weightsOnly  = " (weights only, which arrayio.Load reads); " + exportAdvice
)

// impostors are the other files that people take for models, by their first bytes, read as Latin-1.
var impostors = []struct{ pattern, what string }{
	{`^$`, "an empty file; copy or download it again"},
	{`^version https://git-lfs`, "a Git LFS pointer, not the model; run `git lfs pull`"},
	{`^.{8}\{\s*"`, "a safetensors file" + weightsOnly},
	{`(?i)^(\xef\xbb\xbf)?\s*<(!doctype|html|head|body|\?xml|!--)`, "an HTML page, not the model; download the file itself, and check that the link needs no login"},
	{`^\s*[{\[]`, "JSON, such as a config or a server's error, not the model"},
	{`^\x93NUMPY`, "a NumPy array, which arrayio.Load reads"},
	{`^\x80.{1,10}\x8a\x0a\x6c\xfc\x9c\x46`, "a state dict or a pickled module, in torch.save's legacy format; " + exportAdvice},
	{`^\x80[\x02-\x05]`, "a Python pickle, which only Python can run; " + exportAdvice},
	{`^\x08[\x01-\x20][\x12\x1a\x22\x28\x32\x3a\x42]`, "an ONNX model; " + exportAdvice},
	{`^\x89HDF`, "an HDF5 file, as Keras saves; " + exportAdvice},
	{`^.{4}(TFL3|ET\d\d|PTMF)`, "a model for a mobile runtime; " + exportAdvice},
	{`^\x7fELF`, "a shared library; load operators with engine.LoadOps, and package a compiled model with aoti_compile_and_package"},
	{`^(\x1f\x8b|\x28\xb5\x2f\xfd|\xfd7zXZ|BZh|.{257}ustar)`, "a compressed file or a tar archive; unpack it first"},
}

// identify opens the file's archive, and returns its format.
func identify(f *format.File) (*format.Format, error) {
	head, err := io.ReadAll(io.NewSectionReader(f, 0, min(f.Size, 512)))
	if err != nil {
		return nil, err
	}
	if file.StartsGGUF(head) {
		return nil, errors.WithStack(file.ErrGGUF)
	} else if !bytes.HasPrefix(head, []byte("PK")) {
		return nil, errors.New("this is " + describeBytes(head))
	}
	if f.Archive, err = archive.Open(f, f.Size); err != nil {
		return nil, err
	}
	for _, known := range formats {
		for _, start := range known.Entries {
			prefix := f.Archive.Root() + start
			if slices.ContainsFunc(f.Archive.Entries, func(e *archive.Entry) bool { return strings.HasPrefix(e.Name, prefix) }) {
				return known, nil
			}
		}
	}
	return nil, errors.New("this is " + describeArchive(f.Archive))
}

func describeBytes(head []byte) string {
	latin1 := make([]rune, len(head))
	for i, b := range head {
		latin1[i] = rune(b)
	}
	for _, impostor := range impostors {
		if regexp.MustCompile("(?s)" + impostor.pattern).MatchString(string(latin1)) {
			return impostor.what
		}
	}
	return "not a PyTorch model, or is damaged; " + exportAdvice
}

func describeArchive(a *archive.Archive) string {
	has := func(suffix string) bool {
		return slices.ContainsFunc(a.Entries, func(e *archive.Entry) bool { return strings.HasSuffix(e.Name, suffix) })
	}
	if pickled := a.Entry(a.Root() + "data.pkl"); pickled != nil {
		// Every nn.Module has this attribute.
		if data, _ := pickled.Bytes(64 << 20); bytes.Contains(data, []byte("_forward_hooks")) {
			return "a pickled whole module, from torch.save(model), which needs its Python classes; " + exportAdvice
		}
		return "a state dict" + weightsOnly
	}
	switch {
	case has(".data/extern_modules"):
		return "a torch.package archive, which only Python can run; " + exportAdvice
	case has(".npy"):
		return "a NumPy npz archive, which arrayio.Load reads"
	}
	return "a zip archive with no model at its top; if it holds a model file, unpack it first"
}
