package main

import (
	"io"
	"os"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/compile/program"
	"github.com/ndtorch/ndtorch/internal/file/arrayfile"
	"github.com/ndtorch/ndtorch/internal/network"
)

func init() { commands = append(commands, inspectCommand) }

func inspectCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "inspect FILE",
		Short: "Describe a model or a file of arrays",
		Long: `Inspect prints a model's kind, inputs, outputs, parameters and operators, and whether
it keeps state between calls. For an npy, npz, safetensors or torch.save file, or the
index of a sharded one, it lists the arrays from the headers alone. The kind
is read from the content. A model may be a checkpoint's folder, or hf://OWNER/NAME;
inspect then says which pipelines it is for, or what it lacks.`,
		Example: `  ndtorch inspect model.pt2
  ndtorch inspect weights.safetensors --json`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			path, err := resolveModel(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			found, err := inspect(path)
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
	arrays, err := arrayfile.IndexPath(path)
	stat, _ := os.Stat(path)
	isFolder := stat != nil && stat.IsDir()
	switch {
	case err == nil:
		defer arrays.Close()
		return describeArrays(arrays), nil
	case isFolder:
	case !errors.Is(err, arrayfile.ErrModel) && !errors.Is(err, arrayfile.ErrUnknown):
		return nil, errors.WithMessagef(err, "read %q", path)
	}
	info, loadErr := readModel(path)
	if info == nil {
		return nil, loadErr
	}
	d := describeModel(info, loadErr)
	if isFolder {
		d.addUses(network.Surveyed(network.Source{Path: path}))
	}
	return d, nil
}

// readModel returns what a model's file says. With an error, it may still have
// that: an exported program can be read on a machine that cannot load it.
func readModel(path string) (_ *program.Info, err error) {
	defer func() { err = errors.WithMessagef(err, "model: load %q", path) }()
	file, err := network.OpenFile(network.Source{Path: path})
	if err != nil {
		return nil, err
	}
	defer file.Close()
	read, err := file.Read()
	if err != nil {
		return nil, err
	}
	// A damaged file is an error, and not a model that this machine cannot load.
	if read.CheckRest != nil {
		if err := read.CheckRest(); err != nil {
			return nil, err
		}
	}
	info := read.Describe()
	if read.Native != nil { // Loading it would run its code.
		return info, nil
	}
	if _, err := engine.Get(); err != nil {
		return info, err
	}
	p, err := read.Load(program.Options{Unoptimized: true})
	if err != nil {
		return info, err
	}
	defer p.Close()
	return p.Info(), nil
}
