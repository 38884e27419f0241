package main

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/ndtorch/ndtorch/internal/setup/home"
	"github.com/ndtorch/ndtorch/internal/setup/install"
)

func init() { commands = append(commands, setupCommand) }

func setupCommand() *cobra.Command {
	var opts install.Options
	var slim bool
	cmd := &cobra.Command{
		Use:   "setup",
		Short: "Get libtorch and build the native wrapper",
		Long: `Setup installs the runtime that programs built with ndtorch load when they start.

It takes libtorch from the first of: --libtorch or $LIBTORCH; conda-forge, if
micromamba, mamba or conda is on PATH; PyTorch's official CPU archive. It needs a
recent g++ and no root, and does nothing when the runtime is up to date.

With --slim it takes a libtorch without Intel's MKL, for a bundle under half the size.
A runtime stays slim until --slim=false. On Arm every runtime is slim.`,
		Example: `  ndtorch setup
  ndtorch setup --slim
  ndtorch setup --torch-version 2.13.0
  ndtorch setup --libtorch .venv/lib/python3.13/site-packages/torch
  ndtorch setup --home /opt/ndtorch`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			opts.Progress = cmd.ErrOrStderr()
			if cmd.Flags().Changed("slim") {
				opts.Flavor = install.FlavorOf(slim)
			}
			result, err := install.Setup(cmd.Context(), opts)
			if err != nil {
				return err
			}
			state := "Up to date"
			if result.Built {
				state = "Installed"
			}
			fmt.Fprintf(cmd.OutOrStdout(), "%s: libtorch %s, runtime in %s\n", state, result.TorchVersion, result.Home)
			if result.Slim && !slim && runtime.GOARCH == "amd64" {
				fmt.Fprintln(cmd.OutOrStdout(), "It is slim, without MKL; `setup --slim=false` installs the full one.")
			}
			if found, _ := home.Find(""); found != result.Home {
				fmt.Fprintf(cmd.OutOrStdout(), "Programs find it there through %s or engine.Config.Home.\n", home.Env)
			}
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&opts.Libtorch, "libtorch", "", "build against the libtorch in `DIR`: an unpacked archive, a conda prefix or Python's torch folder")
	flags.StringVar(&opts.TorchVersion, "torch-version", "", "install libtorch version `V` (default "+install.PinnedVersion()+")")
	flags.BoolVar(&slim, "slim", false, "take a libtorch without MKL, for a small bundle")
	flags.StringVar(&opts.Home, "home", "", "install into `DIR` (default $"+home.Env+", else the user's cache folder)")
	return cmd
}
