package pipeline

import (
	"math"
	"path"
	"slices"

	"github.com/pkg/errors"
)

// pooling makes one vector of a text's tokens: that of each mode, end to end.
type pooling struct {
	modes       []string
	skipsPrompt bool
}

// poolingFlags are how older files choose modes, in the order that their vectors are joined.
var poolingFlags = [][2]string{
	{"cls", "pooling_mode_cls_token"}, {"max", "pooling_mode_max_tokens"}, {"mean", "pooling_mode_mean_tokens"},
	{"mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens"}, {"weightedmean", "pooling_mode_weightedmean_tokens"},
	{"lasttoken", "pooling_mode_lasttoken"},
}

func readPooling(dir string, m module) (p pooling, err error) {
	name := path.Join(m.Path, "config.json")
	var settings map[string]any
	if found, err := folderAt(dir).ReadJSON(name, &settings); err != nil {
		return p, err
	} else if !found {
		return p, errors.Errorf("%s is missing; copy or fetch the whole checkpoint", name)
	}
	named, isList := settings["pooling_mode"].([]any)
	if !isList && settings["pooling_mode"] != nil {
		named = []any{settings["pooling_mode"]}
	}
	for _, mode := range named {
		i := slices.IndexFunc(poolingFlags, func(flag [2]string) bool { return flag[0] == mode })
		if i < 0 {
			return p, errors.Errorf("%s has the pooling mode %v, which ndtorch does not implement", name, mode)
		}
		p.modes = append(p.modes, poolingFlags[i][0])
	}
	for _, flag := range poolingFlags {
		if named == nil && settings[flag[1]] == true {
			p.modes = append(p.modes, flag[0])
		}
	}
	if p.modes == nil {
		p.modes = []string{"mean"}
	}
	p.skipsPrompt = settings["include_prompt"] == false
	return p, nil
}

// apply leaves out the first tokens, which are a prompt's, but always keeps one.
func (p pooling) apply(out result, skipped int) []float32 {
	if !out.perToken {
		return slices.Clone(out.values)
	}
	tokens := len(out.values) / out.width
	skipped = min(skipped, tokens-1)
	token := func(i int) []float32 { return out.values[i*out.width:][:out.width] }
	vector := make([]float32, len(p.modes)*out.width)
	for i, mode := range p.modes {
		part := vector[i*out.width:][:out.width]
		switch copy(part, token(skipped)); mode {
		case "cls":
		case "lasttoken":
			copy(part, token(tokens-1))
		case "max":
			for t := skipped + 1; t < tokens; t++ {
				for j, x := range token(t) {
					part[j] = max(part[j], x)
				}
			}
		default:
			clear(part)
			var total float32
			for t := skipped; t < tokens; t++ {
				weight := float32(1)
				if mode == "weightedmean" {
					weight += float32(t)
				}
				total += weight
				for j, x := range token(t) {
					part[j] += weight * x
				}
			}
			if mode == "mean_sqrt_len_tokens" {
				total = float32(math.Sqrt(float64(total)))
			}
			divide(part, total)
		}
	}
	return vector
}

func divide(vector []float32, by float32) {
	for i := range vector {
		vector[i] /= by
	}
}

// normalize gives a vector the length 1, in place.
func normalize(vector []float32) []float32 {
	divide(vector, float32(max(math.Sqrt(dot(vector, vector)), 1e-12)))
	return vector
}

func dot(a, b []float32) (sum float64) {
	for i, x := range a {
		sum += float64(x) * float64(b[i])
	}
	return sum
}
