package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/export"
	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/file/atomicfile"
	"github.com/ndtorch/ndtorch/internal/network"
)

func init() { commands = append(commands, exportCommand) }

func exportCommand() *cobra.Command {
	var options export.Options
	var output string
	cmd := &cobra.Command{
		Use:   "export MODEL --output DIR [--python PATH]",
		Short: "Export a checkpoint of any architecture, with your Python",
		Long: `Export is for a checkpoint that ndtorch has no family for. It has your Python export the
model with its own head, and writes a new folder that the pipelines and "ndtorch run" load
with no Python. It succeeds only if ndtorch then gives Python's results, on inputs of
several sizes. MODEL is a checkpoint's folder, or hf://OWNER/NAME.

Python needs torch and transformers. DIR must be new or empty. It appears whole or not at all.`,
		Example: `  ndtorch export hf://facebook/detr-resnet-50 --output detr
  ndtorch export ./my-albert --output albert --python venv/bin/python`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case output == "":
				return usagef("name a new folder with --output")
			case options.Tower != "" && options.Tower != "text" && options.Tower != "image":
				return usagef("--tower is text or image, not %q", options.Tower)
			case cmd.Flags().Changed("max-tokens") && options.MaxTokens < 8:
				return usagef("--max-tokens is at least 8")
			}
			options.Note = func(step string) { fmt.Fprintln(cmd.ErrOrStderr(), printableLines(step)) }
			report, err := exportModel(cmd.Context(), args[0], output, options)
			if err != nil {
				return printableError{err}
			}
			printExport(cmd.ErrOrStderr(), output, report)
			return nil
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVarP(&output, "output", "o", "", "write the folder `DIR`")
	flags.StringVar(&options.Python, "python", "", "use the interpreter at `PATH` (default python3)")
	flags.StringVar(&options.Tower, "tower", "", "of a model like CLIP, export the tower for `text|image` (default image)")
	flags.IntVar(&options.MaxTokens, "max-tokens", 0, "take texts of up to `N` tokens (default the checkpoint's limit)")
	flags.BoolVar(&options.TrustsCode, "trust-remote-code", false, "run the checkpoint's own code, which can do anything that you can")
	return cmd
}

func exportModel(ctx context.Context, model, output string, options export.Options) (*export.Report, error) {
	// All that can fail at once comes before a download that may be long.
	if err := options.Check(); err != nil {
		return nil, err
	} else if err := checkOutsideCache(output); err != nil {
		return nil, err
	} else if _, err := engine.Get(); err != nil {
		return nil, err
	}
	if name, ok := strings.CutPrefix(model, hubScheme); ok {
		options.Repository, _, _ = strings.Cut(name, "@")
	}
	out, err := atomicfile.CreateFolder(output)
	if err != nil {
		return nil, err
	}
	defer out.Cleanup()
	if model, err = resolveModel(ctx, model); err != nil {
		return nil, err
	} else if info, err := os.Stat(model); err != nil {
		return nil, errors.Errorf("%v; a model on the hub is named hf://OWNER/NAME", err)
	} else if !info.IsDir() {
		return nil, errors.Errorf("%s is a file; name the folder that holds the checkpoint", model)
	}
	top, err := checkpoint.Open(nil, model)
	if err != nil {
		return nil, err
	}
	defer top.Close()
	c, err := openForExport(top)
	if err != nil {
		return nil, errors.WithMessage(err, model)
	}
	files, err := findCompanions(model, c)
	if err != nil {
		return nil, err
	} else if err := files.copyTo(out.Dir); err != nil {
		return nil, err
	}
	report, err := export.Write(ctx, c.Sentence, out.Dir, files.network, options)
	if err != nil {
		return nil, err
	}
	last, _, _ := strings.Cut(path.Join(filepath.ToSlash(files.network), checkpoint.ProgramFile), "/")
	return report, out.Commit(last)
}

// openForExport finds a checkpoint's parts, whatever its family.
func openForExport(top *checkpoint.Folder) (_ *network.Checkpoint, err error) {
	c := new(network.Checkpoint)
	if c.Sentence, err = top.Sentence(); err != nil {
		return nil, err
	}
	c.Folder, c.TokenizerFolder = c.Sentence.Network, c.Sentence.Network
	switch c.Config, err = c.Folder.Config(); {
	case err != nil:
		return nil, err
	case c.Folder.Has(checkpoint.AdapterConfigFile):
		return nil, errors.New("the folder has an adapter; merge it in Python with merge_and_unload, and export what that saves")
	case c.Config == nil:
		return nil, errors.Errorf("the folder has no %s, so it is not a checkpoint that transformers or timm saved", checkpoint.ConfigFile)
	case c.Folder.Has(checkpoint.QuantizedFile), !c.Folder.HasWeights():
		return nil, errors.New("the folder has no weights that Python reads; name the checkpoint as it was published")
	}
	return c, nil
}

func printExport(out io.Writer, folder string, r *export.Report) {
	fmt.Fprintf(out, "Wrote %s. On %d inputs, its outputs differ from Python's by at most %.1g of their largest number.\n", folder, r.Cases, r.Difference)
	if r.Texts != nil && r.Texts.Fixed {
		fmt.Fprintf(out, "Every text is padded to %d tokens; a smaller --max-tokens is faster, and cuts long texts.\n", r.Texts.MaxTokens)
	}
	if len(r.Uses) == 0 {
		fmt.Fprintf(out, "No pipeline runs an exported %s, and none generates text. model.Load gives its outputs.\n", printable(r.Model))
		return
	}
	batches := map[checkpoint.Batching]string{
		checkpoint.Alone: "one input at a time", checkpoint.SameSize: "inputs of one size together", checkpoint.Padded: "texts of any lengths together",
	}
	fmt.Fprintf(out, "It is for %s, which runs %s.\n", r.Uses[0], batches[r.Batching])
}
