package checkpoint

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/pkg/errors"
)

// Update is what a LoRA adds to a layer: Scale times the product of Up and Down.
type Update struct {
	Down, Up *Weight
	Scale    float64
	// Bias, which is scaled too, and Magnitude may be nil. With the latter, each output's weights get that length (DoRA).
	Bias, Magnitude *Weight
}

// Adapter is a LoRA as PEFT saves it.
type Adapter struct {
	Base string `json:"base_model_name_or_path"`
	Task string `json:"task_type"`

	Kind        string          `json:"peft_type"`
	Alpha       float64         `json:"lora_alpha"`
	OtherAlphas json.RawMessage `json:"alpha_pattern"`
	RootOfRank  bool            `json:"use_rslora"`
	DoRA        bool            `json:"use_dora"`
	Start       any             `json:"init_lora_weights"`
	Replaces    []string        `json:"modules_to_save"`

	folder *Folder
}

// Adapter returns the folder's adapter, or nil if it has none.
func (f *Folder) Adapter() (*Adapter, error) {
	var text json.RawMessage
	if found, err := f.ReadJSON(AdapterConfigFile, &text); !found || err != nil {
		return nil, err
	}
	a := &Adapter{Alpha: 8, folder: f}
	var settings map[string]any
	if err := cmp.Or(Unmarshal(text, a), Unmarshal(text, &settings)); err != nil {
		return nil, errors.WithMessagef(err, "%s is not as PEFT writes it", AdapterConfigFile)
	}
	return a, a.check(settings)
}

var (
	// variantKey matches the settings that choose a kind of LoRA, those of later versions of PEFT included.
	variantKey = regexp.MustCompile(`^use_|_config$|^(alora_invocation_tokens|layer_replication|target_parameters|trainable_token_indices)$`)
	plainKeys  = []string{"use_rslora", "use_dora", "eva_config", "runtime_config", "megatron_config"}
	// plainStarts are the first values of a LoRA that leave the base model's weights as they are.
	plainStarts = []any{nil, true, false, "gaussian", "eva", "orthogonal"}
)

func (a *Adapter) check(settings map[string]any) error {
	refuse := func(key string) error {
		return errors.Errorf("%v; merge the adapter in Python, with merge_and_unload", unimplemented(AdapterConfigFile, key, settings[key]))
	}
	if a.Kind != "LORA" {
		return refuse("peft_type")
	}
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if variantKey.MatchString(key) && !slices.Contains(plainKeys, key) && !isEmpty(settings[key]) {
			return refuse(key)
		}
	}
	if !slices.Contains(plainStarts, a.Start) {
		return refuse("init_lora_weights")
	}
	return nil
}

// isEmpty reports whether Python takes a value from JSON as false.
func isEmpty(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return len(value) == 0
	case []any:
		return len(value) == 0
	}
	return value == nil || value == false || value == "" || value == 0.0
}

// loraName matches the name of a LoRA's tensor, and gives its layer and its part.
var loraName = regexp.MustCompile(`^(.*)\.(lora_[AB]\.weight|lora_embedding_[AB]|lora_B\.bias|lora_magnitude_vector(?:\.weight)?)$`)

// Apply adds the adapter to some weights, whose names came from rename.
func (a *Adapter) Apply(w *Weights, rename func(string) string) error {
	if w.Quantization != nil {
		return errors.New("the checkpoint is quantized, and an adapter cannot be merged into rounded weights; " +
			"give the adapter and the original checkpoint to `ndtorch quantize --adapter`")
	}
	file, err := a.folder.index(adapterFiles)
	if err != nil {
		return errors.WithMessage(err, "the adapter")
	}
	stored := file.Tensors
	w.Task = a.Task
	alphaOf, err := a.alphas()
	if err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(stored)) {
		weight, name := stored[key], strings.TrimPrefix(key, "base_model.model.")
		weight.Adapted = true
		if w.aside.has(name) {
			continue
		}
		if strings.HasPrefix(rename(name), "pooler.") && w.Tensors["pooler.dense.weight"] == nil && !a.replaces(name) {
			continue // Python made up a pooler for the base model, and no vector comes from it.
		}
		if match := loraName.FindStringSubmatch(name); match != nil {
			layer := rename(match[1] + ".weight")
			if w.Tensors[layer] == nil {
				return errors.Errorf("the adapter changes %.200q, which this model lacks; it was made for %.200q", match[1], a.Base)
			}
			a.addPart(w, strings.TrimSuffix(layer, ".weight"), match[2], weight, alphaOf(match[1]))
			continue
		}
		own := rename(strings.Replace(name, ".base_layer.", ".", 1))
		switch {
		case a.replaces(name):
			w.Tensors[own] = weight
		case w.Tensors[own] != nil: // Python loads it into the model's own tensor, so a name that is tied to that follows.
			*w.Tensors[own] = *weight
		default:
			return errors.Errorf("the adapter has %.200q, which is neither part of a LoRA nor a weight of this model; it was made for %.200q", name, a.Base)
		}
	}
	if len(stored) == 0 {
		return errors.New("the adapter has no tensors; save it again")
	}
	for _, layer := range slices.Sorted(maps.Keys(w.Updates)) {
		if u := w.Updates[layer]; u.Down == nil || u.Up == nil || a.DoRA != (u.Magnitude != nil) {
			return errors.Errorf("the adapter's tensors for %.200q are not those that %s describes; save it again", layer, AdapterConfigFile)
		}
	}
	return nil
}

func (a *Adapter) addPart(w *Weights, layer, part string, weight *Weight, alpha float64) {
	if w.Updates[layer] == nil {
		w.Updates[layer] = &Update{}
	}
	u := w.Updates[layer]
	switch part {
	case "lora_A.weight", "lora_embedding_A":
		rank := 1.0
		if len(weight.Shape) > 0 {
			rank = float64(weight.Shape[0])
		}
		if a.RootOfRank {
			rank = math.Sqrt(rank)
		}
		u.Down, u.Scale = weight, alpha/rank
	case "lora_B.weight", "lora_embedding_B":
		u.Up = weight
	case "lora_B.bias":
		u.Bias = weight
	default:
		u.Magnitude = weight
	}
}

// taskModules are trained whole for a task. Older versions of PEFT did not list them.
var taskModules = map[string][]string{"SEQ_CLS": {"classifier", "score"}, "TOKEN_CLS": {"classifier", "score"}, "QUESTION_ANS": {"qa_outputs"}}

// replaces reports whether a tensor belongs to a module that was trained whole, such as a new head.
func (a *Adapter) replaces(name string) bool {
	modules := slices.Concat(a.Replaces, taskModules[a.Task])
	return slices.ContainsFunc(modules, func(module string) bool { return strings.Contains(name, module+".") })
}

// alphas returns what gives a layer's alpha: that of the first pattern that matches its name.
func (a *Adapter) alphas() (func(layer string) float64, error) {
	var alphas map[string]float64
	if a.OtherAlphas != nil {
		if err := Unmarshal(a.OtherAlphas, &alphas); err != nil {
			return nil, errors.WithMessagef(err, "%s is not as PEFT writes it", AdapterConfigFile)
		}
	}
	keys := keysInOrder(a.OtherAlphas)
	patterns := make([]*regexp.Regexp, len(keys))
	for i, key := range keys {
		var err error
		if patterns[i], err = regexp.Compile(`^(.*\.)?(` + key + `)$`); err != nil {
			return nil, unimplemented(AdapterConfigFile, "alpha_pattern", key)
		}
	}
	return func(layer string) float64 {
		if i := slices.IndexFunc(patterns, func(p *regexp.Regexp) bool { return p.MatchString(layer) }); i >= 0 {
			return alphas[keys[i]]
		}
		return a.Alpha
	}, nil
}

// keysInOrder returns the keys of a JSON object of numbers.
func keysInOrder(object json.RawMessage) (keys []string) {
	tokens := json.NewDecoder(strings.NewReader(string(object)))
	for token, err := tokens.Token(); err == nil; token, err = tokens.Token() {
		if key, ok := token.(string); ok {
			keys = append(keys, key)
		}
	}
	return keys
}

// Changed reports whether a LoRA adds to the weight of this name.
func (w *Weights) Changed(name string) bool {
	if layer, isBias := strings.CutSuffix(name, ".bias"); isBias {
		return w.Updates[layer] != nil && w.Updates[layer].Bias != nil
	}
	layer, isWeight := strings.CutSuffix(name, ".weight")
	return isWeight && w.Updates[layer] != nil
}
