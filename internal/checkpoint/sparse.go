package checkpoint

import (
	"path"

	"github.com/pkg/errors"
)

// Splade is how sentence-transformers makes a weight for each word of the vocabulary, from a text's logits of masked words.
type Splade struct {
	// Sums adds up the tokens' weights. Otherwise a word has its largest.
	Sums bool
	// Logarithms is how many times a logit above 0 goes through log(1 + x).
	Logarithms int
}

// IsSparse reports whether a module weighs the words of the vocabulary.
func (s *Sentence) IsSparse() bool { return len(s.after) > 0 && s.after[0].class() == "SpladePooling" }

// Splade reads the module that follows a network. A plain checkpoint has the usual one.
func (s *Sentence) Splade() (Splade, error) {
	switch {
	case !s.Listed():
		return Splade{Logarithms: 1}, nil
	case !s.IsSparse():
		return Splade{}, errors.Errorf("%s has no module SpladePooling after the network", ModulesFile)
	case len(s.after) > 1:
		return Splade{}, s.after[1].unimplemented()
	}
	name := path.Join(s.after[0].Path, ConfigFile)
	settings := struct {
		Strategy   string `json:"pooling_strategy"`
		Activation string `json:"activation_function"`
	}{"max", "relu"}
	if found, err := s.top.ReadJSON(name, &settings); err != nil {
		return Splade{}, err
	} else if !found {
		return Splade{}, errMissing(name)
	}
	logarithms := map[string]int{"relu": 1, "log1p_relu": 2}[settings.Activation]
	if logarithms == 0 {
		return Splade{}, errors.Errorf("%s has the activation %.40q, which ndtorch does not implement", name, settings.Activation)
	} else if settings.Strategy != "max" && settings.Strategy != "sum" {
		return Splade{}, errors.Errorf("%s has the pooling strategy %.40q, which ndtorch does not implement", name, settings.Strategy)
	}
	return Splade{settings.Strategy == "sum", logarithms}, nil
}

func errMissing(name string) error {
	return errors.Errorf("%s is missing; copy or fetch the whole checkpoint", name)
}
