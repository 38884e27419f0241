package pickle

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/tensor"
)

// pickled returns the pickle of a float32 tensor over a storage of six elements.
func pickled(offset, shape, strides string) string {
	return "\x80\x02ctorch._utils\n_rebuild_tensor_v2\n((\x8c\x07storagectorch\nFloatStorage\n\x8c\x010\x8c\x06cuda:0K\x06tQ" +
		offset + "(" + shape + "t(" + strides + "t\x89}tR."
}

const huge = "\x8a\x08\x00\x00\x00\x00\x00\x00\x00\x40" // 2**62

var valid = map[string]any{
	"\x80\x02N.":                                                      nil,
	"\x80\x02J\xfe\xff\xff\xff.":                                      int64(-2),
	"\x80\x02\x8a\x00.":                                               int64(0),
	"\x80\x02\x8a\x05\x00\x00\x00\x00\xff.":                           int64(-1 << 32),
	"\x80\x02G?\xf8\x00\x00\x00\x00\x00\x00.":                         1.5,
	"\x80\x04\x8c\x02\xc3\xa9\x94h\x00\x86.":                          &List{Items: []any{"é", "é"}, Tuple: true},
	"\x80\x02}(K\x01]\x88au.":                                         &Dict{Keys: []any{int64(1)}, Values: []any{&List{Items: []any{true}}}},
	"\x80\x02ctorch.jit._pickle\nbuild_intlist\n(](K\x07etR.":         &List{Items: []any{int64(7)}},
	"\x80\x02I-5000000000\n.":                                         int64(-5e9),
	"\x80\x02c_codecs\nencode\n\x8c\x03a\xc3\xbf\x8c\x06latin1\x86R.": []byte("a\xff"),
	pickled("K\x01", "K\x02K\x02", "K\x01K\x03"): &Tensor{
		View:     tensor.View{Type: tensor.Type{DType: tensor.Float32, Shape: []int{2, 2}}, Strides: []int{1, 3}, Offset: 1},
		TypeName: "float32",
		Storage:  &Storage{Key: "0", Device: "cuda:0", Bytes: 24, element: element{"float32", 4}},
	},
}

func TestDecode(t *testing.T) {
	for data, want := range valid {
		got, err := Decode([]byte(data))
		require.NoError(t, err, "%q", data)
		assert.Equal(t, want, got)
	}
}

func TestACallIsOnlyRecorded(t *testing.T) {
	got, err := Decode([]byte("\x80\x02cos\nmkdir\n\x8c\x04made\x85R."))
	require.NoError(t, err)
	assert.Equal(t, &Object{Class: "os.mkdir", Args: []any{"made"}}, got)
	assert.NoDirExists(t, "made")
}

func TestDecodeRefuses(t *testing.T) {
	for _, c := range [][2]string{
		{"cut short", "\x80\x02X\xff\xff\xff\xff"},
		{"cut short", "\x80\x02\x8d\xff\xff\xff\xff\xff\xff\xff\xff"},
		{"no operand", "\x80\x02."},
		{"never defined", "\x80\x02h\x01."},
		{"bytes is damaged", "\x80\x02c_codecs\nencode\n\x8c\x02\xc4\x80\x8c\x06latin1\x86R."},
		{"protocol below 2", "(dp0\n."},
		{"contains itself", "\x80\x02]q\x00h\x00a."},
		{"nests more than", "\x80\x02N" + strings.Repeat("\x85", 100) + "."},
		{"more than 4194304 values", "\x80\x02N" + strings.Repeat("q\x00h\x00\x86", 60) + "."},
		{"instructions", "\x80\x02" + strings.Repeat("N0", MaxValues)},
		{"reaches past", pickled("K\x02", "K\x02K\x02", "K\x01K\x03")},
		{"reaches past", pickled("K\x00", "K\x05", huge)},
		{"reaches past", pickled(huge, "", "")},
		{"damaged", pickled("K\x00", "K\x02", "J\xff\xff\xff\xff")},
	} {
		_, err := Decode([]byte(c[1]))
		assert.ErrorContains(t, err, c[0], "%.60q", c[1])
	}
}

func FuzzDecode(f *testing.F) {
	for data := range valid {
		f.Add([]byte(data))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if p, err := Parse(data); err == nil {
			for _, s := range StoragesIn(p.Value) {
				require.Equal(t, p.Storages[s.Key].Bytes, s.Bytes)
			}
		}
		_, rest, err := Next(data)
		if err != nil {
			return
		}
		_, err = Decode(data[:len(data)-len(rest)])
		require.NoError(t, err)
	})
}
