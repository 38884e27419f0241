// Package torchscript loads TorchScript files, and decides how each can safely run.
package torchscript

import (
	"io"
	"log/slog"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/compile/program"
	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/format"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// Format is TorchScript. Only libtorch can read its code, so all the work is done as it is opened.
var Format = format.Format{Name: "TorchScript", Entries: []string{"constants.pkl"}, Read: func(file format.File) (format.Contents, error) {
	return format.Contents{Open: func(options program.Options) (program.Program, error) { return open(file, options) }}, nil
}}

// open reads a module, freezes it where that is safe, and finds out whether it has state.
func open(file format.File, options program.Options) (program.Program, error) {
	if options.Precision != tensor.AsExported {
		return nil, errors.Errorf("a TorchScript file runs only in the precision that it was saved in; for %s, save the model with torch.export.save", options.Precision)
	}
	qnnpack, err := needsQNNPACK(file.Archive)
	if err != nil {
		return nil, err
	}
	module, facts, err := read(file, qnnpack)
	if err != nil {
		return nil, explain(err)
	}
	defer func() { module.Release() }()
	methods := facts.Methods
	if len(methods) == 0 {
		return nil, errors.New("this TorchScript module has no methods; give it a forward, and script or trace it again")
	}

	s, err := surveyOf(module, methods)
	if err != nil {
		return nil, err
	}
	frozen := false
	if written, ok := s.writtenAttributes(); ok && !facts.Hooked {
		if candidate, its := freeze(module, methods, written); its != nil {
			module.Release()
			module, s, frozen = candidate, its, true
			if err := module.DropUnread(); err != nil {
				return nil, err
			}
		}
	}
	if i := slices.Index(methods, "forward"); i >= 0 && s.fixedDevice(s.graphs[i]) != "" {
		return nil, errors.Errorf("the model's code is fixed to the device %q, and ndtorch runs on the CPU; "+
			"move the model to the CPU, and trace or script it again", s.fixedDevice(s.graphs[i]))
	}
	if op := s.trainingOperator(); op != "" {
		slog.Warn("ndtorch: the model was traced in training mode, which cannot be undone; call model.eval() and trace it again",
			"model", file.Name, "operator", op)
	}

	o := &origin{methods: methods, qnnpack: qnnpack, copyInputs: s.writesAnything()}
	o.info = program.Info{
		Methods:    slices.DeleteFunc(slices.Clone(methods), func(name string) bool { return name == "forward" }),
		Parameters: facts.Parameters,
		Operators:  s.operators(),
	}
	writesConstants := s.writesConstants()
	o.info.Stateful = writesConstants || s.writesAttributes()
	if frozen && !options.Unoptimized {
		if err := optimize(module, s, o.info.Stateful); err != nil {
			return nil, err
		}
	}
	if writesConstants {
		if o.bytes, err = readAll(file); err != nil {
			return nil, err
		}
	} else {
		o.module, module = module, native.Script{}
	}

	p, err := o.instantiate()
	if err != nil {
		return nil, err
	}
	if forward, ok := p.methods["forward"]; ok {
		o.info.Inputs, o.info.Outputs = describe(forward.schema, tracedInputs(file.Archive))
	}
	return p, nil
}

func surveyOf(module native.Script, methods []string) (*survey, error) {
	graphs, err := module.Graphs(methods)
	return newSurvey(graphs), err
}

// freeze returns a frozen module and its survey, or a nil survey if the module
// must run as it is: it passes its submodules about, or something that is
// written has become a constant.
func freeze(module native.Script, methods, written []string) (native.Script, *survey) {
	frozen, err := module.Freeze(written)
	if err != nil {
		return native.Script{}, nil
	}
	if s, err := surveyOf(frozen, methods); err == nil && !s.writesConstants() {
		return frozen, s
	}
	frozen.Release()
	return native.Script{}, nil
}

func read(file format.File, qnnpack bool) (native.Script, native.ScriptFacts, error) {
	if f, ok := file.ReaderAt.(*os.File); ok {
		defer runtime.KeepAlive(f)
		return native.LoadScript(int64(f.Fd()), file.Size, qnnpack)
	}
	bytes, err := readAll(file)
	if err != nil {
		return native.Script{}, native.ScriptFacts{}, err
	}
	defer bytes.Close()
	return native.LoadScript(bytes.Handle(), file.Size, qnnpack)
}

func readAll(file format.File) (*core.Array, error) {
	return core.BuildUnowned(tensor.Type{DType: tensor.Uint8, Shape: []int{int(file.Size)}}, func(dst []byte) error {
		_, err := io.ReadFull(io.NewSectionReader(file, 0, file.Size), dst)
		return errors.WithStack(err)
	})
}

// explain adds the fix to libtorch's reasons for refusing a file.
func explain(err error) error {
	text := strings.TrimSpace(err.Error())
	first, _, _ := strings.Cut(text, "\n")
	switch {
	case strings.HasPrefix(first, "Unknown builtin op: aten::"):
		return errors.Errorf("%s This libtorch lacks it; save the model with the runtime's version of PyTorch", first)
	case strings.HasPrefix(first, "Unknown builtin op"), strings.Contains(first, "__torch__.torch.classes."):
		return errors.Errorf("%s Load the library that defines it with engine.LoadOps first", first)
	case first == "required keyword attribute 'value' is undefined":
		return errors.Errorf("libtorch cannot read this TorchScript file (%s), which happens where weights are in oneDNN's layout; "+
			"save the model without torch.jit.optimize_for_inference", first)
	}
	return errors.WithMessage(err, "libtorch cannot read this TorchScript file")
}
