package layer

// PostNorm is the block of the first transformer and of BERT, which normalises each sum.
type PostNorm struct {
	Attention, MLP, Norm     Layer
	AfterAttention, AfterMLP string // the names of its norms
}

// Apply keeps the shape of x.
func (b PostNorm) Apply(m Module, x Value) Value {
	x = b.Norm.Apply(m.At(b.AfterAttention), x.Add(b.Attention.Apply(m, x)))
	return b.Norm.Apply(m.At(b.AfterMLP), x.Add(b.MLP.Apply(m, x)))
}

// PreNorm is the block of GPT-2 and of most models since, which normalises what each part reads.
type PreNorm struct {
	Attention, MLP, Norm       Layer
	BeforeAttention, BeforeMLP string // the names of its norms
}

// Apply keeps the shape of x.
func (b PreNorm) Apply(m Module, x Value) Value {
	x = x.Add(b.Attention.Apply(m, b.Norm.Apply(m.At(b.BeforeAttention), x)))
	return x.Add(b.MLP.Apply(m, b.Norm.Apply(m.At(b.BeforeMLP), x)))
}
