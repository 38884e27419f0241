package stress_test

import (
	"context"
	"flag"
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

// same requires the same numbers, apart from the rounding of an optimisation that was left out.
func same(t *testing.T, want, got []float64, message ...any) {
	require.Len(t, got, len(want), message...)
	for i := range want {
		if want[i] != got[i] {
			require.InDelta(t, want[i], got[i], 1e-5, message...)
		}
	}
}

func failEachAllocation(t *testing.T, s subject) {
	net := open(t, s.path)
	want := s.answer(t, net)
	// The first loads and calls fill caches that stay.
	for range 2 {
		other := open(t, s.path)
		s.answer(t, other)
		require.NoError(t, other.Close())
	}
	before := held(t)

	var loads, calls int64
	for reached := true; reached; {
		loads++
		native.FailAllocation(loads)
		other, err := model.Load(s.path)
		reached = native.FailAllocation(0) == 0
		if err == nil {
			// What failed was optional, such as the warm-up.
			same(t, want, s.answer(t, other), "after allocation %d failed", loads)
			require.NoError(t, other.Close())
		} else {
			require.ErrorIs(t, err, engine.ErrOutOfMemory, "allocation %d", loads)
		}
		require.Equal(t, before, held(t), "allocation %d of the load", loads)
	}
	for reached := true; reached; {
		calls++
		_, err := s.call(net, func() func() {
			native.FailAllocation(calls)
			return func() { reached = native.FailAllocation(0) == 0 }
		})
		if reached {
			require.ErrorIs(t, err, engine.ErrOutOfMemory, "allocation %d", calls)
		}
		same(t, want, s.answer(t, net), "after allocation %d failed", calls)
		require.Equal(t, before, held(t), "allocation %d of the prediction", calls)
	}
	require.Greater(t, calls, int64(1))
	t.Logf("failed %d allocations of the load and %d of the prediction", loads-1, calls-1)
}

func TestAFailedAllocationIsAnErrorAndLeaksNothing(t *testing.T) {
	forEach(t, subjects(t), failEachAllocation)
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
