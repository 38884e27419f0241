package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"
	"golang.org/x/sys/cpu"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/setup/home"
	"github.com/ndtorch/ndtorch/internal/setup/install"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/threads"
)

func init() { commands = append(commands, doctorCommand) }

func doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Check that models can run here",
		Long: `Doctor reports the machine, the runtime and the thread budget, and runs a test
operation. It gives each problem with its fix, and exits with status 1 if there is one.`,
		Example: `  ndtorch doctor
  NDTORCH_HOME=dist/ndtorch-runtime ndtorch doctor`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := home.CheckPlatform(); err != nil {
				return err
			}
			r := checkup{cmd.OutOrStdout()}
			r.machine()
			// Each of these needs the one before it.
			for _, step := range []struct {
				name  string
				check func() (string, error)
			}{{"runtime", checkRuntime}, {"engine", checkEngine}, {"test", checkOperation}} {
				detail, err := step.check()
				if err != nil {
					r.line("FAIL", step.name, "see the error below")
					return err
				}
				r.line("ok", step.name, detail)
			}
			_, err := native.OpenImages()
			r.addon("images", home.Images, err)
			r.addon("sound", home.Sound, native.CheckSound())
			return nil
		},
	}
}

// checkup prints doctor's findings.
type checkup struct{ out io.Writer }

func (c checkup) line(verdict, topic, detail string) {
	fmt.Fprintf(c.out, "%-4s  %-8s %s\n", verdict, topic, detail)
}

func (c checkup) machine() {
	c.line("ok", "system", fmt.Sprintf("%s/%s, %s", runtime.GOOS, runtime.GOARCH, runtime.Version()))
	c.line("ok", "cpu", cmp.Or(strings.Join(cpuFeatures(), " "), "no vector extensions"))
	if runtime.GOARCH == "amd64" {
		if !cpu.X86.HasAVX2 {
			c.line("note", "cpu", "without AVX2 models run several times slower; in a virtual machine, pass the host's CPU through")
		}
		if !cpu.X86.HasAVX512BF16 && !cpu.X86.HasAMXBF16 {
			c.line("note", "cpu", "no native bf16, so that precision is not available here")
		}
		if cpu.X86.HasAVX512F && !cpu.X86.HasAVX512VNNI {
			c.line("note", "cpu", "AVX-512 without VNNI, so int8 saves memory here but little time")
		}
	}
	if runtime.GOARCH == "arm64" {
		c.line("note", "cpu", "bf16 is not available on Arm")
		if !cpu.ARM64.HasASIMDDP {
			c.line("note", "cpu", "no dot-product instructions, so int8 and int4 gain no speed here")
		}
	}
	c.line("ok", "threads", fmt.Sprintf("a budget of %d, of %d CPUs", threads.Budget(), runtime.NumCPU()))
	if threads.Budget() > runtime.NumCPU() {
		c.line("note", "threads", "the budget is over the number of CPUs; lower or unset GOMAXPROCS")
	}
	for _, name := range []string{"OMP_NUM_THREADS", "MKL_NUM_THREADS"} {
		if os.Getenv(name) != "" {
			c.line("note", "threads", name+" is set, but the engine sets thread counts itself; use NDTORCH_INTRA_OP_THREADS")
		}
	}
	for _, setting := range slices.Sorted(slices.Values(os.Environ())) {
		// The mirror's address may hold a password, and only setup reads it.
		if strings.HasPrefix(setting, "NDTORCH_") && !strings.HasPrefix(setting, install.MirrorEnv) {
			c.line("note", "setting", setting)
		}
	}
}

// addon finds no fault, since only a program that reads such files needs the libraries.
func (c checkup) addon(name string, a home.Addon, err error) {
	if err != nil {
		c.line("note", name, a.Formats+" cannot be read: "+err.Error())
		return
	}
	c.line("ok", name, "the libraries for "+a.Formats+" load")
}

// cpuFeatures lists the extensions that decide which kernels run.
func cpuFeatures() (names []string) {
	for name, present := range map[string]bool{
		"avx2":        cpu.X86.HasAVX2,
		"avx512":      cpu.X86.HasAVX512F,
		"avx512_vnni": cpu.X86.HasAVX512VNNI,
		"avx512_bf16": cpu.X86.HasAVX512BF16,
		"amx_bf16":    cpu.X86.HasAMXBF16,
		"amx_int8":    cpu.X86.HasAMXInt8,
		"neon":        cpu.ARM64.HasASIMD,
		"dotprod":     cpu.ARM64.HasASIMDDP,
		"sve":         cpu.ARM64.HasSVE,
	} {
		if present {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func checkRuntime() (string, error) {
	dir, err := home.Find("")
	if err != nil {
		return "", errors.Wrap(err, "the runtime is not installed")
	}
	m, err := install.Check(dir)
	return fmt.Sprintf("%s, with libtorch from %s (%s)", dir, cmp.Or(m.Libtorch, "the bundle"), install.FlavorOf(m.Slim).Explained()), err
}

func checkEngine() (string, error) {
	eng, err := engine.Get()
	if err != nil {
		return "", err
	}
	t := eng.Threads()
	return fmt.Sprintf("libtorch %s; workers %d, intra-op threads %d, inter-op threads %d",
		eng.TorchVersion(), t.Workers, t.IntraOp, t.InterOp), nil
}

// checkOperation multiplies matrices large enough to need the BLAS kernels and a thread team.
func checkOperation() (string, error) {
	const n = 512
	m, err := ndarray.NewManager()
	if err != nil {
		return "", err
	}
	defer m.Close()
	ones := ndarray.FromSlice(m, slices.Repeat([]float32{1}, n*n), n, n)
	product, err := ndarray.ToSlice[float32](ones.MatMul(ones))
	if err != nil {
		return "", err
	}
	if !slices.Equal(product, slices.Repeat([]float32{n}, n*n)) {
		return "", errors.Errorf("a matrix product came out wrong; delete the runtime and its libtorch, and run `%s`", home.SetupCommand)
	}
	return fmt.Sprintf("a %d×%[1]d matrix product is right", n), nil
}
