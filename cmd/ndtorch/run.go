package main

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/job"
	"github.com/ndtorch/ndtorch/internal/job/sink"
	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/vision"
)

func init() { commands = append(commands, runCommand) }

// runFlags holds the flags that need more than copying into a job.Config.
type runFlags struct {
	job.Config
	inputs, dtypes   []string
	precision, shard string
	mean, std        []float32
	bicubic          bool
}

func runCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run MODEL --input [NAME=]FILE ... --output FILE",
		Short: "Run a model over every row of some files",
		Long: `Run streams rows through a model on all cores, and writes the results in input order.

An input is an npy, npz, safetensors, CSV or JSON Lines file, or a folder of images.
Arrays and JSON keys supply the model's inputs by name; other files go by position,
or by NAME=. The output is .npy, .npz, .csv or .jsonl, and appears only when complete.
A column named "id", or an image's file name, is carried into all but .npy.`,
		Example: `  ndtorch run mlp.pt2 --input rows.csv --output scores.csv
  ndtorch run bert.pt2 --input tokens.npz --output vectors.npz --precision bf16
  ndtorch run two.pt2 --input user=u.npy --input item=i.npy --output scores.npy
  ndtorch run resnet50.pt2 --input photos/ --output logits.jsonl --skip-bad-rows
  ndtorch run mlp.pt2 --input rows.npy --output part0.npy --shard 0/4`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			f.Source.Whole = f.BatchSize == 0 && cmd.Flags().Changed("batch-size")
			if err := f.parse(); err != nil {
				return err
			}
			path, err := resolveModel(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return f.run(cmd, path)
		},
	}
	flags, usual := cmd.Flags(), vision.ImageNet()
	flags.SortFlags = false
	flags.StringArrayVarP(&f.inputs, "input", "i", nil, "read `[NAME=]FILE`; repeat it for a model with several inputs")
	flags.StringVarP(&f.Output, "output", "o", "", "write `FILE`")
	flags.IntVar(&f.BatchSize, "batch-size", 0, "pass `N` rows in each call, or with 0 the inputs whole (default by the size of a row)")
	flags.StringVar(&f.precision, "precision", "", "compute in `bf16|int8` (default as exported)")
	flags.StringVar(&f.shard, "shard", "", "take only share `I/N` of the rows, counting from 0")
	flags.BoolVar(&f.SkipBadRows, "skip-bad-rows", false, "list bad rows on standard error and go on without them")
	flags.StringSliceVar(&f.Select, "select", nil, "write only the outputs with these `NAMES`")
	flags.StringVar(&f.Source.IDColumn, "id-column", "", "carry through the column, key or array `NAME` (default \"id\")")
	flags.StringSliceVar(&f.Source.Columns, "columns", nil, "use only the columns or keys with these `NAMES`, in this order")
	flags.StringVar(&f.Source.Header, "header", "", "say `yes|no` to whether a table's first row is a header, where that is unclear")
	flags.StringVar(&f.Source.Decimal, "decimal", "", "take `point|comma` for a table's decimal mark, where that is unclear")
	flags.StringArrayVar(&f.dtypes, "dtype", nil, "convert inputs to `[NAME=]DTYPE`, where the model does not give their type")
	flags.IntVar(&f.Source.Preset.Crop, "crop", 0, "keep the middle `N` by N pixels of an image (default the model's size, or 224)")
	flags.IntVar(&f.Source.Preset.Resize, "resize", 0, "first scale an image's short side to `N` (default 256/224 of the crop)")
	flags.BoolVar(&f.bicubic, "bicubic", false, "resize with the bicubic filter instead of the bilinear")
	flags.Float32SliceVar(&f.mean, "mean", usual.Mean[:], "subtract `R,G,B` from an image's values of 0 to 1")
	flags.Float32SliceVar(&f.std, "std", usual.Std[:], "then divide them by `R,G,B`")
	return cmd
}

var (
	namedValue = regexp.MustCompile(`^([\pL_][\pL\d_.\[\]]*)=(.+)$`)
	shardValue = regexp.MustCompile(`^(\d{1,6})/(\d{1,6})$`)
)

func splitName(arg string) job.Named {
	if match := namedValue.FindStringSubmatch(arg); match != nil {
		return job.Named{Name: match[1], Value: match[2]}
	}
	return job.Named{Value: arg}
}

func (f *runFlags) parse() error {
	for _, arg := range f.inputs {
		in := splitName(arg)
		if _, err := os.Stat(arg); err == nil { // such as day=1/rows.csv
			in = job.Named{Value: arg}
		}
		f.Inputs = append(f.Inputs, in)
	}
	for _, arg := range f.dtypes {
		f.DTypes = append(f.DTypes, splitName(arg))
		if _, ok := tensor.ParseDType(splitName(arg).Value); !ok {
			return usagef("--dtype %s: name a type such as float32 or int64", arg)
		}
	}
	if match := shardValue.FindStringSubmatch(f.shard); match != nil {
		f.Shard, _ = strconv.Atoi(match[1])
		f.Shards, _ = strconv.Atoi(match[2])
	}
	preset := &f.Source.Preset
	switch {
	case len(f.Inputs) == 0 || f.Output == "":
		return usagef("--input and --output are required")
	case sink.Check(f.Output) != nil:
		return usagef("--output: %v", sink.Check(f.Output))
	case f.BatchSize < 0 || preset.Crop < 0 || preset.Resize < 0:
		return usagef("--batch-size, --crop and --resize cannot be negative")
	case f.shard != "" && f.Shard >= f.Shards:
		return usagef("--shard %s: write I/N, with I from 0 to N-1", f.shard)
	case f.Shards > 1 && f.Source.Whole:
		return usagef("--shard needs rows, and --batch-size 0 passes the inputs whole")
	case !tensor.Precision(f.precision).Known():
		return usagef("--precision is bf16 or int8, not %q", f.precision)
	case !slices.Contains([]string{"", "yes", "no"}, f.Source.Header):
		return usagef("--header is yes or no, not %q", f.Source.Header)
	case !slices.Contains([]string{"", "point", "comma"}, f.Source.Decimal):
		return usagef("--decimal is point or comma, not %q", f.Source.Decimal)
	case len(f.mean) != 3 || len(f.std) != 3 || slices.Contains(f.std, 0):
		return usagef("--mean and --std take three numbers each, and --std no zero")
	}
	preset.Mean, preset.Std = [3]float32(f.mean), [3]float32(f.std)
	if f.bicubic {
		preset.Filter = vision.Bicubic
	}
	return nil
}

func (f *runFlags) run(cmd *cobra.Command, path string) error {
	// One thread for each call is fastest, and makes the results repeat bit for bit.
	var config engine.Config
	if !f.Source.Whole && os.Getenv("NDTORCH_INTRA_OP_THREADS") == "" {
		config.Threads.IntraOp = 1
	}
	e, err := engine.Init(config)
	if errors.Is(err, engine.ErrAlreadyConfigured) {
		e, err = engine.Get()
	}
	if err != nil {
		return err
	}
	m, err := model.Load(path, model.WithPrecision(model.Precision(f.precision)))
	if err != nil {
		return err
	}
	defer m.Close()

	status := newRunStatus(cmd.ErrOrStderr())
	f.Workers, f.Progress, f.Source.Note = e.Threads().Workers, status.progress, status.note
	summary, err := job.Run(cmd.Context(), m, f.Config)
	status.clear()
	if summary.Skipped > 0 && err == nil {
		fmt.Fprintf(cmd.ErrOrStderr(), "wrote %d rows and skipped %d\n", summary.Written, summary.Skipped)
	}
	return err
}
