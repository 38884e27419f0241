package plan

import (
	"encoding/binary"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pkg/errors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/native"
)

func onThreads(count int) Spread {
	return func(step func() bool) {
		var threads sync.WaitGroup
		for range count {
			threads.Go(func() { inTurn(step) })
		}
		threads.Wait()
	}
}

// running returns a graph with the running sum of each of some chains of weights. All the chains read one small weight.
func running(chains, links int, each int64) *graph.Graph {
	g, shared := &graph.Graph{Body: &graph.Block{}}, weight(1)
	for range chains {
		sum := emit(&g.Init, "aten::add.Tensor", emit(&g.Init, "aten::sum", weight(each)), shared)
		for range links - 1 {
			sum = emit(&g.Init, "aten::add.Tensor", emit(&g.Init, "aten::sum", weight(each)), sum)
		}
		g.Body.Outputs = append(g.Body.Outputs, sum)
	}
	return g
}

func TestStagesGiveTheSameOnAnyThreads(t *testing.T) {
	const chains, links, each = 8, 3, stageBytes / 8
	m := newManager(t)
	before := native.MemoryInUse().Live
	p, err := LowerOn(running(chains, links, each), onThreads(4))
	require.NoError(t, err)
	defer p.Close()
	assert.EqualValues(t, 8*chains, native.MemoryInUse().Live-before, "only the sums are kept")
	sums, err := run(t, m, p)
	require.NoError(t, err)
	for _, sum := range sums {
		assert.EqualValues(t, links*each*(each+1)/2+1, binary.NativeEndian.Uint64(sum.(*core.Array).Bytes()))
	}
}

func TestAFailedReadEndsTheLoadAndFreesIt(t *testing.T) {
	newManager(t)
	g, cut := running(8, 3, stageBytes/8), errors.New("the file is cut short")
	g.Init[len(g.Init)/2].Args[0].Value.(*graph.Value).Weight.Storage.Read = func([]byte) error { return cut }
	before := native.MemoryInUse().Live
	_, err := LowerOn(g, onThreads(4))
	require.ErrorIs(t, err, cut)
	assert.Equal(t, before, native.MemoryInUse().Live)
}

func TestThreadsAddNothingToThePeakOfMemory(t *testing.T) {
	const chains, links, part, threads = 256, 8, 1 << 20, 32
	var stages []*stage
	for i := range chains * links {
		stages = append(stages, &stage{number: i, bytes: part})
		if i%links > 0 {
			stages[i].follow(stages[i-1])
		}
	}
	sumChains(stages)
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var held []int64
		add := func(bytes int64) {
			mu.Lock()
			defer mu.Unlock()
			held = append(held, held[len(held)-1]+bytes)
		}
		held = []int64{0}
		start := time.Now()
		require.NoError(t, runStages(stages, onThreads(threads), func(s *stage) error {
			add(s.chainBytes*5/32 + s.bytes) // Float32 becomes five bits, and a weight's first part allocates all of it.
			time.Sleep(time.Millisecond)
			add(-s.bytes)
			return nil
		}))
		assert.LessOrEqual(t, slices.Max(held), held[len(held)-1]+sharedBytes)
		assert.Less(t, time.Since(start), chains*links*time.Millisecond/(threads/2))
	})
}
