package element

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/tensor"
)

func TestParseTakesWhatFitsAndFormatGivesItBack(t *testing.T) {
	for code, c := range map[tensor.DType]struct{ fits, not []string }{
		tensor.Bool:    {[]string{"true", "false"}, []string{"2", "-1", "0.5", "yes"}},
		tensor.Uint8:   {[]string{"0", "255"}, []string{"256", "-1"}},
		tensor.Int16:   {[]string{"-32768", "32767"}, []string{"32768", "NaN", "1_0"}},
		tensor.Int64:   {[]string{"-9223372036854775808"}, []string{"9223372036854775808", "1e17"}},
		tensor.Float32: {[]string{"0.1", "-0", "1e-45", "NaN", "Inf", "-Inf"}, []string{"1e39", "", "1,5", "5%"}},
		tensor.Float64: {[]string{"0.30000000000000004"}, []string{"1e309"}},
	} {
		for _, text := range c.fits {
			data, err := Parse(nil, code, text)
			require.NoError(t, err)
			assert.Equal(t, text, string(Format(nil, data, code)))
		}
		for _, text := range c.not {
			_, err := Parse(nil, code, text)
			assert.Error(t, err, "%s as %s", text, code)
		}
	}
}

func TestConvertKeepsEachValueOrFails(t *testing.T) {
	got, err := Convert(nil, tensor.Int16, []byte{0xff, 2}, tensor.Int8)
	require.NoError(t, err)
	assert.Equal(t, []byte{0xff, 0xff, 2, 0}, got)
	_, err = Convert(nil, tensor.Int64, []byte{0, 0, 0, 0, 0, 0, 0, 0x80}, tensor.Uint64)
	assert.ErrorContains(t, err, "9223372036854775808 does not fit int64")
}
