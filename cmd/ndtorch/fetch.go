package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/pkg/errors"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/ndtorch/ndtorch/hub"
	"github.com/ndtorch/ndtorch/internal/file"
)

func init() { commands = append(commands, fetchCommand) }

// hubScheme marks a MODEL argument as a name on the hub.
const hubScheme = "hf://"

func fetchCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "fetch OWNER/NAME[@REVISION]",
		Short: "Download a model from the Hugging Face hub, and print its folder",
		Long: `Fetch downloads the files that ndtorch reads into the cache that Python uses, and
prints the model's folder. If it is interrupted, the same command goes on from there.

It honours HF_HOME, HF_HUB_CACHE, HF_ENDPOINT, HF_TOKEN, the saved token and
HF_HUB_OFFLINE. With no network, it prints the folder of a model that is cached.`,
		Example: `  ndtorch fetch sentence-transformers/all-MiniLM-L6-v2
  ndtorch fetch hf://google-bert/bert-base-uncased@main
  HF_HUB_CACHE=/srv/models ndtorch fetch microsoft/resnet-50`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir, err := fetchModel(cmd.Context(), strings.TrimPrefix(args[0], hubScheme), cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), dir)
			return errors.WithStack(err)
		},
	}
}

// resolveModel returns the local path for a MODEL argument, which it fetches if it is hf://OWNER/NAME.
func resolveModel(ctx context.Context, arg string) (path string, err error) {
	if name, ok := strings.CutPrefix(arg, hubScheme); ok {
		return fetchModel(ctx, name, os.Stderr)
	} else if file.IsGGUF(file.Disk{}, arg) { // No flag would suit it, so this comes before any is judged.
		return "", errors.Wrapf(file.ErrGGUF, "%q", arg)
	}
	return arg, nil
}

func fetchModel(ctx context.Context, name string, status io.Writer) (string, error) {
	var bar *progressbar.ProgressBar
	dir, err := hub.Fetch(ctx, name, hub.WithProgress(func(done, total int64) {
		switch {
		case total == 0:
			return
		case bar == nil:
			fmt.Fprintf(status, "Downloading %s\n", name)
			bar = progressbar.NewOptions64(total, progressbar.OptionSetWriter(status), progressbar.OptionShowBytes(true),
				progressbar.OptionThrottle(time.Second), progressbar.OptionSetSpinnerChangeInterval(0))
		case total != bar.GetMax64():
			bar.ChangeMax64(total)
		}
		_ = bar.Set64(done) // a download does not fail for its bar
	}))
	if bar != nil {
		fmt.Fprintln(status)
	}
	if err != nil {
		return "", printableError{err}
	}
	return dir, nil
}
