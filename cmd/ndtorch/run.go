package main

import (
	"os/signal"
	"syscall"

	"github.com/dustin/go-humanize/english"
	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job"
	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/source"
	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/task"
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
	sampling         samplingFlags
}

func runCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run MODEL --input [NAME=]FILE ... --output FILE",
		Short: "Run a model over every row of some files",
		Long: `Run streams rows through a model on all cores, and writes the results in input order.

A checkpoint, as a folder or hf://OWNER/NAME, does the task that its files say,
or that of --task. It reads the column or key "text" of a Parquet, CSV,
JSON or JSON Lines file, the lines of a .txt file, a folder of images, or a sound
file or a folder of them. One sound file can also become .srt or .vtt.

Any other model takes numbers, from those or from npy, npz or safetensors. Arrays, keys
and columns supply its inputs by name; other files go by position, or by NAME=.

The output is .parquet, .jsonl, .csv, .npz or .npy, and appears only when complete.
A column named "id", or an image's or a sound's file name, is carried into all but .npy.
"-" is standard input or output, as JSON Lines. An input may end in .gz or .zst.`,
		Example: `  ndtorch run hf://sentence-transformers/all-MiniLM-L6-v2 -i docs.parquet -o vectors.parquet --resume
  ndtorch run ./sentiment --input reviews.csv --text-column body --output labels.csv
  cat lines.txt | ndtorch run ./ner --input - --input-format txt --output -
  ndtorch run hf://google-t5/t5-small -i en.txt -o de.csv --prefix "translate English to German: " --beams 4
  ndtorch run hf://openai/whisper-base --input talk.mp3 --output talk.srt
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
			} else if f.Adapter, err = resolveModel(cmd.Context(), f.Adapter); err != nil {
				return err
			} else if f.Draft, err = resolveModel(cmd.Context(), f.Draft); err != nil {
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
	flags.StringVar((*string)(&f.Task), "task", "", "do `TASK`: "+task.Names()+" (default by the checkpoint)")
	flags.StringVar(&f.TextColumn, "text-column", "", "read the texts in the column or key `NAME` (default \"text\")")
	flags.StringVar(&f.Prefix, "prefix", "", "put `TEXT` before each text to embed or to generate from, such as T5's \"summarize: \"")
	flags.StringVar(&f.Query, "query", "", "rerank every text for the query `TEXT`, or find its answer in each")
	flags.StringVar(&f.QueryColumn, "query-column", "", "or for that in the column or key `NAME` (default \"query\")")
	flags.BoolVar(&f.EmptyAnswers, "empty-answers", false, "let a text have no answer, for a model that was trained on SQuAD 2")
	flags.StringSliceVar(&f.Labels, "labels", nil, "classify each text as one of `A,B,C`, with a model of entailment")
	flags.StringVar(&f.Hypothesis, "hypothesis", "", "put each label in place of the {} in `TEXT` (default \"This example is {}.\")")
	flags.BoolVar(&f.MultiLabel, "multi-label", false, "score each label alone, and not against the others")
	flags.Float64Var(&f.Threshold, "threshold", 0.5, "detect the objects whose score is above `N`")
	flags.StringVar(&f.Source.StdinFormat, "input-format", "", "read standard input as a file that ends in `EXT`, such as csv or txt.gz (default jsonl)")
	flags.StringVar(&f.outputFormat, "output-format", "", "write standard output as a file that ends in `EXT` (default jsonl)")
	flags.IntVar(&f.BatchSize, "batch-size", 0, "pass `N` rows in each call, or with 0 the inputs whole (default by the size of a row)")
	flags.StringVar(&f.precision, "precision", "", "compute in `bf16|int8|int4` (default as exported)")
	flags.StringVar(&f.Adapter, "adapter", "", "merge the LoRA in `DIR` or hf://OWNER/NAME into the weights")
	flags.StringVar(&f.shard, "shard", "", "take only share `I/N` of the rows, counting from 0")
	flags.BoolVar(&f.Source.SkipBadRows, "skip-bad-rows", false, "list bad rows on standard error and go on without them")
	flags.StringSliceVar(&f.Select, "select", nil, "write only the outputs with these `NAMES`")
	flags.StringVar(&f.Source.IDColumn, "id-column", "", "carry through the column, key or array `NAME` (default \"id\")")
	flags.StringSliceVar(&f.Source.Columns, "columns", nil, "use only the columns or keys with these `NAMES`, in this order")
	flags.StringVar(&f.Source.Header, "header", "", "say `yes|no` to whether a table's first row is a header, where that is unclear")
	flags.StringVar(&f.Source.Quotes, "quotes", "", "say `yes|no` to whether quotes enclose a table's cells, where they could be only text")
	flags.StringVar(&f.Source.Decimal, "decimal", "", "take `point|comma` for a table's decimal mark, where that is unclear")
	flags.StringArrayVar(&f.dtypes, "dtype", nil, "convert inputs to `[NAME=]DTYPE`, where the model does not give their type")
	flags.IntVar(&f.Source.Preset.Crop, "crop", 0, "keep the middle `N` by N pixels of an image (default the model's size, or 224)")
	flags.IntVar(&f.Source.Preset.Resize, "resize", 0, "first scale an image's short side to `N` (default 256/224 of the crop)")
	flags.BoolVar(&f.bicubic, "bicubic", false, "resize with the bicubic filter instead of the bilinear")
	flags.Float32SliceVar(&f.mean, "mean", usual.Mean[:], "subtract `R,G,B` from an image's values of 0 to 1")
	flags.Float32SliceVar(&f.std, "std", usual.Std[:], "then divide them by `R,G,B`")
	flags.StringVar(&f.Language, "language", "", "take the speech to be in `LANGUAGE`, such as fr (default the one that is heard)")
	flags.BoolVar(&f.Translate, "translate", false, "translate the speech into English")
	flags.StringVar(&f.Hint, "hint", "", "spell the speech's names and terms as `TEXT` does")
	flags.StringVar(&f.System, "system", "", "generate with the system prompt `TEXT`")
	flags.BoolVar(&f.Raw, "raw", false, "continue each text, with no chat template")
	flags.StringVar(&f.Draft, "draft", "", draftUsage)
	f.sampling.addTo(cmd)
	return cmd
}

func (f *runFlags) run(cmd *cobra.Command) error {
	// A closed output is then an error, after which the job tidies up. Notes that nobody reads are dropped.
	signal.Ignore(syscall.SIGPIPE)
	status := newRunStatus(cmd.ErrOrStderr(), f.Output == source.Standard)
	f.Progress, f.Source.Note = status.progress, status.note
	if f.Task == task.Transcribe && !f.readsFolder() {
		f.Progress, f.Heard, status.unit = func(int, int) {}, status.heard, "seconds"
	}
	summary, err := job.Run(cmd.Context(), f.Config)
	status.clear()
	switch {
	case errors.Is(err, syscall.EPIPE) && f.Output == source.Standard:
		return nil
	case err != nil:
		return printableError{err}
	case f.Task != task.Predict:
		status.note("wrote %d rows at %.1f rows a second; %d cut, %d skipped", summary.Written, summary.Rate, summary.Cut, summary.Skipped)
	case summary.Skipped > 0:
		status.note("wrote %d rows and skipped %d", summary.Written, summary.Skipped)
	}
	if summary.Guarded > 0 {
		status.note("%s got a leading ' so that a spreadsheet does not run a formula; .jsonl, .parquet and .npz keep such text whole",
			english.Plural(summary.Guarded, "cell", ""))
	}
	return nil
}
