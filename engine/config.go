package engine

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"
	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/setup/home"
	"github.com/ndtorch/ndtorch/threads"
)

// maxThreads is far above any real machine. OpenMP aborts the process when it
// cannot start a thread, so an absurd count must not reach it.
const maxThreads = 4096

// Config is what the engine starts with. A zero field falls back to
// NDTORCH_WORKERS, NDTORCH_INTRA_OP_THREADS, NDTORCH_INTER_OP_THREADS,
// NDTORCH_MEMORY_LIMIT (bytes, or with a unit as in "2GiB") or NDTORCH_HOME,
// and then to its default.
type Config struct {
	Threads threads.Config
	// MemoryLimit is in native bytes. Past it an allocation fails with ErrOutOfMemory. 0 means none.
	MemoryLimit int64
	// MaxQueued is how many calls may wait. Past it a call fails with ErrBusy. 0 means no limit.
	MaxQueued int
	// Home is the folder of an installed runtime. With "", the engine looks for
	// ndtorch-runtime beside the executable, and then in the user's cache.
	Home string
}

// resolve checks c and fills in its zero fields, for a process that may use budget CPUs.
func (c Config) resolve(budget int) (Config, error) {
	t := &c.Threads
	for _, field := range []struct {
		count          *int
		name, variable string
	}{
		{&t.Workers, "Threads.Workers", "NDTORCH_WORKERS"},
		{&t.IntraOp, "Threads.IntraOp", "NDTORCH_INTRA_OP_THREADS"},
		{&t.InterOp, "Threads.InterOp", "NDTORCH_INTER_OP_THREADS"},
	} {
		source, text := field.name, strconv.Itoa(*field.count)
		if value := os.Getenv(field.variable); *field.count == 0 && value != "" {
			source, text = field.variable, value
		}
		count, err := strconv.Atoi(text)
		if err != nil || count < 0 || count > maxThreads {
			return c, errors.Errorf("engine: %s is %q; use a whole number from 1 to %d, or 0 for the default", source, text, maxThreads)
		}
		*field.count = count
	}
	*t = threads.Config{
		Workers: cmp.Or(t.Workers, budget/max(t.IntraOp, 1), 1),
		IntraOp: cmp.Or(t.IntraOp, budget/max(t.Workers, 1), 1),
		InterOp: cmp.Or(t.InterOp, 1),
	}

	if text := os.Getenv("NDTORCH_MEMORY_LIMIT"); c.MemoryLimit == 0 && text != "" {
		limit, err := humanize.ParseBytes(text)
		if c.MemoryLimit = int64(limit); err != nil || c.MemoryLimit < 0 {
			return c, errors.Errorf("engine: NDTORCH_MEMORY_LIMIT is %q; use a number of bytes, or one such as 512MiB", text)
		}
	}
	if c.MemoryLimit < 0 || c.MaxQueued < 0 {
		return c, errors.Errorf("engine: MemoryLimit is %d and MaxQueued is %d; neither may be negative, and 0 means no limit",
			c.MemoryLimit, c.MaxQueued)
	}

	var err error
	if c.Home = cmp.Or(c.Home, os.Getenv(home.Env)); c.Home != "" {
		c.Home, err = filepath.Abs(c.Home)
	}
	return c, errors.Wrap(err, "engine: Home")
}

// nativeDefaults are read by libtorch's libraries as they load. The user's own values win.
var nativeDefaults = map[string]string{
	// After a parallel region, idle OpenMP threads spin against other callers: by default, LLVM's
	// for 200 ms. This is long enough to bridge the gaps between one model's operators.
	"KMP_BLOCKTIME":  "1",
	"GOMP_SPINCOUNT": "30000",
	// oneDNN keeps a kernel for each input shape, 1024 in each of two caches by default.
	"ONEDNN_PRIMITIVE_CACHE_CAPACITY": "128",
	"LRU_CACHE_CAPACITY":              "128",
}

// placements are the variables by which a user ties OpenMP's threads to CPUs.
var placements = []string{"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_HW_SUBSET"}

func setNativeDefaults() error {
	defaults := maps.Clone(nativeDefaults)
	// LLVM's OpenMP ties every thread that calls it to the CPUs that the process had at first.
	// Since Linux 6.2, that keeps them from the CPUs that a container is given later.
	if !slices.ContainsFunc(placements, func(name string) bool { return os.Getenv(name) != "" }) {
		defaults["KMP_AFFINITY"] = "disabled"
	}
	for name, value := range defaults {
		if os.Getenv(name) == "" {
			if err := os.Setenv(name, value); err != nil {
				return errors.WithStack(err)
			}
		}
	}
	if os.Getenv("LRU_CACHE_CAPACITY") == "0" {
		return errors.New("LRU_CACHE_CAPACITY=0 crashes oneDNN; unset it, or use 1 or more")
	}
	return nil
}
