package layer

import "github.com/ndtorch/ndtorch/internal/compile/build"

// LayerNorm is torch.nn.LayerNorm over each row.
type LayerNorm struct {
	Epsilon float64
	NoBias  bool
}

// Apply takes x of the shape [..., features].
func (n LayerNorm) Apply(m Module, x Value) Value {
	return build.LayerNorm{Weight: m.Weight("weight", Width(x)), Bias: m.bias(Width(x), !n.NoBias), Epsilon: n.Epsilon}.Apply(x)
}

// RMSNorm is torch.nn.RMSNorm over each row.
type RMSNorm struct {
	Epsilon float64
	// Offset is added to the stored gains.
	Offset float64
}

// Apply takes x of the shape [..., features].
func (n RMSNorm) Apply(m Module, x Value) Value {
	gains := m.Weight("weight", Width(x))
	if stored := gains; n.Offset != 0 {
		gains = m.AtLoad(stored.Name, func() Value { return stored.Shift(n.Offset) })
	}
	return build.RMSNorm{Weight: gains, Epsilon: n.Epsilon}.Apply(x)
}

// BatchNorm is torch.nn.BatchNorm2d, in evaluation mode.
type BatchNorm struct{ Epsilon float64 }

// Apply takes x of the shape [batch, channels, ...].
func (n BatchNorm) Apply(m Module, x Value) Value {
	channels, _ := x.Size(1).Fixed()
	vector := func(name string) Value { return m.Weight(name, int(channels)) }
	return build.BatchNorm{Weight: vector("weight"), Bias: vector("bias"), Mean: vector("running_mean"), Variance: vector("running_var"), Epsilon: n.Epsilon}.Apply(x)
}
