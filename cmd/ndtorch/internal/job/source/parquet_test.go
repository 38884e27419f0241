package source

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/tensor"
)

// The files in testdata come from scripts/fixtures/parquet.py.

func quiet(opts Options) Options {
	opts.Note = func(string, ...any) {}
	return opts
}

// shown gives a source's rows from the first on, or its error.
func shown(t *testing.T, first int) func(Source, error) []string {
	return func(s Source, err error) (rows []string) {
		if err == nil {
			_, _ = s.Skip(first)
			rows, err = show(t, s)
		}
		if err != nil {
			return []string{"error: " + err.Error()}
		}
		return rows
	}
}

func writersFiles(t testing.TB) []string {
	paths, err := filepath.Glob("testdata/rows/*")
	require.NoError(t, err)
	require.Len(t, paths, 12)
	return paths
}

func TestParquetFromEachWriter(t *testing.T) {
	for _, path := range writersFiles(t) {
		var texts, pairs []string
		for i := range 12 {
			texts = append(texts, fmt.Sprintf("%d %q", 100+i, strings.Repeat(fmt.Sprintf("é %d\n", i), i)))
			pairs = append(pairs, fmt.Sprintf("%d[2] %d %v", 100+i, i, float64(i)/2))
		}
		null := path + " row 7"
		if filepath.Base(path) == "spark" {
			null = path + "/part-00001.snappy.parquet row 2"
		}
		texts[7], pairs[7] = null+`: column "text": the value is null`, null+`: column "x": the list is null or empty, or holds a null`
		for _, first := range []int{0, 5, 6, 11} {
			assert.Equal(t, texts[first:], shown(t, first)(OpenTexts(path, columns("Text"), quiet(Options{}))))
			assert.Equal(t, pairs[first:], shown(t, first)(Open(path, []Input{pair}, quiet(Options{}))))
		}
	}
}

func TestParquetTypes(t *testing.T) {
	const path = "testdata/types.parquet"
	for id, want := range map[string]string{
		"small": "-3|4", "huge": "18446744073709551615|1", "half": "0.5|-2", "money": "-1.25|100000000000000000001.00", "day": "2024-02-29|1969-12-31",
		"uuid": "00000000-0000-0000-0000-000000000001|80000000-0000-0000-0000-000000000000", "time": "2024-02-29T01:02:03.0004Z|2024-02-29T01:02:03.0004Z",
	} {
		rows := shown(t, 2)(OpenTexts(path, columns("meta.title"), quiet(Options{IDColumn: id})))
		assert.Equal(t, want, strings.ReplaceAll(strings.Join(rows, "|"), ` "t"`, ""))
	}
	numbers := func(in Input, names ...string) string {
		return strings.ReplaceAll(strings.Join(shown(t, 0)(Open(path, []Input{in}, quiet(Options{Columns: names}))), "|"), path, "f")
	}
	assert.Contains(t, numbers(Input{}, "small", "huge", "half", "flag", "money"), "[5] -3 1.8446744e+19 0.5 1 -1.25|[5] 4 1 -2 0 1e+20|")
	assert.Contains(t, numbers(Input{Row: row(tensor.Uint8, 1)}, "small"), `f row 0: column "small": -3 does not fit uint8|[1] 4|`)
	assert.Regexp(t, `^\[2 3\] 1 2 3 4 5 6\|f row 1: .*differ in length\|f row 2: .*holds a null\|f row 3: .*empty`, numbers(Input{}, "matrix"))
	assert.Contains(t, numbers(pair, "meta.title"), "this is text, and the model takes numbers")
	assert.Contains(t, numbers(pair, "day", "small"), `column "day" holds DATE, not numbers`)
	assert.Contains(t, numbers(pair, "small"), "takes 2 numbers in a row, not 1")
	assert.Contains(t, numbers(pair, "matrix", "small"), "cannot share an input")

	texts := func(name string, opts Options) string {
		return shown(t, 0)(OpenTexts(path, columns(name), quiet(opts)))[0]
	}
	assert.Contains(t, texts("nothing", Options{}), "the value is null")
	assert.Contains(t, texts("matrix", Options{}), "holds lists of lists of INT")
	assert.Contains(t, texts("meta.title", Options{IDColumn: "matrix"}), "cannot serve as ids")
	assert.Contains(t, texts("text", Options{}), `"flag", "money", "uuid", "day", "time", "matrix", "meta.title", "nothing"; advice`)
}

func TestAFolderOfPartsIsCheckedWhole(t *testing.T) {
	for name, want := range map[string]string{
		"z.parquet": "z.parquet: the file is damaged", "_delta_log/0.json": "rows that were deleted", "_temporary/z.parquet": "100", "notes.md": "100",
	} {
		dir := t.TempDir()
		require.NoError(t, os.CopyFS(filepath.Join(dir, "day=1"), os.DirFS("testdata/rows/spark")))
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
		assert.Contains(t, shown(t, 0)(OpenTexts(dir, columns("text"), quiet(Options{})))[0], want)
	}
}

func readBytes(t *testing.T, data []byte) []string {
	opts := func() Options {
		return quiet(Options{Stdin: bytes.NewReader(data), StdinFormat: "parquet", Done: t.Context().Done()})
	}
	// A small file may hold any number of rows.
	few := func(s Source, err error) (Source, error) {
		if err == nil && s.About().Rows > 1000 {
			s.About().Rows = 1000
		}
		return s, err
	}
	return append(shown(t, 0)(few(OpenTexts(Standard, columns("text"), opts()))), shown(t, 0)(few(Open(Standard, []Input{pair}, opts())))...)
}

func TestDamagedParquetIsAnError(t *testing.T) {
	data, err := os.ReadFile("testdata/rows/version2.parquet") // It has checksums.
	require.NoError(t, err)
	want, random := readBytes(t, data), rand.New(rand.NewPCG(1, 2))
	for range 300 {
		at := random.IntN(len(data))
		assert.Regexp(t, "^error: standard input: the file is damaged", readBytes(t, data[:at])[0])
		changed := bytes.Clone(data)
		changed[at] ^= 1 << random.IntN(8)
		// Headers have no checksums, so damage there may only make a row look null, or hide the id.
		for i, got := range readBytes(t, changed) {
			if !strings.Contains(got, "standard input") {
				assert.True(t, slices.ContainsFunc(want, func(row string) bool { return strings.HasSuffix(row, got) }), "byte %d, row %d: %s", at, i, got)
			}
		}
	}
}

func FuzzParquet(f *testing.F) {
	for _, path := range writersFiles(f) {
		if data, err := os.ReadFile(path); err == nil {
			f.Add(data)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) { readBytes(t, data) })
}
