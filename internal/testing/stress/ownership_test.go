package stress_test

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/ndtorch/ndtorch/ndarray"
)

// Every array here has this many int64s, all the same.
const (
	elements   = 6
	arrayBytes = 8 * elements
)

// The model of ownership. A tensor is what RefCount counts the holders of, and a view is a new tensor on old storage.
type (
	storage struct{ value int }
	tensor  struct{ *storage }
	holder  struct {
		real   *ndarray.NDArray
		tensor *tensor
		owner  *owner
		closed bool
	}
	owner struct {
		real      *ndarray.NDManager
		age       int
		parent    *owner
		namespace *owner // the isolated manager whose variables it sees
		variables map[string]*tensor
		closed    bool
	}
	world struct {
		owners  []*owner
		holders []*holder
	}
)

func (o *owner) open() bool  { return o == nil || (!o.closed && o.parent.open()) }
func (h *holder) open() bool { return !h.closed && h.owner.open() }

func (w *world) addOwner(m *ndarray.NDManager, parent *owner, isolated bool) *owner {
	o := &owner{real: m, age: len(w.owners), parent: parent, variables: map[string]*tensor{}}
	if o.namespace = o; !isolated {
		o.namespace = parent.namespace
	}
	w.owners = append(w.owners, o)
	return o
}

// add records a result, which must have failed with ErrClosed unless all that it was made from was open.
func (w *world) add(t *rapid.T, a *ndarray.NDArray, of *tensor, in *owner, usable bool) {
	if !usable {
		require.ErrorIs(t, a.Err(), ndarray.ErrClosed)
		return
	}
	require.NoError(t, a.Err())
	w.holders = append(w.holders, &holder{real: a, tensor: of, owner: in})
}

func (w *world) actions() map[string]func(*rapid.T) {
	anOwner := func(t *rapid.T) *owner { return w.owners[rapid.IntRange(0, len(w.owners)-1).Draw(t, "manager")] }
	aHolder := func(t *rapid.T) *holder { return w.holders[rapid.IntRange(0, len(w.holders)-1).Draw(t, "array")] }
	aName := func(t *rapid.T) string { return rapid.SampledFrom([]string{"a", "b"}).Draw(t, "name") }
	return map[string]func(*rapid.T){
		"root": func(t *rapid.T) {
			m, err := ndarray.NewManager(ndarray.Isolated())
			require.NoError(t, err)
			w.addOwner(m, nil, true)
		},
		"sub": func(t *rapid.T) {
			parent := anOwner(t)
			if rapid.Bool().Draw(t, "isolated") {
				w.addOwner(parent.real.NewSubManager(ndarray.Isolated()), parent, true)
			} else {
				w.addOwner(parent.real.NewSubManager(), parent, false)
			}
		},
		"create": func(t *rapid.T) {
			o, value := anOwner(t), rapid.IntRange(0, 99).Draw(t, "value")
			w.add(t, filled(o.real, value), &tensor{&storage{value}}, o, o.open())
		},
		"view": func(t *rapid.T) {
			h := aHolder(t)
			w.add(t, h.real.Reshape(2, -1), &tensor{h.tensor.storage}, h.owner, h.open())
		},
		"add": func(t *rapid.T) {
			a, b := aHolder(t), aHolder(t)
			newest := a.owner
			if b.owner.age > newest.age {
				newest = b.owner
			}
			w.add(t, a.real.Add(b.real), &tensor{&storage{a.tensor.value + b.tensor.value}}, newest, a.open() && b.open())
		},
		"share": func(t *rapid.T) {
			o, h := anOwner(t), aHolder(t)
			w.add(t, o.real.Share(h.real), h.tensor, o, o.open() && h.open())
		},
		"scope": func(t *rapid.T) {
			o, h := anOwner(t), aHolder(t)
			err := o.real.Scope(func(s *ndarray.NDManager) error {
				w.add(t, o.real.Share(s.Share(h.real).AddScalar(1).AddScalar(1)), &tensor{&storage{h.tensor.value + 2}}, o, h.open())
				return nil
			})
			require.Equal(t, !o.open(), errors.Is(err, ndarray.ErrClosed))
		},
		"set": func(t *rapid.T) {
			o, h, name := anOwner(t), aHolder(t), aName(t)
			err := o.real.SetVariable(name, h.real)
			if require.Equal(t, o.open() && h.open(), err == nil); err == nil {
				o.namespace.variables[name] = h.tensor
			}
		},
		"get": func(t *rapid.T) {
			o, name := anOwner(t), aName(t)
			if value := o.namespace.variables[name]; value != nil || !o.open() {
				w.add(t, o.real.Variable(name), value, o, o.open())
			} else {
				require.ErrorIs(t, o.real.Variable(name).Err(), ndarray.ErrNoVariable)
			}
		},
		"update": func(t *rapid.T) {
			o, name := anOwner(t), aName(t)
			old, err := o.namespace.variables[name], o.real.UpdateVariable(name, increment)
			if require.Equal(t, o.open() && old != nil, err == nil); err == nil {
				o.namespace.variables[name] = &tensor{&storage{old.value + 1}}
			}
		},
		"delete": func(t *rapid.T) {
			o, name := anOwner(t), aName(t)
			err := o.real.DeleteVariable(name)
			if require.Equal(t, o.open() && o.namespace.variables[name] != nil, err == nil); err == nil {
				delete(o.namespace.variables, name)
			}
		},
		"close array": func(t *rapid.T) {
			h := aHolder(t)
			h.closed = true
			require.NoError(t, h.real.Close())
		},
		"close manager": func(t *rapid.T) {
			o := anOwner(t)
			o.closed = true
			require.NoError(t, o.real.Close())
		},
	}
}

func filled(m *ndarray.NDManager, value int) *ndarray.NDArray {
	return ndarray.FromSlice(m, slices.Repeat([]int{value}, elements), 2, elements/2)
}

func increment(old *ndarray.NDArray) *ndarray.NDArray { return old.AddScalar(1) }

// check compares every value and count with the model, and returns the engine's figures that the model expects.
func (w *world) check(t *rapid.T) (arrays, managers, bytes int64) {
	counts, alive := map[*tensor]int{}, map[*storage]bool{}
	for _, o := range w.owners {
		if o.open() {
			managers++
			for _, value := range o.variables {
				counts[value]++
			}
		}
	}
	for _, h := range w.holders {
		if h.open() {
			arrays++
			counts[h.tensor]++
		}
	}
	for _, h := range w.holders {
		data, err := ndarray.ToSlice[int](h.real)
		if !h.open() {
			require.ErrorIs(t, err, ndarray.ErrClosed)
			continue
		}
		require.Equal(t, slices.Repeat([]int{h.tensor.value}, elements), data)
		require.Equal(t, counts[h.tensor], h.real.RefCount())
	}
	for each := range counts {
		alive[each.storage] = true
	}
	return arrays, managers, int64(len(alive)) * arrayBytes
}

func TestOwnershipFollowsItsModel(t *testing.T) {
	before := held(t)
	rapid.Check(t, func(t *rapid.T) {
		var w world
		defer func() {
			for _, o := range w.owners {
				require.NoError(t, o.real.Close())
			}
		}()
		actions := w.actions()
		actions["root"](t)
		actions["create"](t)
		actions[""] = func(t *rapid.T) {
			want := before
			arrays, managers, bytes := w.check(t)
			want.Arrays, want.Managers, want.NativeBytes = want.Arrays+arrays, want.Managers+managers, want.NativeBytes+bytes
			require.Equal(t, want, held(t))
		}
		t.Repeat(actions)
	})
	assert.Equal(t, before, held(t))
}

// When goroutines race, any step may find its array or manager closed. But an
// array that can be read has its own value, and in the end nothing is left.
func TestRacingOwnersNeverSeeAWrongValue(t *testing.T) {
	type known struct {
		array *ndarray.NDArray
		value int
	}
	before := held(t)
	rapid.Check(t, func(t *rapid.T) {
		scripts := rapid.SliceOfN(rapid.SliceOfN(rapid.SliceOfN(rapid.IntRange(0, 99), 3, 3), 20, 100), 2, 6).Draw(t, "scripts")
		root, err := ndarray.NewManager(ndarray.Isolated())
		require.NoError(t, err)
		var mu sync.Mutex // guards only the two lists
		managers, arrays := []*ndarray.NDManager{root.NewSubManager()}, []known{{filled(root, 1), 1}}

		step := func(action, i, j int) {
			mu.Lock()
			m, a, b := managers[i%len(managers)], arrays[i%len(arrays)], arrays[j%len(arrays)]
			mu.Unlock()
			var made known
			switch name := fmt.Sprint(a.value); action % 10 {
			case 0:
				sub := []*ndarray.NDManager{root, m}[j%2].NewSubManager()
				mu.Lock()
				managers = append(managers, sub)
				mu.Unlock()
			case 1:
				made = known{filled(m, j), j}
			case 2:
				made = known{a.array.Add(b.array), a.value + b.value}
			case 3:
				made = known{a.array.Transpose(0, 1).Transpose(0, 1), a.value}
			case 4:
				made = known{m.Share(b.array), b.value}
			case 5:
				_ = m.SetVariable(name, a.array) // A variable is named for its value.
			case 6:
				_ = m.UpdateVariable(name, func(old *ndarray.NDArray) *ndarray.NDArray { return increment(old).AddScalar(-1) })
				made = known{m.Variable(name), a.value}
			case 7:
				_ = m.DeleteVariable(name)
			case 8:
				assert.NoError(t, a.array.Close())
			case 9:
				assert.NoError(t, m.Close())
			}
			if made.array == nil {
				return
			}
			if data, err := ndarray.ToSlice[int](made.array); err != nil {
				assert.True(t, errors.Is(err, ndarray.ErrClosed) || errors.Is(err, ndarray.ErrNoVariable), err)
			} else if assert.Equal(t, slices.Repeat([]int{made.value}, elements), data) {
				mu.Lock()
				arrays = append(arrays, made)
				mu.Unlock()
			}
		}
		var wg sync.WaitGroup
		for _, script := range scripts {
			wg.Go(func() {
				for _, s := range script {
					step(s[0], s[1], s[2])
				}
			})
		}
		wg.Wait()
		require.NoError(t, root.Close())
		require.Equal(t, before, held(t))
	})
}
