package main

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"

	"github.com/spf13/pflag"

	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job"
	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/sink"
	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/source"
	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/task"
	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/vision"
)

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

func (f *runFlags) parse() (err error) {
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
		return usagef("--task is %s, not %q", task.Names(), f.Task)
	case f.Query != "" && f.QueryColumn != "":
		return usagef("give --query or --query-column, not both")
	case f.BatchSize < 0 || preset.Crop < 0 || preset.Resize < 0:
		return usagef("--batch-size, --crop and --resize cannot be negative")
	case !(f.Threshold >= 0 && f.Threshold <= 1):
		return usagef("--threshold is from 0 to 1")
	case f.shard != "" && f.Shard >= f.Shards:
		return usagef("--shard %s: write I/N, with I from 0 to N-1", f.shard)
	case (f.Shards > 1 || f.Resume) && f.Source.Whole:
		return usagef("--shard and --resume need rows, and --batch-size 0 passes the inputs whole")
	case !tensor.Precision(f.precision).Known():
		return usagef("--precision is bf16, int8 or int4, not %q", f.precision)
	case !slices.Contains([]string{"", "yes", "no"}, f.Source.Header):
		return usagef("--header is yes or no, not %q", f.Source.Header)
	case !slices.Contains([]string{"", "yes", "no"}, f.Source.Quotes):
		return usagef("--quotes is yes or no, not %q", f.Source.Quotes)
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
	f.Request, err = f.sampling.request()
	return err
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
		return usagef("--output-format is jsonl, csv, parquet, npz, npy, srt or vtt, not %q", f.outputFormat)
	case f.Format == "":
		return usagef("--output: the name %q must end in .parquet, .jsonl, .csv, .npz or .npy, or for subtitles in .srt or .vtt", f.Output)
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

func (f *runFlags) readsFolder() bool {
	info, err := os.Stat(f.Inputs[0].Value)
	return err == nil && info.IsDir()
}

// chooseTask also refuses the flags that the task would ignore, and records the others.
func (f *runFlags) chooseTask(flags *pflag.FlagSet) (err error) {
	if f.Task == "" {
		var given []string
		flags.Visit(func(flag *pflag.Flag) { given = append(given, flag.Name) })
		if f.Task, err = job.ChooseTask(f.Config, given); err != nil {
			return err
		}
	}
	if f.Source.Whole && f.Task != task.Predict {
		return usagef("--batch-size 0 is for the task predict, and this job's is %s", f.Task)
	}
	if sink.IsSubtitles(f.Format) && (f.Task != task.Transcribe || f.readsFolder() || f.Select != nil || f.Shards > 1) {
		return usagef("subtitles are for the task transcribe on one file, with no --select or --shard; write .jsonl, which has each file's segments")
	}
	f.Flags = map[string]string{}
	flags.Visit(func(flag *pflag.Flag) {
		if ignored := f.Task.Ignores(flag.Name); ignored && f.Task == task.Predict {
			err = usagef("--%s is for text, and this model takes numbers; name a checkpoint's folder or hf://OWNER/NAME", flag.Name)
		} else if ignored {
			err = usagef("--%s does not apply to the task %s", flag.Name, f.Task)
		}
		if flag.Value.String() != flag.DefValue && !slices.Contains([]string{"input", "output", "resume", "adapter", "draft"}, flag.Name) {
			f.Flags[flag.Name] = flag.Value.String()
		}
	})
	if f.Request.Schema != nil { // A resumed job knows it by what it says, and not by its file's name.
		f.Flags["schema"] = fmt.Sprintf("sha256:%x", sha256.Sum256(f.Request.Schema))
	}
	return err
}
