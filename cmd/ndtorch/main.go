// Command ndtorch installs, checks and bundles the native runtime, and
// fetches, inspects, runs, serves and benchmarks PyTorch models. Run "ndtorch --help"
// for the commands.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

// commands makes the subcommands. Each one's file adds it from init.
var commands []func() *cobra.Command

// usageError is a mistake in the command line itself.
type usageError struct{ error }

// usagef returns an error that ends the program with the status for wrong usage.
func usagef(format string, args ...any) error {
	return usageError{errors.Errorf(format, args...)}
}

func main() {
	// The first signal cancels the command, so that it can tidy up; a second one kills it.
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	context.AfterFunc(ctx, stop)
	os.Exit(execute(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// execute runs one command line and returns its exit status.
func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:   "ndtorch",
		Short: "Run PyTorch models on the CPU, without Python",
		Example: `  ndtorch setup
  ndtorch inspect model.pt2
  ndtorch run model.pt2 --input rows.csv --output scores.csv`,
		SilenceErrors: true,
		SilenceUsage:  true,
		RunE:          func(*cobra.Command, []string) error { return usagef("name a command") },
	}
	root.SetArgs(append([]string{}, args...)) // given nil, cobra reads os.Args
	root.SetOut(stdout)
	root.SetErr(stderr)

	// Whatever cobra refuses before a command starts is wrong usage.
	started := false
	for _, newCommand := range commands {
		cmd := newCommand()
		run := cmd.RunE
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			started = true
			return run(cmd, args)
		}
		root.AddCommand(cmd)
	}

	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return 0
	case !started || errors.As(err, new(usageError)):
		fmt.Fprintf(stderr, "%s: %v\nRun '%[1]s --help' for usage.\n", cmd.CommandPath(), err)
		return exitUsage
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		fmt.Fprintf(stderr, "%s: interrupted\n", cmd.CommandPath())
	default:
		fmt.Fprintf(stderr, "%s: %v\n", cmd.CommandPath(), err)
	}
	return exitFailure
}
