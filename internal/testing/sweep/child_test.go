package sweep_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/atomic"

	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/ndarray"
)

// The limits of one call. Time is CPU time, so that a busy machine gives no false alarm.
const (
	timeLimit     = 5 * time.Second
	idleLimit     = 2 * time.Minute
	residentLimit = 1 << 30
	nativeLimit   = 8 << 20
)

// progress is what a child records before each call, for its parent to read if it dies.
type progress struct {
	Unit            int // in units(), where the child is or starts
	Call            string
	Calls, Accepted int
	Reached         int // overloads that accepted a call
	LastReached     string
	Done            bool
}

type child struct {
	t     *testing.T
	file  *os.File
	state progress
	calls atomic.Int64
}

func (c *child) record() {
	text, err := json.Marshal(c.state)
	require.NoError(c.t, err)
	_, err = c.file.WriteAt(append(text, '\n'), 0)
	require.NoError(c.t, err)
}

// watch ends the process when a call passes a limit.
func (c *child) watch() {
	var call int64
	var cpuAtStart time.Duration
	started := time.Now()
	for range time.Tick(50 * time.Millisecond) {
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for wrong arguments.
		cpu := time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
		if now := c.calls.Load(); now != call {
			call, cpuAtStart, started = now, cpu, time.Now()
		}
		if usage.Maxrss<<10 > residentLimit {
			stop("memory exhausted")
		}
		if cpu-cpuAtStart > timeLimit || time.Since(started) > idleLimit {
			stop("hang")
		}
	}
}

func stop(reason string) {
	fmt.Fprintln(os.Stderr, reason)
	os.Exit(3)
}

func runChild(t *testing.T, path string, all []unit) {
	c := &child{t: t, state: readProgress(t, path)}
	var err error
	c.file, err = os.OpenFile(path, os.O_WRONLY, 0)
	require.NoError(t, err)
	defer c.file.Close()
	go c.watch()
	for ; c.state.Unit < len(all); c.state.Unit++ {
		c.sweep(all[c.state.Unit])
	}
	c.state.Done = true
	c.record()
}

// sweep guesses at arguments until the operator accepts some, and then makes mistakes in those.
func (c *child) sweep(u unit) {
	name := fnv.New64()
	name.Write([]byte(u.op.String()))
	v := &inventor{Rand: rand.New(rand.NewPCG(u.seed, name.Sum64()))}
	parameters := u.op.Parameters
	accepted := examples(u.op)
	for range *calls {
		args := make([]any, len(parameters))
		mistakes := v.IntN(2)
		if v.newTheme(); len(accepted) > 0 && v.IntN(5) > 0 {
			// The earliest ones are the nearest to right.
			copy(args, accepted[v.IntN(1+v.IntN(len(accepted)))])
			mistakes = pick(v.Rand, 1, 1, 2)
		} else {
			for i, p := range parameters {
				args[i] = v.plausible(p)
			}
		}
		for range min(mistakes, len(args)) {
			v.mistake(args, parameters)
		}
		if c.call(u.op, args) {
			c.state.Accepted++
			// An overload's rounds follow one another.
			if c.state.LastReached != u.op.String() {
				c.state.Reached, c.state.LastReached = c.state.Reached+1, u.op.String()
			}
			accepted = append(accepted, args)
		}
	}
}

func (v *inventor) mistake(args []any, parameters []native.Parameter) {
	i := v.IntN(len(args))
	old, wasArray := args[i].(array)
	args[i] = v.wrong(args[i], parameters[i].Type, parameters[i])
	if !wasArray || v.IntN(3) > 0 {
		return
	}
	// The same mistake in all arrays that were alike gets past the checks that they agree.
	for j := range args {
		if other, ok := args[j].(array); ok && other.dtype == old.dtype && slices.Equal(other.shape, old.shape) {
			args[j] = args[i]
		}
	}
}

// call reports whether the operator accepted the arguments.
func (c *child) call(op *native.Operator, args []any) bool {
	m, err := ndarray.NewManager(ndarray.WithSeed(1))
	require.NoError(c.t, err)
	defer m.Close()

	before := map[*ndarray.NDArray][]byte{}
	var build func(any) any
	build = func(arg any) any {
		switch arg := arg.(type) {
		case array:
			a := arg.make(m)
			before[a] = contents(a)
			return a
		case []any:
			items := make([]any, len(arg))
			for i := range items {
				items[i] = build(arg[i])
			}
			return items
		}
		return arg
	}
	var keywords []any
	var described []string
	for i, arg := range args {
		if name := op.Parameters[i].Name; arg != (omitted{}) {
			keywords = append(keywords, ndarray.Kw(name, build(arg)))
			described = append(described, fmt.Sprint(name, ": ", arg))
		}
	}

	c.state.Calls++
	c.state.Call = op.String() + "(" + strings.Join(described, ", ") + ")"
	c.record()
	c.calls.Inc()
	name := op.String()
	if op.Overload == "" {
		name += ".default"
	}
	results, err := m.Call(name, keywords...)
	read(results)
	for a, want := range before {
		if !bytes.Equal(want, contents(a)) {
			stop("an argument changed")
		}
	}
	return err == nil
}

func contents(a *ndarray.NDArray) (data []byte) {
	// An array that is too large to copy reads as nil.
	_ = ndarray.ViewBytes(a, func(view []byte) error {
		data = bytes.Clone(view)
		return nil
	})
	return data
}

// read touches the results' memory, since a bad view fails only then.
func read(results []any) {
	for _, result := range results[:min(len(results), 8)] {
		switch result := result.(type) {
		case *ndarray.NDArray:
			if (*core.Array)(result).Len() < 0 {
				stop("a result has a negative size")
			}
			contents(result)
		case []any:
			read(result)
		}
	}
}
