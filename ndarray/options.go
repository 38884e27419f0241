package ndarray

// ConvOptions are the settings of a convolution. The zero value is PyTorch's
// defaults. Each list has one number for every spatial dimension, or one for all.
type ConvOptions struct {
	Stride   []int // default 1
	Padding  []int // zeros added on both sides; default 0
	Dilation []int // default 1
	Groups   int   // default 1
}

// ConvTransposeOptions are ConvOptions for a transposed convolution.
type ConvTransposeOptions struct {
	Stride        []int // default 1
	Padding       []int // default 0
	OutputPadding []int // added to one side of the result; default 0
	Dilation      []int // default 1
	Groups        int   // default 1
}

// MaxPoolOptions are the settings of max pooling. The zero value is PyTorch's
// defaults. Each list, like the kernel, has one number for every pooled dimension,
// or one for all.
type MaxPoolOptions struct {
	Stride   []int // default: the kernel
	Padding  []int // default 0
	Dilation []int // default 1
	CeilMode bool  // keep a last window that is not full
}

// AvgPoolOptions are MaxPoolOptions for average pooling.
type AvgPoolOptions struct {
	Stride         []int // default: the kernel
	Padding        []int // default 0
	CeilMode       bool  // keep a last window that is not full
	ExcludePadding bool  // do not count the padding in a mean
}

// AttentionOptions are the settings of ScaledDotProductAttention. The zero value is PyTorch's defaults.
type AttentionOptions struct {
	Mask         *NDArray // Bool, true where a query may attend; or floats added to the scores
	Causal       bool     // let query i attend only to keys 0 to i
	Scale        float64  // default 1/sqrt(features)
	GroupedQuery bool     // let several query heads share a key and value head
}

// STFTOptions are the settings of STFT and ISTFT. The zero value is PyTorch's defaults.
type STFTOptions struct {
	HopLength  int      // samples between frames; default nFFT/4
	WinLength  int      // default nFFT
	Window     *NDArray // of WinLength samples; default all ones
	NoCenter   bool     // start frame t at sample t×HopLength, rather than centre it there
	PadMode    string   // how STFT pads to centre the frames; default "reflect"
	Normalized bool     // divide by sqrt(nFFT)
}
