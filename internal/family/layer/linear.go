package family

import (
	"github.com/ndtorch/ndtorch/internal/compile/build"
)

// sizes are the settings that most transformers have.
type sizes struct {
	Vocabulary int     `json:"vocab_size"`
	Width      int     `json:"hidden_size"`
	Inner      int     `json:"intermediate_size"`
	Layers     int     `json:"num_hidden_layers"`
	Heads      int     `json:"num_attention_heads"`
	Activation string  `json:"hidden_act"`
	Epsilon    float64 `json:"layer_norm_eps"`
}

const baseSizes = `"hidden_size": 768, "intermediate_size": 3072, "num_hidden_layers": 12, "num_attention_heads": 12,
	"hidden_act": "gelu", "layer_norm_eps": 1e-12`

// headSize returns the features in one head of attention.
func (m *model) headSize(s sizes) int {
	var given struct {
		Size int `json:"head_dim"`
	}
	m.settings(&given)
	if s.Heads < 1 || s.Width%s.Heads != 0 {
		m.refuse(Unimplemented("num_attention_heads", s.Heads))
		return 1
	} else if given.Size != 0 && given.Size != s.Width/s.Heads {
		m.refuse(Unimplemented("head_dim", given.Size))
	}
	return s.Width / s.Heads
}

var activations = map[string]func(value) value{
	"gelu": value.GELU, "gelu_python": value.GELU,
	"gelu_new": value.GELUTanh, "gelu_fast": value.GELUTanh, "gelu_accurate": value.GELUTanh, "gelu_pytorch_tanh": value.GELUTanh,
	"quick_gelu": func(x value) value { return x.Mul(x.Scale(1.702).Sigmoid()) },
	"relu":       value.ReLU, "silu": value.SiLU, "swish": value.SiLU, "tanh": value.Tanh, "sigmoid": value.Sigmoid,
}

func (m *model) activate(name string, x value) value {
	if f := activations[name]; f != nil {
		return f(x)
	}
	m.refuse(Unimplemented("an activation", name))
	return x
}

func width(x value) int {
	n, _ := x.Size(-1).Fixed()
	return int(n)
}

// bias returns name.bias if there is to be one.
func (m *model) bias(name string, size int, biased bool) value {
	if !biased {
		return value{}
	}
	return m.Weight(name+".bias", size)
}

func (m *model) linear(name string, x value, outputs int) value {
	return m.linearIf(name, x, outputs, true)
}

func (m *model) linearIf(name string, x value, outputs int, biased bool) value {
	return build.Linear{Weight: m.Weight(name+".weight", outputs, width(x)), Bias: m.bias(name, outputs, biased)}.Apply(x)
}

func (m *model) norm(name string, x value, epsilon float64) value {
	return m.normIf(name, x, epsilon, true)
}

func (m *model) normIf(name string, x value, epsilon float64, biased bool) value {
	return build.LayerNorm{Weight: m.Weight(name+".weight", width(x)), Bias: m.bias(name, width(x), biased), Epsilon: epsilon}.Apply(x)
}

func (m *model) rmsNorm(name string, x value, epsilon float64) value {
	return build.RMSNorm{Weight: m.Weight(name+".weight", width(x)), Epsilon: epsilon}.Apply(x)
}

func (m *model) embedding(name string, ids value, rows, width int) value {
	return build.Embedding{Weight: m.Weight(name+".weight", rows, width)}.Apply(ids)
}

// postNormLayer is BERT's layer, which other families have under other names.
type postNormLayer struct{ query, key, value, out, attentionNorm, up, down, norm string }

func (l postNormLayer) apply(m *model, s sizes, name string, x value, attention build.TextAttention, texts build.Texts) value {
	q, k, v := m.linear(name+l.query, x, s.Width), m.linear(name+l.key, x, s.Width), m.linear(name+l.value, x, s.Width)
	x = m.norm(name+l.attentionNorm, x.Add(m.linear(name+l.out, attention.Apply(q, k, v, texts), s.Width)), s.Epsilon)
	inner := m.activate(s.Activation, m.linear(name+l.up, x, s.Inner))
	return m.norm(name+l.norm, x.Add(m.linear(name+l.down, inner, s.Width)), s.Epsilon)
}
