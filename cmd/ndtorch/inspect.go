package main

import (
	"io"
	"slices"
	"strings"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	"github.com/ndtorch/ndtorch/internal/compile/program"
	"github.com/ndtorch/ndtorch/internal/file/archive"
	"github.com/ndtorch/ndtorch/internal/file/arrayfile"
	"github.com/ndtorch/ndtorch/internal/format/aoti"
	"github.com/ndtorch/ndtorch/internal/format/exported"
	"github.com/ndtorch/ndtorch/model"
)

func init() { commands = append(commands, inspectCommand) }

func inspectCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "inspect FILE",
		Short: "Describe a model or a file of arrays",
		Long: `Inspect prints a model's kind, inputs, outputs, parameters and operators, and whether
it keeps state between calls. For an npy, npz, safetensors or torch.save file it lists
the arrays, from the headers alone. The kind is read from the content.`,
		Example: `  ndtorch inspect model.pt2
  ndtorch inspect weights.safetensors --json`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			found, err := inspect(args[0])
			switch {
			case err != nil:
				return printableError{err}
			case asJSON:
				return writeJSON(cmd.OutOrStdout(), found)
			}
			_, err = io.WriteString(cmd.OutOrStdout(), found.text())
			return errors.WithStack(err)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

// description is what inspect prints. Its fields are those of the JSON.
type description interface{ text() string }

func inspect(path string) (description, error) {
	f, size, err := arrayfile.Open(path)
	if err != nil {
		return nil, errors.WithMessagef(err, "read %q", path)
	}
	defer f.Close()
	arrays, err := arrayfile.Index(f, size)
	switch {
	case err == nil:
		return describeArrays(arrays), nil
	case !errors.Is(err, arrayfile.ErrModel) && !errors.Is(err, arrayfile.ErrUnknown):
		return nil, errors.WithMessagef(err, "read %q", path)
	}
	info, loadErr := readModel(path)
	if info == nil {
		return nil, loadErr
	}
	return describeModel(info, loadErr), nil
}

// readModel returns what a model's file says. With an error, it may still have
// that: an exported program can be read on a machine that cannot load it.
func readModel(path string) (*program.Info, error) {
	// A file that does not open is left to Load, which says best what it is instead.
	var zipped *archive.Archive
	if f, size, err := arrayfile.Open(path); err == nil {
		defer f.Close()
		zipped, _ = archive.Open(f, size)
	}
	if zipped != nil && isCompiled(zipped) { // loading it would run its native code
		p, err := aoti.Read(zipped)
		if err != nil {
			return nil, errors.WithMessagef(err, "read %q", path)
		}
		return p.Info(), nil
	}
	net, err := model.Load(path, model.WithoutOptimization())
	if err == nil {
		defer net.Close()
		return program.InfoOf(net), nil
	}
	if zipped != nil {
		if program, readErr := exported.Read(zipped); readErr == nil {
			return program.Info(), err
		}
	}
	return nil, err
}

func isCompiled(a *archive.Archive) bool {
	prefix := a.Root() + "data/aotinductor/"
	return slices.ContainsFunc(a.Entries, func(e *archive.Entry) bool { return strings.HasPrefix(e.Name, prefix) })
}
