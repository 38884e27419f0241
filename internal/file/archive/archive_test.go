package archive

import (
	"archive/zip"
	"bytes"
	"compress/flate"
	"hash/crc32"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// file is an entry whose header may lie.
type file struct {
	zip.FileHeader
	raw []byte
}

func stored(name, data string) file {
	size := uint64(len(data))
	return file{zip.FileHeader{Name: name, CRC32: crc32.ChecksumIEEE([]byte(data)), CompressedSize64: size, UncompressedSize64: size}, []byte(data)}
}

func (f file) with(change func(*file)) file {
	change(&f)
	return f
}

// deflated compresses data, and claims that it has size bytes.
func deflated(t testing.TB, name, data string, size uint64) file {
	var b bytes.Buffer
	w, err := flate.NewWriter(&b, flate.BestSpeed)
	require.NoError(t, err)
	_, err = w.Write([]byte(data))
	require.NoError(t, err)
	require.NoError(t, w.Close())
	f := stored(name, data)
	f.Method, f.raw, f.CompressedSize64, f.UncompressedSize64 = zip.Deflate, b.Bytes(), uint64(b.Len()), size
	return f
}

func build(t testing.TB, files ...file) []byte {
	var b bytes.Buffer
	z := zip.NewWriter(&b)
	for _, f := range files {
		w, err := z.CreateRaw(&f.FileHeader)
		require.NoError(t, err)
		_, err = w.Write(f.raw)
		require.NoError(t, err)
	}
	require.NoError(t, z.Close())
	return b.Bytes()
}

func open(data []byte) (*Archive, error) { return Open(bytes.NewReader(data), int64(len(data))) }

func sound(t testing.TB) []byte {
	unsummed := stored("m/unsummed", "abc").with(func(f *file) { f.CRC32 = 0 })
	return build(t, stored("m/", ""), stored("m/plain", "abc"), deflated(t, "m/packed", "abc", 3), unsummed)
}

func TestEntriesRead(t *testing.T) {
	a, err := open(sound(t))
	require.NoError(t, err)
	require.NoError(t, a.Verify())
	assert.Equal(t, "m/", a.Root())
	require.Len(t, a.Entries, 3)
	for _, e := range a.Entries {
		data, err := a.Entry(e.Name).Bytes(3)
		require.NoError(t, err)
		assert.Equal(t, "abc", string(data))
		_, err = e.Bytes(2)
		assert.ErrorContains(t, err, "past the limit")
	}
}

func TestOpenRefuses(t *testing.T) {
	many := make([]file, MaxEntries+1)
	for i := range many {
		many[i] = stored(strconv.Itoa(i), "")
	}
	bomb := stored("a", string(make([]byte, 2<<20))).with(func(f *file) { f.Method, f.UncompressedSize64 = zip.Deflate, 2e9 })
	for want, files := range map[string][]file{
		`"../a": its name leads outside`: {stored("../a", "")},
		`"/a": its name leads outside`:   {stored("/a", "")},
		`"..\\a": its name leads`:        {stored(`..\a`, "")},
		"two entries named":              {stored("a", ""), stored("a", "")},
		"encrypted":                      {stored("a", "").with(func(f *file) { f.Flags = 1 })},
		"marked as a folder":             {stored("a", "abc").with(func(f *file) { f.ExternalAttrs = 0x10 })},
		"method 14":                      {stored("a", "").with(func(f *file) { f.Method = 14 })},
		"cannot hold the 1000000":        {deflated(t, "a", "abc", 1e6)},
		"claim more than its":            {stored("a", "").with(func(f *file) { f.CompressedSize64, f.UncompressedSize64 = 1e6, 1e6 })},
		"expands past the limit":         {bomb},
		"limit of 100000 entries":        many,
	} {
		_, err := open(build(t, files...))
		assert.ErrorContains(t, err, want)
	}
}

func TestDamageIsFoundOnReading(t *testing.T) {
	for want, f := range map[string]file{
		"checksum":       stored("a", "abc").with(func(f *file) { f.raw[1]++ }),
		"unexpected EOF": deflated(t, "a", "abc", 1000),
	} {
		a, err := open(build(t, f))
		require.NoError(t, err)
		assert.ErrorContains(t, a.Verify(), want)
		assert.ErrorContains(t, a.Entries[0].ReadInto(make([]byte, f.UncompressedSize64)), want)
	}
}

func FuzzOpen(f *testing.F) {
	f.Add(sound(f))
	f.Fuzz(func(t *testing.T, data []byte) {
		a, err := open(data)
		if err != nil {
			return
		}
		for _, e := range a.Entries {
			require.True(t, filepath.IsLocal(e.Name))
			_, err := e.Bytes(1 << 40)
			require.Equal(t, err == nil, e.Verify() == nil)
		}
	})
}
