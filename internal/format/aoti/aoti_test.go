package aoti

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/compile/sym"
)

// wrapperSource has the lines that matter of a model with one channels-last input.
// The tests tagged `models` read real ones.
const wrapperSource = `AOTInductorModel::AOTInductorModel(
    : AOTInductorModelBase(1, 1, 1, device_str, std::move(cubin_dir), true) {
    constants_info_[0].name = "total";
    constants_info_[0].type = static_cast<int32_t>(torch::aot_inductor::ConstantType::Buffer);
    in_spec_ = R"(in)";
    out_spec_ = "\"out\"";
}
static void check_input_0(
    ConstantHandle x = ConstantHandle(input_handles[0]);
    int32_t x_expected_dtype = aoti_torch_dtype_bfloat16();
    if (x_size[0] < 2) {
    if (x_size[0] > 64) {
    if (3 != x_size[1]) {
    if (x_size[2] < 5) {
    if (1 != x_stride[1]) {
    if (3 != x_stride[2]) {
}
void AOTInductorModel::run_impl(
    assert_size_stride(x, {s7, 3L, s9}, {3L*s9, 1L, 3L}, "input");
`

func TestWrapperGivesShapesRangesAndLayout(t *testing.T) {
	w, err := parseWrapper(wrapperSource)
	require.NoError(t, err)
	assert.Equal(t, []string{"in", `"out"`}, []string{w.inSpec, w.outSpec})
	assert.Equal(t, "bfloat16 [s7 3 s9]", fmt.Sprint(w.tensors[0].DType, w.tensors[0].Shape))
	assert.Equal(t, sym.Range{Min: 1, Max: 64}, w.ranges["s7"])
	assert.EqualValues(t, 5, w.ranges["s9"].Min)
	assert.Equal(t, [][]int64{{21, 1, 3}}, w.Strides([][]int{{2, 3, 7}}))

	w, err = parseWrapper(strings.Replace(wrapperSource, "{s7, 3L, s9}", "{2L*s7, 3L, c10::div_floor_integer(static_cast<int64_t>(s7), 2L)}", 1))
	require.NoError(t, err)
	assert.Equal(t, "[2 * s7 3 s7 // 2]", fmt.Sprint(w.tensors[0].Shape))
	assert.Equal(t, sym.Range{Min: 1, Max: 32}, w.ranges["s7"])

	_, err = parseWrapper(strings.Replace(wrapperSource, "check_input_0", "other", 1))
	assert.ErrorIs(t, err, errUnknownWrapper)
}

func TestWrapperIsStatefulIfItMayWriteAConstant(t *testing.T) {
	for line, want := range map[string]bool{
		`kernel((const float*)(total.data_ptr()), (float*)(buf0.data_ptr()));`:                      false,
		`aoti_torch_cpu_addmm_out(buf0, total, x, x, 1L, 1L);`:                                      false,
		`kernel((at::BFloat16*)(total.data_ptr()));`:                                                true,
		`aoti_torch_copy_(total, buf0, 0);`:                                                         true,
		`aoti_torch_index_put_out(wrap_with_raii_handle_if_needed(reinterpret_tensor_wrapper(total`: true,
		`auto buf1 = wrap_with_raii_handle_if_needed(reinterpret_tensor_wrapper(total, 1));`:        true,
		`aoti_torch_proxy_executor_call_function(proxy_executor, 0, {total});`:                      true,
	} {
		w, err := parseWrapper(wrapperSource + line)
		require.NoError(t, err)
		assert.Equal(t, want, w.Stateful, line)
	}
}

func TestLackingComparesWithTheKernelsNames(t *testing.T) {
	const cpuinfo = "processor : 0\nflags : sse4_1 avx avx2 bmi1 avx_vnni\n\nprocessor : 1\n"
	assert.Empty(t, lacking([]string{"sse4.1", "avx2", "bmi", "avxvnni"}, cpuinfo))
	assert.Equal(t, []string{"amx_tile", "avx512", "avx512_vnni"}, lacking(strings.Fields("avx512 avx2 avx512_vnni amx_tile avx512"), cpuinfo))
}

func TestArmsFeaturesComeFromTheCompilersFlags(t *testing.T) {
	const n1 = "processor : 0\nFeatures : fp asimd atomics asimdhp lrcpc asimddp\n\n"
	const v2 = "sve-128 processor : 0\nFeatures : fp asimd atomics asimdhp lrcpc ilrcpc fcma frint asimddp sve sve2 bf16 i8mm\n\n"
	for _, c := range []struct{ flags, cpuinfo, missing string }{
		{"-march=armv8.2-a+crypto+fp16+rcpc+dotprod+ssbs", n1, ""},
		{"-mcpu=ares+crypto", n1, ""},
		{"-mcpu=neoverse-n1", "Features : fp asimd", "asimddp asimdhp atomics lrcpc"},
		{"-march=armv8-a+sve+bf16 -msve-vector-bits=256", n1, "bf16 sve sve-256"},
		{"-march=armv8-a+sve+bf16 -msve-vector-bits=256", v2, "sve-256"},
		{"-mcpu=neoverse-v2 -msve-vector-bits=128", v2, ""},
		{"-march=armv9-a+nosve", n1, "fcma frint ilrcpc"},
		{"-march=znver4 -mavx2", n1, ""},
	} {
		assert.Equal(t, c.missing, strings.Join(lacking(armFeatures("GNU C++17 12.2.0 "+c.flags+" -g"), c.cpuinfo), " "), c.flags)
	}
}

func FuzzParseWrapper(f *testing.F) {
	f.Add(wrapperSource)
	f.Fuzz(func(t *testing.T, source string) {
		w, err := parseWrapper(source)
		if err != nil {
			return
		}
		var shapes [][]int
		for _, v := range w.tensors {
			shapes = append(shapes, make([]int, len(v.Shape)))
		}
		assert.Len(t, w.Strides(shapes), len(shapes))
	})
}
