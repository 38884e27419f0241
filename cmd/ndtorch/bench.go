package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/ndtorch/ndtorch/internal/file/atomicfile"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/threads"
)

func init() { commands = append(commands, benchCommand) }

// maxCallers keeps a mistyped count from filling the memory with goroutines.
const maxCallers = 100_000

type benchFlags struct {
	trial
	shapes, threads, precisions []string
	benchstat                   string
	child                       bool
}

func benchCommand() *cobra.Command {
	var f benchFlags
	cmd := &cobra.Command{
		Use:   "bench MODEL",
		Short: "Measure a model, and recommend thread counts",
		Long: `Bench calls a model in a loop, for each precision, thread setting and number of callers.
It prints throughput and latency, and recommends an engine.Config.

Inputs have the shapes that the model was saved with, unless --shape gives others.
Floats are random; integers and bools are all 1, which suits token ids and masks.`,
		Example: `  ndtorch bench mlp.pt2
  ndtorch bench resnet50.pt2 --shape 1x3x224x224 --callers 1,64 --precision exported,bf16
  ndtorch bench bert.pt2 --shape input_ids=1x32 --shape attention_mask=1x32:int64 --profile
  ndtorch bench mlp.pt2 --threads default --count 10 --benchstat new.txt`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if f.child {
				return serveTrial(cmd.Context(), cmd.InOrStdin())
			}
			f.Path = args[0]
			if err := f.run(cmd.Context(), cmd.OutOrStdout()); err != nil {
				return printableError{err}
			}
			return nil
		},
	}
	budget := threads.Budget()
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringArrayVar(&f.shapes, "shape", nil, "give an input the shape `[NAME=]1x3x224x224[:DTYPE]`; repeat it for several")
	flags.IntSliceVar(&f.Callers, "callers", slices.Compact([]int{1, budget, 4 * budget}), "call from `N,...` goroutines at once")
	flags.StringSliceVar(&f.threads, "threads", []string{"default", "throughput", "latency"}, "try these `SETTINGS`: presets, or WORKERSxTHREADS such as 4x2")
	flags.StringSliceVar(&f.precisions, "precision", []string{asExported}, "try these `PRECISIONS` of exported, bf16, int8 and int4")
	flags.DurationVar(&f.Time, "time", time.Second, "the length of each measurement")
	flags.IntVar(&f.Count, "count", 1, "make each measurement `N` times")
	flags.StringVar(&f.benchstat, "benchstat", "", "write the measurements to `FILE` for benchstat, or with - to standard output")
	flags.BoolVar(&f.Profile, "profile", false, "also print the time in each operator of an exported program")
	flags.BoolVar(&f.child, childFlag, false, "run the trial on standard input")
	flags.Lookup(childFlag).Hidden = true
	return cmd
}

// asExported is what the command line calls model.AsExported.
const asExported = "exported"

var benchPrecisions = map[string]model.Precision{asExported: model.AsExported, "bf16": model.BFloat16, "int8": model.Int8, "int4": model.Int4}

// threadSetting is a value of --threads.
type threadSetting struct {
	name   string
	config threads.Config
	code   string // the engine.Config, in Go
}

var workersByThreads = regexp.MustCompile(`^([1-9]\d{0,3})x([1-9]\d{0,3})$`)

func parseThreads(name string) (threadSetting, error) {
	switch name {
	case "default":
		return threadSetting{name, threads.Config{}, "engine.Config{}"}, nil
	case "throughput":
		return threadSetting{name, threads.Throughput(), "engine.Config{Threads: threads.Throughput()}"}, nil
	case "latency":
		return threadSetting{name, threads.Latency(), "engine.Config{Threads: threads.Latency()}"}, nil
	}
	match := workersByThreads.FindStringSubmatch(name)
	if match == nil {
		return threadSetting{}, usagef("--threads takes default, throughput, latency or WORKERSxTHREADS such as 4x2, not %q", name)
	}
	workers, _ := strconv.Atoi(match[1])
	intraOp, _ := strconv.Atoi(match[2])
	code := fmt.Sprintf("engine.Config{Threads: threads.Config{Workers: %d, IntraOp: %d}}", workers, intraOp)
	return threadSetting{name, threads.Config{Workers: workers, IntraOp: intraOp}, code}, nil
}

// check refuses wrong flags before any time is spent, and returns the thread settings.
func (f *benchFlags) check() (settings []threadSetting, err error) {
	switch {
	case len(f.Callers) == 0 || len(f.threads) == 0 || len(f.precisions) == 0:
		return nil, usagef("--callers, --threads and --precision cannot be empty")
	case slices.Min(f.Callers) < 1 || slices.Max(f.Callers) > maxCallers:
		return nil, usagef("--callers takes numbers from 1 to %d", maxCallers)
	case f.Time <= 0 || f.Count < 1:
		return nil, usagef("--time and --count must be positive")
	case f.Profile && f.benchstat == "-":
		return nil, usagef("--profile and --benchstat - both want standard output; give --benchstat a file")
	case sameFile(f.benchstat, f.Path):
		return nil, usagef("--benchstat would overwrite the model")
	}
	for _, name := range f.precisions {
		if _, ok := benchPrecisions[name]; !ok {
			return nil, usagef("--precision takes exported, bf16, int8 and int4, not %q", name)
		}
	}
	for _, name := range f.threads {
		setting, err := parseThreads(name)
		if err != nil {
			return nil, err
		}
		settings = append(settings, setting)
	}
	return settings, nil
}

func sameFile(a, b string) bool {
	first, err := os.Stat(a)
	second, secondErr := os.Stat(b)
	return err == nil && secondErr == nil && os.SameFile(first, second)
}

func (f *benchFlags) run(ctx context.Context, out io.Writer) error {
	settings, err := f.check()
	if err != nil {
		return err
	}
	shapes, err := parseShapes(f.shapes)
	if err != nil {
		return err
	}
	if f.Path, err = resolveModel(ctx, f.Path); err != nil {
		return err
	}
	info, err := readModel(f.Path)
	if err != nil {
		return err
	}
	if f.Inputs, err = bindShapes(info.Inputs, shapes); err != nil {
		return err
	}

	report := &benchReport{out: out, trial: &f.trial, format: info.Format}
	switch f.benchstat {
	case "":
		return f.sweep(ctx, settings, report)
	case "-":
		report.out = io.Discard
		if err := f.sweep(ctx, settings, report); err != nil {
			return err
		}
		return report.writeBenchstat(out)
	}
	file, err := atomicfile.Create(f.benchstat)
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	if err := f.sweep(ctx, settings, report); err != nil {
		return err
	}
	if err := report.writeBenchstat(file); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

func (f *benchFlags) sweep(ctx context.Context, settings []threadSetting, report *benchReport) error {
	for _, precision := range f.precisions {
		for i, setting := range settings {
			t := f.trial
			t.Precision, t.Threads, t.Profile = benchPrecisions[precision], setting.config, f.Profile && i == 0
			result, err := t.runInChild(ctx)
			if err != nil {
				return err
			}
			report.add(outcome{precision, setting, result})
		}
	}
	report.conclude()
	return nil
}
