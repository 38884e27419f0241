package layer

// PostNorm is the block of the first transformer and of BERT, which normalises each sum.
type PostNorm struct {
	Attention, MLP, Norm     Layer
	AfterAttention, AfterMLP string // the names of its norms
	// Cross, unless nil, attends to a source between the other two.
	Cross      Layer
	AfterCross string
}

// Apply keeps the shape of x.
func (b PostNorm) Apply(m Module, x Value) Value {
	x = b.Norm.Apply(m.At(b.AfterAttention), x.Add(b.Attention.Apply(m, x)))
	if b.Cross != nil {
		x = b.Norm.Apply(m.At(b.AfterCross), x.Add(b.Cross.Apply(m, x)))
	}
	return b.Norm.Apply(m.At(b.AfterMLP), x.Add(b.MLP.Apply(m, x)))
}

// PreNorm is the block of GPT-2 and of most models since, which normalises what each part reads.
type PreNorm struct {
	Attention, MLP, Norm       Layer
	BeforeAttention, BeforeMLP string // the names of its norms
	// Cross, unless nil, attends to a source between the other two.
	Cross       Layer
	BeforeCross string
}

// Apply keeps the shape of x.
func (b PreNorm) Apply(m Module, x Value) Value {
	x = x.Add(b.Attention.Apply(m, b.Norm.Apply(m.At(b.BeforeAttention), x)))
	if b.Cross != nil {
		x = x.Add(b.Cross.Apply(m, b.Norm.Apply(m.At(b.BeforeCross), x)))
	}
	return x.Add(b.MLP.Apply(m, b.Norm.Apply(m.At(b.BeforeMLP), x)))
}
