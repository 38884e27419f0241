package checkpoint

import (
	"path"
	"slices"
	"strings"

	"github.com/pkg/errors"
)

// Vectors is how sentence-transformers makes one vector of a text's tokens.
type Vectors struct {
	// Pooling has the modes, whose vectors lie end to end.
	Pooling []Pooling
	// SkipsPrompt leaves a prompt's tokens out of the pooling.
	SkipsPrompt bool
	Steps       []Step
}

// Pooling is a mode, by sentence-transformers' name.
type Pooling string

// The modes of pooling.
const (
	FirstToken   Pooling = "cls"
	LastToken    Pooling = "lasttoken"
	Largest      Pooling = "max"
	Mean         Pooling = "mean"
	RootMean     Pooling = "mean_sqrt_len_tokens"
	WeightedMean Pooling = "weightedmean"
)

// Step is a module that works on whole vectors: a [Dense] or a [Normalize].
type Step any

// Normalize gives a vector the length 1.
type Normalize struct{}

// Dense is a linear layer and its activation.
type Dense struct {
	Outputs  int  `json:"out_features"`
	Biased   bool `json:"bias"`
	Residual bool `json:"use_residual"`
	// Activation is named as transformers names it.
	Activation string   `json:"activation_function"`
	Weights    *Weights `json:"-"`
}

// Vectors reads the modules that follow a network, whose config may be nil.
func (s *Sentence) Vectors(config *Config) (*Vectors, error) {
	v, modules := &Vectors{}, s.after
	var err error
	if s.Pools() {
		err, modules = v.readPooling(s.top, modules[0]), modules[1:]
	} else {
		err = v.choosePooling(config)
	}
	if err != nil {
		return nil, err
	}
	v.Steps, err = s.steps(modules)
	return v, err
}

func (s *Sentence) steps(modules []module) (steps []Step, err error) {
	for _, m := range modules {
		var step Step
		switch m.class() {
		case "Normalize":
			step, err = Normalize{}, checkWiring(s.top, m)
		case "Dense":
			step, err = readDense(s.top, m)
		case "Dropout":
			continue
		default:
			err = m.unimplemented()
		}
		if err != nil {
			return nil, err
		}
		steps = append(steps, step)
	}
	return steps, nil
}

// choosePooling is for a plain checkpoint. Python goes by the name of its class alone.
func (v *Vectors) choosePooling(config *Config) error {
	v.Pooling = []Pooling{Mean}
	if config == nil || !strings.HasSuffix(config.Class(), "ForCausalLM") {
		return nil
	}
	settings := struct {
		Causal bool `json:"is_causal"`
	}{true}
	if err := config.Decode(&settings); err != nil || !settings.Causal {
		return err
	}
	v.Pooling = []Pooling{LastToken}
	return nil
}

type poolingFlag struct {
	mode Pooling
	key  string
}

// poolingFlags are how older files choose modes, in the order that their vectors are joined.
var poolingFlags = []poolingFlag{
	{FirstToken, "pooling_mode_cls_token"}, {Largest, "pooling_mode_max_tokens"}, {Mean, "pooling_mode_mean_tokens"},
	{RootMean, "pooling_mode_mean_sqrt_len_tokens"}, {WeightedMean, "pooling_mode_weightedmean_tokens"}, {LastToken, "pooling_mode_lasttoken"},
}

func (v *Vectors) readPooling(f *Folder, m module) error {
	name := path.Join(m.Path, ConfigFile)
	var settings map[string]any
	if found, err := f.ReadJSON(name, &settings); err != nil {
		return err
	} else if !found {
		return errMissing(name)
	}
	named, isList := settings["pooling_mode"].([]any)
	if !isList && settings["pooling_mode"] != nil {
		named = []any{settings["pooling_mode"]}
	}
	for _, mode := range named {
		i := slices.IndexFunc(poolingFlags, func(flag poolingFlag) bool { return string(flag.mode) == mode })
		if i < 0 {
			return errors.Errorf("%s has the pooling mode %v, which ndtorch does not implement", name, mode)
		}
		v.Pooling = append(v.Pooling, poolingFlags[i].mode)
	}
	for _, flag := range poolingFlags {
		if named == nil && settings[flag.key] == true {
			v.Pooling = append(v.Pooling, flag.mode)
		}
	}
	if v.Pooling == nil {
		v.Pooling = []Pooling{Mean}
	}
	v.SkipsPrompt = settings["include_prompt"] == false
	return nil
}

// checkWiring returns an error unless a module takes the text's vector and gives it back.
func checkWiring(f *Folder, m module) error {
	name := path.Join(m.Path, ConfigFile)
	var wiring struct {
		From string `json:"module_input_name"`
		To   string `json:"module_output_name"`
	}
	if _, err := f.ReadJSON(name, &wiring); err != nil {
		return err
	}
	isVector := func(name string) bool { return name == "" || name == "sentence_embedding" }
	if !isVector(wiring.From) || !isVector(wiring.To) {
		return errors.Errorf("%s connects its module in a way that ndtorch does not implement", name)
	}
	return nil
}

func readDense(f *Folder, m module) (d Dense, err error) {
	if err := checkWiring(f, m); err != nil {
		return d, err
	}
	d = Dense{Biased: true, Activation: "torch.nn.Tanh"}
	if _, err := f.ReadJSON(path.Join(m.Path, ConfigFile), &d); err != nil {
		return d, err
	}
	if d.Activation, err = Activation(d.Activation); err != nil {
		return d, err
	}
	d.Weights, err = f.sub(m.Path).index(weightFiles)
	return d, errors.WithMessage(err, m.Path)
}

var torchActivations = map[string]string{".Identity": "linear", ".ReLU": "relu", ".GELU": "gelu", ".Sigmoid": "sigmoid", ".Tanh": "tanh"}

// Activation returns transformers' name for a class in torch.nn.
func Activation(class string) (string, error) {
	name := torchActivations[path.Ext(class)]
	if name == "" || !strings.HasPrefix(class, "torch.") {
		return "", errors.Errorf("the checkpoint has the activation %.100s, which ndtorch does not implement", class)
	}
	return name, nil
}
