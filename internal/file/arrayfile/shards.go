package arrayfile

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pkg/errors"
)

const (
	maxShardIndex = 32 << 20
	maxShards     = 10_000
)

// ShardOpener opens a file by its clean path from the index's folder, which the
// path does not leave. The file must stay open while its arrays are read.
type ShardOpener func(name string) (r io.ReaderAt, size int64, err error)

// ErrShardNotNeeded is a [ShardOpener]'s answer for a shard whose arrays are to be left out.
var ErrShardNotNeeded = errors.New("the shard is not needed")

// indexShards reads the JSON that transformers writes beside the shards of a checkpoint:
// model.safetensors.index.json, or pytorch_model.bin.index.json.
func indexShards(r io.ReaderAt, size int64, open ShardOpener) (*File, error) {
	homes, err := readShardIndex(r, size)
	if err != nil {
		return nil, err
	}
	shards := slices.Compact(slices.Sorted(maps.Values(homes)))
	switch {
	case open == nil:
		return nil, errors.New("this is the index of a sharded checkpoint; load it by its path, so that its shards can be found")
	case len(shards) > maxShards:
		return nil, errors.Errorf("the index names more than the limit of %d shards", maxShards)
	}
	whole, found := &File{}, map[string]bool{}
	for _, name := range shards {
		shard, err := indexShard(name, open)
		if errors.Is(err, ErrShardNotNeeded) {
			maps.DeleteFunc(homes, func(_, home string) bool { return home == name })
			continue
		} else if err != nil {
			return nil, err
		}
		if whole.Kind != "" && whole.Kind != shard.Kind {
			return nil, errors.Errorf("the shards are of two kinds: %q is %s, and %q is %s", shards[0], whole.Kind, name, shard.Kind)
		}
		whole.Kind = shard.Kind
		// As in transformers, an array that the index does not list is still read.
		take := func(array string, a *Array, why error) {
			if home, listed := homes[array]; err == nil && (!listed || home == name) {
				found[array], err = true, whole.add(array, a, why)
			}
		}
		for _, a := range shard.Arrays {
			take(a.Name, a, nil)
		}
		for _, out := range shard.LeftOut {
			take(out.Name, nil, out.Why)
		}
		if err != nil {
			return nil, err
		}
	}
	for _, array := range slices.Sorted(maps.Keys(homes)) {
		if !found[array] {
			return nil, errors.Errorf("the index puts array %.200q in %.200q, which does not hold it; get the index and the shards from the same version", array, homes[array])
		}
	}
	return whole, nil
}

// readShardIndex returns the shard of each array.
func readShardIndex(r io.ReaderAt, size int64) (map[string]string, error) {
	text := make([]byte, min(size, maxShardIndex))
	if err := readAt(r, text, 0); err != nil {
		return nil, err
	}
	switch {
	case !bytes.Contains(text, []byte(`"weight_map"`)):
		return nil, ErrUnknown
	case size > maxShardIndex:
		return nil, errors.Errorf("the index has %d bytes, past the limit of %d", size, maxShardIndex)
	}
	var index struct {
		WeightMap map[string]string `json:"weight_map"`
	}
	if err := json.Unmarshal(trimJSON(text), &index); err != nil {
		return nil, errors.Wrap(err, "the index of shards is damaged; copy or download it again")
	}
	if len(index.WeightMap) == 0 {
		return nil, errors.New("the index names no shards")
	}
	for array, shard := range index.WeightMap {
		if !filepath.IsLocal(shard) || strings.ContainsAny(shard, "\\\x00") {
			return nil, errors.Errorf("the index names the shard %.200q, which is not within the index's folder", shard)
		}
		index.WeightMap[array] = path.Clean(shard)
	}
	return index.WeightMap, nil
}

func indexShard(name string, open ShardOpener) (*File, error) {
	r, size, err := open(name)
	if err != nil {
		return nil, errors.Wrapf(err, "shard %.200q must be beside its index", name)
	}
	shard, err := index(r, size, nil)
	switch {
	case errors.Is(err, ErrUnknown), errors.Is(err, ErrModel), err == nil && shard.Kind != Safetensors && shard.Kind != Checkpoint:
		return nil, errors.Errorf("shard %.200q is not a safetensors or torch.save file", name)
	case err == nil:
		err = shard.checkNames()
	}
	return shard, errors.Wrapf(err, "shard %.200q", name)
}

// trimJSON drops the byte order mark and the spaces that an editor may put first.
func trimJSON(text []byte) []byte { return bytes.TrimLeft(text, "\ufeff \t\r\n") }
