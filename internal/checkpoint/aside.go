package checkpoint

import (
	"io"
	"path"
	"slices"
	"strings"

	"github.com/ndtorch/ndtorch/internal/file/arrayfile"
)

// aside has the starts of the names of some weights that no family reads. A shard with no others need not be there.
type aside []string

// asideIn goes by a config's model_type. Qwen3.5 also stores a model for images, and layers that guess further tokens.
func asideIn(modelType string) aside {
	if modelType == "qwen3_5" || modelType == "qwen3_5_text" {
		return aside{"model.visual.", "mtp."}
	}
	return nil
}

func (a aside) has(weight string) bool {
	return slices.ContainsFunc(a, func(start string) bool { return strings.HasPrefix(weight, start) })
}

// shardIndex is the file that says which shard has each weight.
type shardIndex struct {
	WeightMap map[string]string `json:"weight_map"`
}

// needed returns the shards that have any other weights, in order.
func (a aside) needed(index shardIndex) (shards []string) {
	for weight, shard := range index.WeightMap {
		if !a.has(weight) {
			shards = append(shards, shard)
		}
	}
	slices.Sort(shards)
	return slices.Compact(shards)
}

// shardOpener opens those of an index, and passes over one that is missing and not needed.
func (f *Folder) shardOpener(indexName string, a aside) arrayfile.ShardOpener {
	return func(name string) (io.ReaderAt, int64, error) {
		var index shardIndex
		if a != nil && !f.Has(name) {
			_, err := f.ReadJSON(indexName, &index)
			if err == nil && !slices.ContainsFunc(a.needed(index), func(shard string) bool { return path.Clean(shard) == name }) {
				return nil, 0, arrayfile.ErrShardNotNeeded
			}
		}
		return f.OpenFile(name)
	}
}
