package layer

import (
	"cmp"

	"github.com/ndtorch/ndtorch/internal/compile/build"
)

// Projections names the layers of an attention.
type Projections struct {
	Query, Key, Value string
	// Joined, in place of those three, gives all of them side by side.
	Joined string
	Out    string
	// QueryNorm and KeyNorm are for an attention with a HeadNorm.
	QueryNorm, KeyNorm string
	// NoKeyBias says that Key lacks the bias that the others have.
	NoKeyBias bool
}

// Attention has several heads, with its projections. Only Names and Heads are required.
type Attention struct {
	Names   Projections
	In, Out Linear // the kinds of the projections; their outputs follow from the heads

	Heads    int
	KeyHeads int // fewer, if heads share their keys and values
	Features int // in a head, if they do not just divide the width

	HeadNorm Layer // of each head of the queries and keys
	Rope     *Rope
	// Gated says that each head of the queries comes with a gate, whose sigmoid multiplies the head's result. It needs a HeadNorm.
	Gated bool
	gate  Value

	Scale   float64 // of the scores, in place of one over the root of Features
	SoftCap float64 // see [SoftCap]
	// ByDistance has scores to add, as [build.TextAttention] describes.
	ByDistance Value

	Causal bool
	// Window hides the keys that lie so many places from their query, or more.
	Window int
	// AnswerWindow is a window that only generated tokens have. transformers' cache forgets what lies beyond
	// any that a config names, even where the model itself has none.
	AnswerWindow int
}

// Apply lets each token attend to those of its text, or each patch to those of its image. In a step, the layer
// declares that it keeps its keys and values.
func (a Attention) Apply(m Module, x Value) Value {
	q, k, v := a.project(m, x)
	if m.Err() != nil { // The sizes can be trusted only now.
		return x
	}
	if a.Rope != nil {
		q, k = a.Rope.Apply(m, q, a.Features), a.Rope.Apply(m, k, a.Features)
	}
	if m.Texts.IDs.Value == nil {
		return a.out(m, x, a.amongPatches(q, k, v))
	}
	mixed := a.amongTokens(m, q, k, v)
	if m.Form == Step && m.narrows(a.AnswerWindow) {
		a.Window = a.AnswerWindow
		mixed = m.inPrompt(a.Window).Reshape(length, 1).Choose(mixed, a.amongTokens(m, q, k, v))
	}
	return a.out(m, x, mixed)
}

func (a *Attention) amongTokens(m Module, q, k, v Value) Value {
	core := a.core(m)
	if m.Form == Step {
		if !a.Causal {
			m.Fail("each token also sees those after it, so the model cannot generate text")
		}
		core.Pages, core.Layer = m.keep(State{KeyHeads: a.KeyHeads, Features: a.Features, Window: core.Window})
	}
	return core.Apply(q, k, v, m.Texts)
}

// narrows reports whether a window can hide a key.
func (g *Graph) narrows(window int) bool {
	return window != 0 && (g.MaxTokens == 0 || window < g.MaxTokens)
}

func (a *Attention) core(m Module) build.TextAttention {
	core := build.TextAttention{Heads: a.Heads, Scale: a.Scale, SoftCap: a.SoftCap, ByDistance: a.ByDistance, Causal: a.Causal}
	if m.narrows(a.Window) {
		core.Window = a.Window
	}
	return core
}

// measure fills in the sizes that were left out, and reports whether they fit.
func (a *Attention) measure(m Module, x Value) bool {
	const most = 1 << 16
	a.KeyHeads = cmp.Or(a.KeyHeads, a.Heads)
	if a.Features == 0 && a.Heads > 0 && Width(x)%a.Heads == 0 {
		a.Features = Width(x) / a.Heads
	}
	if min(a.Heads, a.KeyHeads, a.Features) < 1 || max(a.Heads, a.KeyHeads, a.Features) > most {
		m.Fail("%d features do not make %d heads, with %d for keys", Width(x), a.Heads, a.KeyHeads)
		return false
	}
	return true
}

// project also measures.
func (a *Attention) project(m Module, x Value) (q, k, v Value) {
	if !a.measure(m, x) {
		return x, x, x
	}
	if queries, keys := a.Heads*a.Features, a.KeyHeads*a.Features; a.Names.Joined != "" {
		parts := a.In.To(queries+2*keys).Apply(m.At(a.Names.Joined), x).Split(queries, keys, keys)
		q, k, v = parts[0], parts[1], parts[2]
	} else {
		q = a.queries(m, x)
		k, v = a.keys(m, x)
	}
	if a.HeadNorm != nil {
		q = a.HeadNorm.Apply(m.At(a.Names.QueryNorm), q.Reshape(-1, a.Heads, a.Features)).Flatten(1)
		k = a.HeadNorm.Apply(m.At(a.Names.KeyNorm), k.Reshape(-1, a.KeyHeads, a.Features)).Flatten(1)
	}
	return q, k, v
}

// queries also keeps their gate, if they have one.
func (a *Attention) queries(m Module, x Value) Value {
	m = m.At(a.Names.Query)
	if !a.Gated {
		return a.In.To(a.Heads*a.Features).Apply(m, x)
	}
	both := a.In.To(2*a.Heads*a.Features).Apply(m, x).Reshape(-1, a.Heads, 2*a.Features).Chunks(2)
	a.gate = both[1]
	return both[0]
}

func (a *Attention) keys(m Module, x Value) (k, v Value) {
	values := a.In.To(a.KeyHeads * a.Features)
	keys := values
	keys.Biased = keys.Biased && !a.Names.NoKeyBias
	return keys.Apply(m.At(a.Names.Key), x), values.Apply(m.At(a.Names.Value), x)
}

func (a *Attention) out(m Module, x, mixed Value) Value {
	if a.Gated {
		mixed = mixed.Reshape(-1, a.Heads, a.Features).Mul(a.gate.Sigmoid()).Flatten(1)
	}
	return a.Out.To(Width(x)).Apply(m.At(a.Names.Out), mixed)
}

// amongPatches takes tensors of the shape [images, patches, features].
func (a *Attention) amongPatches(q, k, v Value) Value {
	heads := func(x Value) Value { return x.View(x.Size(0), x.Size(1), a.Heads, a.Features).Transpose(1, 2) }
	return build.Attention{Scale: a.Scale}.Apply(heads(q), heads(k), heads(v)).Transpose(1, 2).Flatten(2)
}

// The kinds of layer in a config's layer_types.
const (
	fullAttention    = "full_attention"
	slidingAttention = "sliding_attention"
)

// Kinds is a config's layer_types.
type Kinds []string

// Slides reports whether one of so many layers has a window. If the config lists no kinds, the family's rule decides.
func (k Kinds) Slides(m Module, layer, layers int, byRule bool) bool {
	return k.Is(slidingAttention, m, layer, layers, byRule)
}

// Is is [Kinds.Slides] for the one kind that a family has besides full attention.
func (k Kinds) Is(kind string, m Module, layer, layers int, byRule bool) bool {
	if k == nil {
		return byRule
	}
	if len(k) != layers || k[layer] != fullAttention && k[layer] != kind {
		m.Refuse("layer_types", k)
		return false
	}
	return k[layer] == kind
}
