package main

import (
	"cmp"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ndtorch/ndtorch/internal/job"
	"github.com/ndtorch/ndtorch/internal/job/sink"
	"github.com/ndtorch/ndtorch/internal/job/source"
	"github.com/ndtorch/ndtorch/internal/job/task"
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
	outputFormat     string
	mean, std        []float32
	bicubic          bool
}

func runCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run MODEL --input [NAME=]FILE ... --output FILE",
		Short: "Run a model over every row of some files",
		Long: `Run streams rows through a model on all cores, and writes the results in input order.

A checkpoint, as a folder or hf://OWNER/NAME, embeds, reranks, classifies, tags or
generates, as its files say. It reads the column or key "text" of a Parquet, CSV or
JSON Lines file, the lines of a .txt file, or a folder of images.

Any other model takes numbers, from those or from npy, npz or safetensors. Arrays, keys
and columns supply its inputs by name; other files go by position, or by NAME=.

The output is .parquet, .jsonl, .csv, .npz or .npy, and appears only when complete.
A column named "id", or an image's file name, is carried into all but .npy.
"-" is standard input or output, as JSON Lines. An input may end in .gz or .zst.`,
		Example: `  ndtorch run hf://sentence-transformers/all-MiniLM-L6-v2 -i docs.parquet -o vectors.parquet --resume
  ndtorch run ./sentiment --input reviews.csv --text-column body --output labels.csv
  cat lines.txt | ndtorch run ./ner --input - --input-format txt --output -
  ndtorch run mlp.pt2 --input rows.csv --output scores.csv
  ndtorch run two.pt2 --input user=u.npy --input item=i.npy --output scores.npy
  ndtorch run resnet50.pt2 --input photos/ --output logits.jsonl --skip-bad-rows
  ndtorch run mlp.pt2 --input rows.npy --output part0.npy --shard 0/4`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			f.Source.Whole = f.BatchSize == 0 && cmd.Flags().Changed("batch-size")
			f.Source.Stdin, f.Stdout = cmd.InOrStdin(), cmd.OutOrStdout()
			if err := f.parse(); err != nil {
				return err
			} else if err := f.parseStreams(); err != nil {
				return err
			} else if f.Model, err = resolveModel(cmd.Context(), args[0]); err != nil {
				return err
			} else if err := f.chooseTask(cmd.Flags()); err != nil {
				return err
			}
			return f.run(cmd)
		},
	}
	flags, usual := cmd.Flags(), vision.ImageNet()
	flags.SortFlags = false
	flags.StringArrayVarP(&f.inputs, "input", "i", nil, "read `[NAME=]FILE`; repeat it for a model with several inputs")
	flags.StringVarP(&f.Output, "output", "o", "", "write `FILE`")
	flags.BoolVar(&f.Resume, "resume", false, "keep the progress beside the output, and go on from any that is there")
	flags.StringVar((*string)(&f.Task), "task", "", "do `TASK`: "+task.Names+" (default by the checkpoint)")
	flags.StringVar(&f.TextColumn, "text-column", "", "read the texts in the column or key `NAME` (default \"text\")")
	flags.StringVar(&f.Prefix, "prefix", "", "put `TEXT` before each text to embed")
	flags.StringVar(&f.Query, "query", "", "rerank every text for the query `TEXT`")
	flags.StringVar(&f.QueryColumn, "query-column", "", "or for that in the column or key `NAME` (default \"query\")")
	flags.StringVar(&f.Source.StdinFormat, "input-format", "", "read standard input as a file that ends in `EXT`, such as csv or txt.gz (default jsonl)")
	flags.StringVar(&f.outputFormat, "output-format", "", "write standard output as a file that ends in `EXT` (default jsonl)")
	flags.IntVar(&f.BatchSize, "batch-size", 0, "pass `N` rows in each call, or with 0 the inputs whole (default by the size of a row)")
	flags.StringVar(&f.precision, "precision", "", "compute in `bf16|int8` (default as exported)")
	flags.StringVar(&f.shard, "shard", "", "take only share `I/N` of the rows, counting from 0")
	flags.BoolVar(&f.Source.SkipBadRows, "skip-bad-rows", false, "list bad rows on standard error and go on without them")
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
	case f.Task != "" && !f.Task.Known():
		return usagef("--task is %s, not %q", task.Names, f.Task)
	case f.Query != "" && f.QueryColumn != "":
		return usagef("give --query or --query-column, not both")
	case f.BatchSize < 0 || preset.Crop < 0 || preset.Resize < 0:
		return usagef("--batch-size, --crop and --resize cannot be negative")
	case f.shard != "" && f.Shard >= f.Shards:
		return usagef("--shard %s: write I/N, with I from 0 to N-1", f.shard)
	case (f.Shards > 1 || f.Resume) && f.Source.Whole:
		return usagef("--shard and --resume need rows, and --batch-size 0 passes the inputs whole")
	case !tensor.Precision(f.precision).Known():
		return usagef("--precision is bf16 or int8, not %q", f.precision)
	case !slices.Contains([]string{"", "yes", "no"}, f.Source.Header):
		return usagef("--header is yes or no, not %q", f.Source.Header)
	case !slices.Contains([]string{"", "point", "comma"}, f.Source.Decimal):
		return usagef("--decimal is point or comma, not %q", f.Source.Decimal)
	case len(f.mean) != 3 || len(f.std) != 3 || slices.Contains(f.std, 0):
		return usagef("--mean and --std take three numbers each, and --std no zero")
	}
	f.Precision = model.Precision(f.precision)
	preset.Mean, preset.Std = [3]float32(f.mean), [3]float32(f.std)
	if f.bicubic {
		preset.Filter = vision.Bicubic
	}
	return nil
}

// parseStreams checks what has to do with "-", and finds the output's format.
func (f *runFlags) parseStreams() error {
	stdins, stdout := 0, f.Output == source.Standard
	for _, in := range f.Inputs {
		if in.Value == source.Standard {
			stdins++
		}
	}
	if f.Format = sink.FormatOf(f.Output); stdout {
		f.Format = sink.FormatOf("." + cmp.Or(f.outputFormat, "jsonl"))
	}
	switch err := source.CheckFormat(f.Source.StdinFormat); {
	case err != nil:
		return usagef("--input-format: %v", err)
	case f.Format == "" && stdout:
		return usagef("--output-format is jsonl, csv, parquet, npz or npy, not %q", f.outputFormat)
	case f.Format == "":
		return usagef("--output: the name %q must end in .parquet, .jsonl, .csv, .npz or .npy", f.Output)
	case stdins == 0 && f.Source.StdinFormat != "", !stdout && f.outputFormat != "":
		return usagef(`--input-format and --output-format are for "-"; a file's name gives its format`)
	case stdins > 1:
		return usagef(`only one --input can be "-"`)
	case stdins > 0 && f.Shards > 1:
		return usagef("--shard must count the rows first, so it needs a file, not standard input")
	case (stdins > 0 || stdout) && f.Resume:
		return usagef(`--resume needs files, not "-"`)
	}
	return nil
}

// taskFlags lists the tasks of each flag that is not for all.
var taskFlags = map[string][]task.Name{
	"columns decimal dtype crop resize bicubic mean std": {task.Predict},
	"text-column":        {task.Embed, task.Rerank, task.Classify, task.Tag, task.Generate},
	"prefix":             {task.Embed},
	"query query-column": {task.Rerank},
}

// chooseTask also refuses the flags that the task would ignore, and records the others.
func (f *runFlags) chooseTask(flags *pflag.FlagSet) (err error) {
	if f.Task == "" {
		if f.Task, err = job.ChooseTask(f.Config); err != nil {
			return err
		}
	}
	if f.Source.Whole && f.Task != task.Predict {
		return usagef("--batch-size 0 is for the task predict, and this job's is %s", f.Task)
	}
	f.Flags = map[string]string{}
	flags.Visit(func(flag *pflag.Flag) {
		for names, tasks := range taskFlags {
			if !slices.Contains(strings.Fields(names), flag.Name) || slices.Contains(tasks, f.Task) {
				continue
			} else if err = usagef("--%s does not apply to the task %s", flag.Name, f.Task); f.Task == task.Predict {
				err = usagef("--%s is for text, and this model takes numbers; name a checkpoint's folder or hf://OWNER/NAME", flag.Name)
			}
		}
		if flag.Value.String() != flag.DefValue && !slices.Contains([]string{"input", "output", "resume"}, flag.Name) {
			f.Flags[flag.Name] = flag.Value.String()
		}
	})
	return err
}

func (f *runFlags) run(cmd *cobra.Command) error {
	if f.Output == source.Standard { // so that a closed pipe is an error, after which the job tidies up
		signal.Ignore(syscall.SIGPIPE)
	}
	status := newRunStatus(cmd.ErrOrStderr(), f.Output == source.Standard)
	f.Progress, f.Source.Note = status.progress, status.note
	summary, err := job.Run(cmd.Context(), f.Config)
	status.clear()
	switch {
	case errors.Is(err, syscall.EPIPE):
	case err != nil:
		return printableError{err}
	case f.Task != task.Predict:
		status.note("wrote %d rows at %.1f rows a second; %d cut, %d skipped", summary.Written, summary.Rate, summary.Cut, summary.Skipped)
	case summary.Skipped > 0:
		status.note("wrote %d rows and skipped %d", summary.Written, summary.Skipped)
	}
	return nil
}
