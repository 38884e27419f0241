package native

import (
	"runtime"
	"unsafe"
)

var (
	logitsLogSoftmax = NewEntry("logits_log_softmax")
	logitsLargest    = NewEntry("logits_largest")
)

// LogSoftmax replaces logits by the logarithms of their softmax. All are NaN if one is, or if the largest is not finite.
func LogSoftmax(logits []float32) { logitsLogSoftmax.onLogits(logits, 0, make([]uint64, 2)) }

// Largest appends the places of up to so many logits that are above minus infinity, the largest first, and the first
// of equals first. If one is NaN, it appends the first such place alone.
func Largest(places []int, logits []float32, count int) []int {
	for reply := logitsLargest.onLogits(logits, count, make([]uint64, 130)); reply.More(); {
		places = append(places, int(reply.Int()))
	}
	return places
}

// onLogits lends an entry some logits. It fails only on a CPU with no kernels, where no network that gives logits has loaded.
func (e Entry) onLogits(logits []float32, count int, buffer []uint64) Reply {
	first := unsafe.SliceData(logits)
	var pinner runtime.Pinner // A step's logits are in C memory, but a copy of them is not.
	pinner.Pin(first)
	defer pinner.Unpin()
	reply, err := e.Run(Request{tagInt, uint64(uintptr(unsafe.Pointer(first))), tagInt, uint64(len(logits)), tagInt, uint64(count)}, buffer)
	if err != nil {
		panic("ndtorch: " + err.Error())
	}
	return reply
}
