package checkpoint

import (
	"slices"

	"github.com/pkg/errors"
)

// Static is a model with no network: a text's vector is the mean of its tokens' rows in a table.
type Static struct {
	Weights *Weights
	// Model2Vec is false for a table that sentence-transformers saved, which reads texts by other rules.
	Model2Vec bool
	// MaxTokens is model2vec's limit, or 0.
	MaxTokens int
	Steps     []Step
}

// The names of a static model's weights. Only the first must be there.
const (
	StaticTable   = "embeddings"
	StaticMapping = "mapping" // each token's row
	StaticFactors = "weights" // by which each token's row is multiplied
)

const staticClass = "StaticEmbedding"

// staticModules returns the modules of a static model, or nil for any other. decode reports whether it could read a file.
func staticModules(decode func(name string, into any) bool) (list []module) {
	if decode(ModulesFile, &list) {
		if len(list) == 0 || list[0].class() != staticClass {
			return nil
		}
		return list
	}
	// model2vec needs no list, and does not fetch it.
	var config struct {
		ModelType string `json:"model_type"`
		DType     string `json:"embedding_dtype"`
	}
	if decode(ConfigFile, &config) && (config.ModelType == "model2vec" || config.ModelType == "" && config.DType != "") {
		return []module{{Type: staticClass}}
	}
	return nil
}

func (f *Folder) staticModules() []module {
	return staticModules(func(name string, into any) bool {
		found, err := f.ReadJSON(name, into)
		return found && err == nil
	})
}

// IsStatic reports whether the folder has a [Static] model.
func (f *Folder) IsStatic() bool { return f.staticModules() != nil }

// Static reads the model, or returns nil if the first module is a network.
func (s *Sentence) Static() (_ *Static, err error) {
	if !s.static {
		return nil, nil
	}
	m := &Static{}
	if m.Weights, err = s.Network.index(weightFiles); err != nil {
		return nil, err
	}
	tensors := m.Weights.Tensors
	m.Model2Vec = tensors["embedding.weight"] == nil
	if !m.Model2Vec {
		m.Weights.Tensors = map[string]*Weight{StaticTable: tensors["embedding.weight"]}
	}
	switch table := m.Weights.Tensors[StaticTable]; {
	case tensors["embeddings.indices"] != nil:
		return nil, errors.New("this is one of model2vec's sparse models, which ndtorch does not implement")
	case table == nil || len(table.Shape) != 2 || table.Len() == 0:
		return nil, errors.Errorf("the weights have no matrix named %q or \"embedding.weight\"", StaticTable)
	}
	if m.Steps, err = s.steps(s.after); err != nil || !m.Model2Vec {
		return m, err
	}
	return m, m.readConfig(s.Network)
}

// readConfig is for model2vec, whose config says whether to normalise.
func (m *Static) readConfig(f *Folder) error {
	config := struct {
		Normalize bool
		MaxTokens *int `json:"max_length"` // null for no limit
	}{MaxTokens: new(512)}
	if found, err := f.ReadJSON(ConfigFile, &config); err != nil {
		return err
	} else if !found {
		return errMissing(ConfigFile)
	}
	if config.MaxTokens != nil {
		if m.MaxTokens = *config.MaxTokens; m.MaxTokens < 1 {
			return errors.Errorf("%s sets max_length to %d; it must be at least 1, or null", ConfigFile, m.MaxTokens)
		}
	}
	if slices.ContainsFunc(m.Steps, func(step Step) bool { _, ok := step.(Dense); return ok }) {
		return errors.Errorf("%s has a module Dense, which model2vec would leave out; save the model with sentence-transformers", ModulesFile)
	}
	m.Steps = nil
	if config.Normalize {
		m.Steps = []Step{Normalize{}}
	}
	return nil
}

// Tokens returns how many tokens the model has rows for.
func (m *Static) Tokens() int {
	if mapping := m.Weights.Tensors[StaticMapping]; mapping != nil {
		return mapping.Len()
	}
	return m.Weights.Tensors[StaticTable].Shape[0]
}
