package native

import "github.com/ndtorch/ndtorch/internal/tensor"

var (
	// Call runs an operator, a TorchScript method, a plan or a compiled package. See Request.BeginCall.
	Call = NewEntry("call")

	tensorEmpty     = NewEntry("tensor_empty")
	startEntry      = NewEntry("start")
	loadLibrary     = NewEntry("load_library")
	memoryInUse     = NewEntry("memory_in_use")
	memoryTrim      = NewEntry("memory_trim")
	memoryFailAfter = NewEntry("memory_fail_after")
	tensorStrides   = NewEntry("tensor_strides")
	generatorNew    = NewEntry("generator_new")
)

// Empty returns a contiguous tensor that is not initialised. The caller owns its handle.
func Empty(t tensor.Type) (Tensor, error) {
	// These are large enough for the usual ranks, and stay on the stack.
	var words, buffer [16]uint64
	var sizes [8]int
	request := append(words[:0], tagInt, uint64(t.DType.ScalarType()))
	for _, size := range t.Shape {
		request = append(request, tagInt, uint64(size))
	}
	reply, err := tensorEmpty.RunBrief(request, buffer[:])
	if err != nil {
		return Tensor{}, err
	}
	empty, _ := reply.Tensor(sizes[:0])
	return empty, nil
}

// LoadLibrary opens a shared library, whose initialisers register its operators.
func LoadLibrary(path string) error {
	_, err := loadLibrary.Do(path)
	return err
}

// Memory counts the bytes that libtorch has allocated: now, at most, and in all. Idle counts those of
// the workspaces that no call is using, which Live leaves out. Spare is the part of Live that any allocation may free.
type Memory struct{ Live, Peak, Total, Idle, Spare int64 }

// MemoryInUse reads the allocator's counters.
func MemoryInUse() Memory {
	reply, _ := memoryInUse.RunBrief(nil, make([]uint64, 16)) // It cannot fail.
	return Memory{Live: reply.Int(), Peak: reply.Int(), Total: reply.Int(), Idle: reply.Int(), Spare: reply.Int()}
}

// Trim returns spares, idle workspaces and malloc's free pages to the system.
func Trim() { _, _ = memoryTrim.Do() }

// FailAllocation makes the nth allocation from now fail, or none if n is 0. It
// returns what was left of the previous count. It is for tests.
func FailAllocation(n int64) int64 {
	reply, _ := memoryFailAfter.Do(n) // It sets a counter, and cannot fail.
	return reply.Int()
}

// Strides returns a tensor's offset into its storage, and its strides, in elements.
func Strides(h Handle) (offset int, strides []int, err error) {
	reply, err := tensorStrides.Do(h)
	if err != nil {
		return 0, nil, err
	}
	offset = int(reply.Int())
	for reply.More() {
		strides = append(strides, int(reply.Int()))
	}
	return offset, strides, nil
}

// NewGenerator returns a random number generator, as torch.manual_seed would seed it.
func NewGenerator(seed uint64) (Object, error) {
	reply, err := generatorNew.Do(int64(seed))
	if err != nil {
		return 0, err
	}
	return reply.Object(), nil
}
