package arrayio_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/arrayio"
	"github.com/ndtorch/ndtorch/ndtest"
)

func TestShardsMayBeLinksAsInHuggingFacesCache(t *testing.T) {
	const index = "model.safetensors.index.json"
	snapshot, blobs := t.TempDir(), t.TempDir()
	for i, name := range filesIn(t, fixture("sharded")) {
		blob := filepath.Join(blobs, string(rune('a'+i)))
		require.NoError(t, os.WriteFile(blob, readFile(t, fixture("sharded/"+name)), 0o600))
		require.NoError(t, os.Symlink(blob, filepath.Join(snapshot, name)))
	}
	got, err := arrayio.Load(ndtest.NewManager(t), filepath.Join(snapshot, index))
	require.NoError(t, err)
	assert.Equal(t, expected(t, "testdata")["sharded/"+index], describe(t, got))
}

func TestTheIndexSaysWhichShardHoldsAnArray(t *testing.T) {
	outer := t.TempDir()
	dir := filepath.Join(outer, "model")
	require.NoError(t, os.Mkdir(dir, 0o700))
	const one, two = `{"dtype":"U8","shape":[1],"data_offsets":[0,1]}`, `{"dtype":"U8","shape":[2],"data_offsets":[1,3]}`
	first := safetensors(`{"a":`+one+`,"b":`+two+`}`, 3)
	for name, data := range map[string][]byte{
		"1": first, "2": safetensors(`{"b":`+one+`,"extra":`+two+`}`, 3), "../outside": first, "cut": first[:len(first)-1],
		"pointer": []byte("version https://git-lfs.github.com/spec/v1\n"), "checkpoint": readFile(t, fixture("gpu.pt")),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	load := func(index string) (arrays, error) {
		path := filepath.Join(dir, "index.json")
		require.NoError(t, os.WriteFile(path, []byte(index), 0o600))
		return arrayio.Load(ndtest.NewManager(t), path)
	}

	got, err := load("\ufeff\r\n" + `{"weight_map": {"a": "./1", "b": "2"}}`)
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"a": "uint8 [1] 00", "b": "uint8 [1] 00", "extra": "uint8 [2] 0000"}, describe(t, got))

	open := len(filesIn(t, "/proc/self/fd"))
	for entries, want := range map[string]string{
		`"a": "../outside"`:                "not within the index's folder",
		`"a": "sub/../../outside"`:         "not within the index's folder",
		`"a": "` + outer + `/outside"`:     "not within the index's folder",
		`"a": "1", "b": "3"`:               `shard "3" must be beside its index`,
		`"a": "1", "c": "1"`:               `array "c" in "1", which does not hold it`,
		`"a": "1", "extra": "2"`:           `two arrays are named "b"`,
		`"a": "cut"`:                       `shard "cut": the file is cut short`,
		`"a": "pointer"`:                   "git lfs pull",
		`"a": "index.json"`:                `shard "index.json"`,
		`"a": "1", "weight": "checkpoint"`: "two kinds",
		`"a": `:                            "index of shards is damaged",
		``:                                 "names no shards",
	} {
		_, err := load(`{"weight_map": {` + entries + `}}`)
		assert.ErrorContains(t, err, want, entries)
	}
	assert.LessOrEqual(t, len(filesIn(t, "/proc/self/fd")), open, "a failed load left a shard open")
}
