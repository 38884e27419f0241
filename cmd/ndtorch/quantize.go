package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/file/atomicfile"
	"github.com/ndtorch/ndtorch/internal/gate"
	"github.com/ndtorch/ndtorch/internal/network"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

func init() { commands = append(commands, quantizeCommand) }

// quantization is what the command was asked for.
type quantization struct {
	source    network.Source
	precision tensor.Precision
	output    string
}

func quantizeCommand() *cobra.Command {
	var q quantization
	cmd := &cobra.Command{
		Use:   "quantize MODEL --precision int8|int4 --output DIR",
		Short: "Write a small copy of a checkpoint, which loads at once",
		Long: `Quantize rounds a checkpoint's weights, and writes them with its other files to a new
folder. Every loader opens that with no option, on any CPU, and gives what MODEL gives
at that precision. MODEL is a checkpoint's folder, or hf://OWNER/NAME.

DIR must be new or empty. It appears whole or not at all.`,
		Example: `  ndtorch quantize hf://HuggingFaceTB/SmolLM2-1.7B-Instruct --precision int4 --output smollm2
  ndtorch quantize ./bert --adapter ./my-lora --precision int8 --output classifier`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case !q.precision.Rounds():
				return usagef("give --precision int8 or --precision int4")
			case q.output == "":
				return usagef("name a new folder with --output")
			}
			q.source.Path = args[0]
			bytes, err := q.run(cmd.Context())
			if err != nil {
				return printableError{err}
			}
			fmt.Fprintf(cmd.ErrOrStderr(), "Wrote %s, with %s of weights in %s\n", q.output, humanize.Bytes(uint64(bytes)), q.precision)
			return nil
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar((*string)(&q.precision), "precision", "", "round the weights to `int8|int4`")
	flags.StringVarP(&q.output, "output", "o", "", "write the folder `DIR`")
	flags.StringVar(&q.source.Adapter, "adapter", "", "merge the LoRA in `DIR` or hf://OWNER/NAME into the weights first")
	return cmd
}

// run returns the size of the weights that it wrote.
func (q *quantization) run(ctx context.Context) (bytes int64, err error) {
	if err := checkOutsideCache(q.output); err != nil {
		return 0, err
	}
	out, err := atomicfile.CreateFolder(q.output) // This comes before a download that may be long.
	if err != nil {
		return 0, err
	}
	defer out.Cleanup()
	c, err := q.open(ctx)
	if err != nil {
		return 0, err
	}
	defer c.Close()
	files, err := findCompanions(q.source.Path, c)
	if err != nil {
		return 0, err
	}
	if err := files.copyTo(out.Dir); err != nil {
		return 0, err
	}
	weights := path.Join(files.network, checkpoint.QuantizedFile)
	if bytes, err = q.writeWeights(ctx, c, filepath.Join(out.Dir, weights)); err != nil {
		return 0, err
	}
	last, _, _ := strings.Cut(weights, "/")
	return bytes, out.Commit(last)
}

func (q *quantization) open(ctx context.Context) (_ *network.Checkpoint, err error) {
	if q.source.Path, err = resolveModel(ctx, q.source.Path); err != nil {
		return nil, err
	}
	if q.source.Adapter, err = resolveModel(ctx, q.source.Adapter); err != nil {
		return nil, err
	}
	if info, err := os.Stat(q.source.Path); err != nil {
		return nil, errors.Errorf("%v; a model on the hub is named hf://OWNER/NAME", err)
	} else if !info.IsDir() {
		return nil, errors.Errorf("%s is a file, and only a checkpoint's folder can be quantized; give an exported program a precision as you load it", q.source.Path)
	}
	c, err := network.Open(q.source, network.Task{Modules: true})
	if err != nil {
		return nil, errors.WithMessage(err, q.source.Path)
	}
	if err := c.CheckQuantizable(); err != nil {
		c.Close()
		return nil, errors.WithMessage(err, q.source.Path)
	}
	return c, nil
}

func (q *quantization) writeWeights(ctx context.Context, c *network.Checkpoint, name string) (int64, error) {
	e, err := engine.Get()
	if err != nil {
		return 0, err
	}
	file, err := os.Create(name)
	if err != nil {
		return 0, errors.WithStack(err)
	}
	err = c.Quantize(ctx, gate.Of(e), q.precision, file)
	size, seekErr := file.Seek(0, io.SeekEnd)
	return size, cmp.Or(err, seekErr, file.Close())
}

// checkOutsideCache refuses a path within a model's folder in the hub's cache, whose files must be those of the hub.
func checkOutsideCache(output string) error {
	dir, err := filepath.Abs(output)
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if resolved, _ := filepath.EvalSymlinks(dir); cachedModel.MatchString(filepath.ToSlash(resolved)) {
			return errors.Errorf("%s is in the hub's cache, which only a download may change; name a folder outside it", output)
		}
	}
	return errors.WithStack(err)
}

func copyFile(from, to string) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
		return errors.WithStack(err)
	}
	source, err := os.Open(from)
	if err != nil {
		return errors.WithStack(err)
	}
	defer source.Close()
	target, err := os.Create(to)
	if err != nil {
		return errors.WithStack(err)
	}
	_, err = io.Copy(target, source)
	return errors.WithStack(cmp.Or(err, target.Close()))
}
