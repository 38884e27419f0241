package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ndtorch/ndtorch/internal/setup/bundle"
	"github.com/ndtorch/ndtorch/internal/setup/home"
	"github.com/ndtorch/ndtorch/internal/setup/install"
)

func init() { commands = append(commands, bundleCommand) }

func bundleCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "bundle DIR",
		Short: "Copy the runtime beside a program, for deployment",
		Long: `Bundle copies the installed runtime, the libraries that it loads and their licences
into DIR/` + home.BundleDir + `. A program placed in DIR then runs wherever DIR is moved,
with no cache, compiler or environment variable. The libraries of a slim runtime are
also stripped, with binutils' strip.`,
		Example: `  go build -o dist/server ./cmd/server
  ndtorch bundle dist`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			from, err := home.Find("")
			if err != nil {
				return err
			}
			result, err := bundle.Create(cmd.Context(), from, args[0])
			if err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Bundled %d libraries (%d MB) into %s\n", result.Libraries, result.Bytes/1e6, result.Dir)
			if result.Slim {
				fmt.Fprintf(cmd.OutOrStdout(), "The bundle is %s.\n", install.Slim.Explained())
			} else {
				fmt.Fprintf(cmd.OutOrStdout(), "The bundle is %s. After `ndtorch setup --slim` it is under half the size.\n", install.Full.Explained())
			}
			for _, a := range home.MissingAddons(result.Dir) {
				fmt.Fprintf(cmd.ErrOrStderr(), "The bundle has no %s libraries. If your program reads %s, %s.\n", a.Name, a.Formats, a.Advice())
			}
			if len(result.Unlicensed) > 0 {
				fmt.Fprintf(cmd.ErrOrStderr(), "No licence text was found for %s. Add it before you distribute the bundle; "+
					"licenses/INDEX.txt says where each came from.\n", strings.Join(result.Unlicensed, ", "))
			}
			return nil
		},
	}
}
