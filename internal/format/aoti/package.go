// Package aoti reads AOTInductor packages: what they need of the CPU, how they are called, and
// the files that libtorch loads. Reading needs no engine, and runs none of a package's code.
package aoti

import (
	"encoding/json"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/compile/signature"
	"github.com/ndtorch/ndtorch/internal/file/archive"
	"github.com/ndtorch/ndtorch/internal/format"
	"github.com/ndtorch/ndtorch/internal/format/pytree"
)

const (
	maxSourceBytes   = 256 << 20
	maxMetadataBytes = 1 << 20
)

// Package is one compiled model in an archive.
type Package struct {
	*Wrapper
	signature *signature.Signature
	files     []*archive.Entry // those that loading needs
	library   string           // base names
	blob      string
	metadata  metadata
}

type metadata struct {
	Device   string `json:"AOTI_DEVICE_KEY"`
	Platform string `json:"AOTI_PLATFORM"`
	Machine  string `json:"AOTI_MACHINE"`
	ISA      string `json:"AOTI_CPU_ISA"`
}

// Format is the AOTInductor package.
var Format = format.Format{Name: "AOTInductor package", Entries: []string{"data/aotinductor/"}, Read: func(file format.File) (format.Contents, error) {
	p, err := read(file.Archive)
	if err != nil {
		return format.Contents{}, err
	}
	return format.Contents{Open: p.open, Native: p.info()}, nil
}}

// read reads the description of the package in an archive, which must stay open until Extract.
func read(a *archive.Archive) (*Package, error) {
	folder, err := modelFolder(a)
	if err != nil {
		return nil, err
	}
	p := &Package{}
	for _, e := range a.Entries {
		name := path.Base(e.Name)
		switch {
		case strings.HasPrefix(e.Name, a.Root()+"data/constants/custom_obj_"):
			p.files = append(p.files, e)
		case path.Dir(e.Name) != folder:
		case strings.HasSuffix(name, "wrapper.cpp"):
			err = p.readWrapper(e)
		case strings.HasSuffix(name, "wrapper_metadata.json"):
			err = p.readMetadata(e)
		case strings.HasSuffix(name, ".so"):
			p.library, p.files = name, append(p.files, e)
		case strings.HasSuffix(name, ".blob"):
			p.blob, p.files = name, append(p.files, e)
		case strings.HasSuffix(name, ".json"):
			p.files = append(p.files, e)
		}
		if err != nil {
			return nil, err
		}
	}
	switch {
	case p.metadata.Device != "cpu" && p.metadata.Device != "":
		return nil, errors.Errorf("the package was compiled for %q; compile it with the model and its inputs on the CPU", p.metadata.Device)
	case p.library == "":
		return nil, errors.New("the package has no compiled library; make it without aot_inductor.package_cpp_only")
	case p.Wrapper == nil || p.metadata.Device == "":
		return nil, errors.New("the package lacks its wrapper's source or metadata, which say what inputs are safe; use it as aoti_compile_and_package of PyTorch 2.10 to 2.14 wrote it")
	case p.lacksWeights && p.blob == "":
		return nil, errors.New("the package has no weights that libtorch can load; make it with aot_inductor.package_constants_in_so")
	}
	return p, p.readSignature()
}

func (p *Package) readSignature() error {
	params, result, err := pytree.Call{InSpec: p.inSpec, OutSpec: p.outSpec}.Parse()
	if err != nil {
		return err
	}
	if result.Len() != p.outputCount {
		return errors.New("the structure of the outputs does not fit the compiled code")
	}
	inputs := make([]signature.Input, len(p.tensors))
	for i, v := range p.tensors {
		inputs[i] = signature.Input{Name: "input_" + strconv.Itoa(i), Value: v}
	}
	p.signature = signature.New(params, inputs, result, p.ranges, nil)
	return nil
}

func modelFolder(a *archive.Archive) (string, error) {
	prefix := a.Root() + "data/aotinductor/"
	var names []string
	for _, e := range a.Entries {
		if rest, ok := strings.CutPrefix(e.Name, prefix); ok {
			names = append(names, path.Dir(rest))
		}
	}
	slices.Sort(names)
	switch names = slices.Compact(names); {
	case len(names) == 1:
		return path.Join(prefix, names[0]), nil
	case slices.Contains(names, "model"):
		return prefix + "model", nil
	}
	return "", errors.Errorf("the package holds %d models, %.40q; package each alone", len(names), names[:min(len(names), 8)])
}

func (p *Package) readWrapper(e *archive.Entry) error {
	source, err := e.Bytes(maxSourceBytes)
	if err == nil {
		p.Wrapper, err = parseWrapper(string(source))
	}
	return err
}

func (p *Package) readMetadata(e *archive.Entry) error {
	data, err := e.Bytes(maxMetadataBytes)
	if err != nil {
		return err
	}
	return errors.Wrap(json.Unmarshal(data, &p.metadata), "the package's metadata is not as PyTorch writes it")
}

// Extracted is a package's files in a temporary folder.
type Extracted struct {
	Library string
	Weights string // "" where they are in the library
	folder  string
}

// Extract writes the package's files to a new temporary folder, unless this machine cannot run them.
func (p *Package) Extract() (*Extracted, error) {
	folder, err := os.MkdirTemp("", "ndtorch-aoti-")
	if err != nil {
		return nil, errors.Wrap(err, "a package is unpacked to be loaded; set TMPDIR to a writable folder")
	}
	x := &Extracted{Library: filepath.Join(folder, p.library), folder: folder}
	if p.blob != "" {
		x.Weights = filepath.Join(folder, p.blob)
	}
	for _, e := range p.files {
		if err == nil {
			err = extract(e, filepath.Join(folder, path.Base(e.Name)))
		}
	}
	if err == nil {
		err = p.metadata.checkMachine(x.Library)
	}
	if err != nil {
		x.Remove()
		return nil, err
	}
	return x, nil
}

func extract(e *archive.Entry, name string) error {
	r, err := e.Open()
	if err != nil {
		return err
	}
	file, err := os.Create(name)
	if err != nil {
		return errors.WithStack(err)
	}
	_, err = io.Copy(file, r)
	if closeErr := file.Close(); err == nil {
		err = closeErr
	}
	return errors.WithStack(err)
}

// Remove deletes the files. A library that is loaded stays so.
func (x *Extracted) Remove() {
	_ = os.RemoveAll(x.folder) // nothing more can be done about a failure
}
