package native

var quantizedSumsSaturate = NewEntry("quantized_sums_saturate")

// QuantizedSumsSaturate tries libtorch's default engine on the largest 8-bit products.
// It also reports true if that engine does not work on this CPU.
func QuantizedSumsSaturate() bool {
	reply, err := quantizedSumsSaturate.Do()
	return err != nil || reply.Bool()
}
