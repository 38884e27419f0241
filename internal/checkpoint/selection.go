package hub

import (
	"context"
	"encoding/json"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/pkg/errors"
)

const (
	configFile   = "config.json"
	modulesFile  = "modules.json"
	exportedFile = "model.pt2"
	anyWeights   = "weights (model.safetensors, pytorch_model.bin or model.pt2)"

	// maxListBytes bounds a file that is parsed here.
	maxListBytes = 64 << 20
)

// companions are the files that are read beside a network's weights.
var companions = []string{
	configFile, "generation_config.json", "preprocessor_config.json",
	"tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json",
	"vocab.txt", "vocab.json", "merges.txt", "chat_template.jinja",
	modulesFile, "sentence_bert_config.json", "config_sentence_transformers.json",
}

// weightFiles are in order of preference.
var weightFiles = []string{"model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json"}

// moduleNeeds says what a sentence-transformers module cannot work without.
// Others, such as Normalize, may have no folder at all.
var moduleNeeds = map[string]struct{ config, weights bool }{
	"Transformer": {true, true},
	"Dense":       {true, true},
	"LayerNorm":   {true, true},
	"Pooling":     {true, false},
}

// A source is one commit of a model, on the hub or in the cache.
type source interface {
	// filter returns those of the names that exist, in order.
	filter(ctx context.Context, names []string) ([]string, error)
	// local returns a path from which a file that exists can be read.
	local(ctx context.Context, name string) (string, error)
}

// lacking names something without which a model cannot be loaded.
type lacking string

func (l lacking) Error() string { return "it lacks " + string(l) }

// A selection collects the files that make up a model. The same rules choose
// what to download and judge whether the cache is complete.
type selection struct {
	source
	small, weights []string
}

// selectFiles returns the files to have, with the weights last.
func selectFiles(ctx context.Context, from source) ([]string, error) {
	s := &selection{source: from}
	if err := s.addFolder(ctx, ".", companions); err != nil {
		return nil, err
	}
	if len(s.weights) > 0 && !slices.Contains(s.small, configFile) {
		return nil, lacking(configFile)
	}
	exported, err := s.filter(ctx, []string{exportedFile})
	if err != nil {
		return nil, err
	}
	s.weights = append(s.weights, exported...)
	if slices.Contains(s.small, modulesFile) {
		if err := s.addModules(ctx); err != nil {
			return nil, err
		}
	}
	if len(s.weights) == 0 {
		return nil, lacking(anyWeights)
	}
	return append(s.small, s.weights...), nil
}

// addFolder adds those of the names that are in dir, and its best set of weights.
func (s *selection) addFolder(ctx context.Context, dir string, names []string) error {
	found, err := s.filter(ctx, within(dir, names))
	if err != nil {
		return err
	}
	s.small = append(s.small, found...)
	for _, name := range within(dir, weightFiles) {
		switch found, err := s.filter(ctx, []string{name}); {
		case err != nil:
			return err
		case len(found) == 0:
			continue
		case strings.HasSuffix(name, ".index.json"):
			return s.addShards(ctx, name)
		}
		s.weights = append(s.weights, name)
		break
	}
	return nil
}

func (s *selection) addShards(ctx context.Context, name string) error {
	var index struct {
		WeightMap map[string]string `json:"weight_map"`
	}
	if err := s.decode(ctx, name, &index); err != nil {
		return err
	}
	shards := slices.Compact(slices.Sorted(maps.Values(index.WeightMap)))
	if len(shards) == 0 {
		return errors.Errorf("%s names no shards; try another revision", name)
	}
	for _, shard := range shards {
		if !staysInside(shard) {
			return errOutside(name, shard)
		}
	}
	shards = within(path.Dir(name), shards)
	found, err := s.filter(ctx, shards)
	if err != nil {
		return err
	}
	for i, shard := range shards {
		if i == len(found) || found[i] != shard {
			return lacking(shard)
		}
	}
	s.small, s.weights = append(s.small, name), append(s.weights, shards...)
	return nil
}

func (s *selection) addModules(ctx context.Context) error {
	var modules []struct{ Path, Type string }
	if err := s.decode(ctx, modulesFile, &modules); err != nil {
		return err
	}
	hasNetwork := len(s.weights) > 0
	seen := map[string]bool{}
	for _, module := range modules {
		dir, kind := path.Clean(module.Path), strings.TrimPrefix(path.Ext(module.Type), ".")
		switch {
		case dir == "." && !hasNetwork:
			return lacking(anyWeights)
		case dir == "." || seen[dir]:
			continue
		case !staysInside(dir):
			return errOutside(modulesFile, module.Path)
		}
		seen[dir] = true
		names := []string{configFile}
		if kind == "Transformer" { // Older models keep the network and its tokenizer in 0_Transformer.
			names = companions
		}
		before := len(s.weights)
		if err := s.addFolder(ctx, dir, names); err != nil {
			return err
		}
		switch needs, config := moduleNeeds[kind], path.Join(dir, configFile); {
		case needs.config && !slices.Contains(s.small, config):
			return lacking(config)
		case needs.weights && len(s.weights) == before:
			return lacking("the weights of " + dir)
		}
	}
	return nil
}

func (s *selection) decode(ctx context.Context, name string, into any) error {
	local, err := s.local(ctx, name)
	if err != nil {
		return err
	}
	file, err := os.Open(local)
	if err != nil {
		return errors.WithStack(err)
	}
	defer file.Close()
	return errors.Wrapf(json.NewDecoder(io.LimitReader(file, maxListBytes)).Decode(into), "read %s", name)
}

func within(dir string, names []string) []string {
	paths := make([]string, len(names))
	for i, name := range names {
		paths[i] = path.Join(dir, name)
	}
	return paths
}

func errOutside(list, name string) error {
	return errors.Errorf("%s names %q, which is not inside the model's folder; do not use this model", list, name)
}
