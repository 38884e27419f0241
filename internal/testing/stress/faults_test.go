package stress_test

import (
	"context"
	"flag"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/testing/reference"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndarray"
)

var (
	damages = flag.Int("damages", 300, "how many bytes of each model file to change, one at a time")
	eachBit = flag.Bool("eachbit", false, "also flip each bit of those bytes by itself")
)

// A subject is a model file, and inputs for it.
type subject struct {
	path   string
	inputs func(*ndarray.NDManager) []any
}

func scripted(name string, dtype ndarray.DType, shape ...int) subject {
	return subject{fixture("script/" + name + ".pt"), func(m *ndarray.NDManager) []any { return []any{m.Ones(dtype, shape...)} }}
}

func recorded(t *testing.T, path string) subject {
	return subject{path, reference.Cases(t, path)[0].Inputs}
}

func subjects(t *testing.T) []subject {
	all := []subject{
		scripted("mlp", ndarray.Float32, 3, 4), scripted("conv_traced", ndarray.Float32, 2, 3, 4, 4),
		scripted("lstm", ndarray.Float32, 3, 4), scripted("lookup", ndarray.Int64, 4),
	}
	for _, name := range []string{"mlp", "channels_last", "control", "in_place", "structure", "weights"} {
		all = append(all, recorded(t, fixture("exported/"+name+".pt2")))
	}
	return all
}

func forEach(t *testing.T, all []subject, test func(*testing.T, subject)) {
	for _, s := range all {
		t.Run(filepath.Base(s.path), func(t *testing.T) { test(t, s) })
	}
}

// call predicts once. It runs `around` just before the prediction, and its result just after.
func (s subject) call(net *model.Model, around func() func()) ([]float64, error) {
	m, err := ndarray.NewManager()
	if err != nil {
		return nil, err
	}
	defer m.Close()
	inputs := s.inputs(m)
	after := around()
	out, _ := net.Predict(context.Background(), m, inputs...)
	after()
	return flatten(out)
}

func plainly() func() { return func() {} }

func (s subject) answer(t *testing.T, net *model.Model) []float64 {
	values, err := s.call(net, plainly)
	require.NoError(t, err)
	return values
}

// alike reports whether two answers differ only by rounding, as from other threads or an optimisation that was left out.
func alike(a, b []float64) bool {
	return slices.EqualFunc(a, b, func(x, y float64) bool { return x == y || math.Abs(x-y) <= 1e-5 || math.IsNaN(x) && math.IsNaN(y) })
}

func same(t *testing.T, want, got []float64, message ...any) {
	t.Helper()
	if !alike(want, got) {
		require.Equal(t, want, got, message...)
	}
}

// eachAllocation runs try with the first allocation failing, then the second, and so on until none is left
// to fail, and requires that no run leaks. Its argument, inject, starts the failure and returns what ends it.
func eachAllocation(t *testing.T, what string, try func(inject func() (end func() (failed bool)))) (failures int64) {
	before := held(t)
	n, failed := int64(0), true
	defer func() { t.Logf("%s: stopped at allocation %d", what, n) }()
	for failed {
		n++
		failed = false
		try(func() func() bool {
			native.FailAllocation(n)
			return func() bool {
				failed = native.FailAllocation(0) == 0
				return failed
			}
		})
		require.Equal(t, before, held(t), "%s leaked", what)
	}
	return n - 1
}

// failMaking fails each allocation of a load or a clone. A model that is made all the same gives the first answer.
func (s subject) failMaking(t *testing.T, what string, first []float64, makeModel func() (*model.Model, error)) {
	// The first loads and calls fill caches that stay.
	for range 2 {
		net, err := makeModel()
		require.NoError(t, err)
		s.answer(t, net)
		require.NoError(t, net.Close())
	}
	eachAllocation(t, what, func(inject func() func() bool) {
		end := inject()
		net, err := makeModel()
		if failed := end(); failed && err != nil {
			require.ErrorIs(t, err, engine.ErrOutOfMemory)
			return
		}
		// If anything failed it was optional, such as the warm-up.
		require.NoError(t, err)
		same(t, first, s.answer(t, net))
		require.NoError(t, net.Close())
	})
}

// failCall predicts once with a failure injected, and reports whether the call got as far as that.
func (s subject) failCall(t *testing.T, net *model.Model, inject func() func() bool) (failed bool) {
	_, err := s.call(net, func() func() {
		end := inject()
		return func() { failed = end() }
	})
	if failed {
		require.ErrorIs(t, err, engine.ErrOutOfMemory)
	} else {
		require.NoError(t, err)
	}
	return failed
}

func failEachAllocation(t *testing.T, s subject) {
	net := open(t, s.path)
	want := s.answer(t, net)
	s.failMaking(t, "load", want, func() (*model.Model, error) { return model.Load(s.path) })
	require.Positive(t, eachAllocation(t, "prediction", func(inject func() func() bool) {
		s.failCall(t, net, inject)
		same(t, want, s.answer(t, net))
	}))
}

func TestAFailedAllocationIsAnErrorAndLeaksNothing(t *testing.T) {
	forEach(t, subjects(t), failEachAllocation)
}

// As in PyTorch, a failed call keeps the writes that it has made. These models allocate nothing between
// their writes, so a failed call must count either as no call or as a whole one.
func TestAFailedAllocationLeavesStateAsFarAsTheCallGot(t *testing.T) {
	var stateful []subject
	for _, name := range []string{
		"counter", "throughappend", "throughconstant", "throughdropout", "throughlist", "throughsharedstorage", "throughview", "throughwith",
	} {
		stateful = append(stateful, scripted(name, ndarray.Float32, 1))
	}
	for _, name := range []string{"counter", "counter_decomposed", "running_mean"} {
		stateful = append(stateful, recorded(t, fixture("exported/"+name+".pt2")))
	}
	forEach(t, stateful, func(t *testing.T, s subject) {
		undisturbed, original := open(t, s.path), open(t, s.path)
		require.True(t, original.Signature().Stateful)
		first, second, third := s.answer(t, undisturbed), s.answer(t, undisturbed), s.answer(t, undisturbed)
		require.False(t, alike(first, second), "the answers must show the state")
		require.False(t, alike(second, third), "the answers must show the state")

		same(t, first, s.answer(t, original))
		s.failMaking(t, "load", first, func() (*model.Model, error) { return model.Load(s.path) })
		s.failMaking(t, "clone", first, original.Clone)
		written := false
		require.Positive(t, eachAllocation(t, "prediction", func(inject func() func() bool) {
			net, err := original.Clone()
			require.NoError(t, err)
			same(t, first, s.answer(t, net))
			failed := s.failCall(t, net, inject)
			// Once a failure comes after the writes, so does each later one.
			next := s.answer(t, net)
			if written = written || !failed || !alike(second, next); written {
				same(t, third, next)
			}
			require.NoError(t, net.Close())
		}))
		same(t, second, s.answer(t, original), "a clone's failure reached the original")
	})
}

func damage(t *testing.T, s subject) {
	want, good := s.answer(t, open(t, s.path)), contents(t, s.path)
	tried, harmless := 0, 0
	try := func(data []byte, what string, at int) {
		tried++
		net, err := model.LoadFS(fstest.MapFS{"damaged": {Data: data}}, "damaged")
		if err == nil {
			harmless++
			same(t, want, s.answer(t, net), "%s at %d", what, at)
			require.NoError(t, net.Close())
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	// Half the changes are in the last 2 KiB, where the zip's directory is, which no checksum covers.
	places := slices.Concat(random.Perm(len(good))[:min(len(good), *damages/2)], random.Perm(min(len(good), 2048))[:min(len(good), 2048, *damages/2)])
	for _, back := range places {
		at := len(good) - 1 - back
		try(good[:at], "cut", at)
		masks := []byte{byte(1 + random.IntN(255))}
		if *eachBit {
			masks = append(masks, 1, 2, 4, 8, 16, 32, 64, 128)
		}
		for _, mask := range masks {
			changed := slices.Clone(good)
			changed[at] ^= mask
			try(changed, "changed", at)
		}
	}
	t.Logf("%d damaged files: %d harmless, and the rest refused", tried, harmless)
}

func TestADamagedFileIsRefusedOrHarmless(t *testing.T) { forEach(t, subjects(t), damage) }
