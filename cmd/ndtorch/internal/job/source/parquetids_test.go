package source

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/tensor"
)

// folderOf makes a folder from words such as "day=1/0.parquet:plain": a path, and the file of
// scripts/fixtures/parquet_ids.py to put there. A path alone is an empty file.
func folderOf(t *testing.T, words string) string {
	dir := t.TempDir()
	for word := range strings.FieldsSeq(words) {
		name, fixture, filled := strings.Cut(word, ":")
		var data []byte
		if filled {
			var err error
			data, err = os.ReadFile("testdata/ids/" + fixture + ".parquet")
			require.NoError(t, err)
		}
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	return dir
}

func textsOf(t *testing.T, path string, first int, opts Options) string {
	rows := strings.Join(shown(t, first)(OpenTexts(path, columns("text"), quiet(opts))), "|")
	return strings.NewReplacer(`"`, "", path, "f").Replace(rows)
}

func TestIDsOfParquet(t *testing.T) {
	for files, want := range map[string]string{
		"0:head":        " a| b",
		"0:tail":        "2 c|3 d",
		"0:backwards":   "3 d|1 b",
		"0:picked":      "3 d|0 a|2 c",
		"0:named":       "w a|x b|y c|z d",
		"0:named_range": "10 a|11 b|12 c|13 d",
		"0:half1":       " c| d",
		"0:range_level": "error: f: its index has several levels (shop, __index_level_1__)",
		"0:levels":      "error: f: its index has several levels (shop, __index_level_1__), and a row has one id; choose a column with --id-column",

		"0:head 1:tail":           " a| b| c| d",
		"0:head 1:head":           " a| b| a| b",
		"0:head 1:picked 2:head":  " a| b| d| a| c| a| b",
		"0:head 1:plain":          " a| b| a",
		"10:tail 9:head":          "2 c|3 d|0 a|1 b",
		"0:head 1:picked":         "0 a|1 b|3 d|0 a|2 c",
		"0:half0 1:half1":         "10 a|11 b|12 c|13 d",
		"10:half1 9:half0":        "error: f: pandas saved only the first and last of its index",
		"k=a/0:half1 k=b/0:half0": "error: f: pandas saved only the first and last of its index",
		"0:plain 1:tail":          "error: f: only one of f/0 and f/1 has the ids",
		"0:plain 1:untyped":       "error: f: only one of f/0 and f/1 has the ids",
		"0:named 1:tail":          "error: f: f/1: its ids differ in type",

		"0:untyped":         "é a|a b|b c|c d",
		"0:bytes":           "3631 a|61 b|ff00 c| d",
		"0:untyped 1:bytes": "c3a9 a|61 b|62 c|63 d|3631 a|61 b|ff00 c| d",

		"id=11/0:plain id=12/day=1/0:tail":                       "11 a|12 c|12 d",
		"id=007/0:plain id=100%/0:plain id=a%2Fb+%C3%A9/0:plain": "007 a|100% a|a/b+é a",
		"id=1/0:plain id=__HIVE_DEFAULT_PARTITION__/0:plain":     "1 a|f/id=__HIVE_DEFAULT_PARTITION__/0 row 0: column id: the value is null",
		"id=1/0:untyped": "é a|a b|b c|c d",
		"_k=1/0:plain _k=2/0:plain _temporary/_k=3/0:plain": " a| a",
		"0:plain id=1/0:plain":                              "error: f: only one of",
	} {
		got := textsOf(t, folderOf(t, files), 0, Options{})
		if strings.HasPrefix(want, "error: ") {
			assert.Contains(t, got, want, files)
			continue
		}
		assert.Equal(t, want, got, files)
		_, rest, _ := strings.Cut(want, "|")
		assert.Equal(t, rest, textsOf(t, folderOf(t, files), 1, Options{}), files)
	}
	assert.Equal(t, "1 a|1 b|2 c|2 d", textsOf(t, "testdata/ids/levels.parquet", 0, Options{IDColumn: "shop"}))
	assert.Equal(t, "5 a", textsOf(t, folderOf(t, "_my%20key=5/0:plain"), 0, Options{IDColumn: "_my key"}))
}

func TestAPartitionIsAnIntegerOnlyIfEachPartsIs(t *testing.T) {
	for files, want := range map[string]tensor.DType{
		"id=-1/0:plain id=2/0:plain id=__HIVE_DEFAULT_PARTITION__/0:plain": tensor.Int64,
		"id=07/0:plain id=2/0:plain":                                       0, "id=1/0:plain id=a/0:plain": 0, "id=1.50/0:plain": 0,
	} {
		s, err := OpenTexts(folderOf(t, files), columns("text"), quiet(Options{}))
		require.NoError(t, err)
		assert.Equal(t, want, s.About().IDType, files)
		s.Close()
	}
}

func TestAnIndexOrAPartitionIsANumberOnlyIfItIsAskedFor(t *testing.T) {
	numbers := func(files string, opts Options) []string {
		return shown(t, 0)(Open(folderOf(t, files), []Input{{}}, quiet(opts)))
	}
	assert.Equal(t, []string{"[2] 1 0.5", "[2] 1 2"}, numbers("k=02/0:plain k=0.5/0:plain", Options{Columns: []string{"x", "k"}}))
	assert.Equal(t, "10[2] 10 1", numbers("0:named_range", Options{Columns: []string{"doc", "x"}})[0])
	assert.Equal(t, "a[] 1", numbers("k=2/0:levels", Options{IDColumn: "text"})[0])
}

func TestTablesWithALogAreRefused(t *testing.T) {
	for files, within := range map[string]string{
		"data/0:plain metadata/00002-5f1c.metadata.json":    "",
		"data/k=1/0:plain metadata/v1.gz.metadata.json":     "data/k=1",
		"db/t/data/0:plain db/t/metadata/version-hint.text": "",
		"t/0:plain t/_delta_log/0.json":                     "",
		"k=1/0:plain _delta_log/0.json":                     "k=1",
		"2024/01/0:plain .hoodie/hoodie.properties":         "2024/01",
	} {
		assert.Contains(t, textsOf(t, filepath.Join(folderOf(t, files), within), 0, Options{}), "rows that were deleted", files)
	}
	assert.Equal(t, " a", textsOf(t, folderOf(t, "data/0:plain metadata/notes.json"), 0, Options{}))
}

func TestLinksToFoldersAreFollowedOnce(t *testing.T) {
	root := folderOf(t, "in/id=1/0:plain out/0:plain beside:plain")
	for name, target := range map[string]string{"in/id=2": "../out", "in/latest": "id=1", "in/up": "..", "out/again": "."} {
		require.NoError(t, os.Symlink(target, filepath.Join(root, name)))
	}
	assert.Equal(t, "1 a|2 a", textsOf(t, filepath.Join(root, "in"), 0, Options{}))
}

func TestAPageOfOnlyNullsIsRead(t *testing.T) {
	data, err := os.ReadFile("testdata/ids/null_page.parquet")
	require.NoError(t, err)
	// Java's writer says that such a page is compressed. In Thrift, these are a header's 2 values, 2 nulls and 2 rows,
	// three more numbers of two bytes each, and then that flag.
	counts, pages := []byte{0x15, 4, 0x15, 4, 0x15, 4}, 0
	for rest := data; bytes.Contains(rest, counts); pages++ {
		_, rest, _ = bytes.Cut(rest, counts)
		require.EqualValues(t, 0x12, rest[6])
		rest[6] = 0x11
	}
	require.Equal(t, 2, pages)
	path := filepath.Join(t.TempDir(), "x.parquet")
	require.NoError(t, os.WriteFile(path, data, 0o600))
	assert.Equal(t, " a| b|f row 2: column text: the value is null|f row 3: column text: the value is null| e", textsOf(t, path, 0, Options{}))
	assert.Regexp(t, `^\S+ row 3: .*null or empty.*\|\[1\] 5$`, strings.Join(shown(t, 3)(Open(path, []Input{{Name: "x"}}, quiet(Options{}))), "|"))
}
