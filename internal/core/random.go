package core

import (
	"math/rand/v2"
	"runtime"

	"github.com/ndtorch/ndtorch/internal/native"
)

// randomness is a manager's own stream of random numbers.
type randomness struct {
	seed      uint64
	subs      uint64 // how many streams were derived from this one
	generator *Generator
}

// Generator is a native random number generator. It is a few kilobytes, and the
// garbage collector frees it, so that Close cannot pull it from under a call.
type Generator struct {
	object native.Object
	_      *byte // A pointer keeps this out of the tiny allocator, whose objects may never be cleaned up.
}

// Object returns the native generator, which is valid while g is reachable.
func (g *Generator) Object() native.Object { return g.object }

func (r *randomness) seedRoot(seed *uint64) {
	if r.seed = rand.Uint64(); seed != nil {
		r.seed = *seed
	}
}

// seedFrom gives a sub-manager a stream that depends on its parent's seed and on
// how many came before it, but not on what any manager has drawn.
func (r *randomness) seedFrom(parent *randomness, seed *uint64) {
	parent.subs++
	if r.seed = rand.NewPCG(parent.seed, parent.subs).Uint64(); seed != nil {
		r.seed = *seed
	}
}

// Generator returns the manager's generator, as a value for a call.
func (m *Manager) Generator() (*Generator, error) {
	if err := m.Err(); err != nil {
		return nil, err
	}
	m.ledger.Lock()
	defer m.ledger.Unlock()
	if m.random.generator == nil {
		object, err := native.NewGenerator(m.random.seed)
		if err != nil {
			return nil, err
		}
		m.random.generator = &Generator{object: object}
		runtime.AddCleanup(m.random.generator, native.Object.Release, object)
	}
	return m.random.generator, nil
}
