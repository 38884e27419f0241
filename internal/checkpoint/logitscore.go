package checkpoint

import (
	"path"

	"github.com/pkg/errors"
)

// ScoresLogits reports whether a LogitScore module makes a score of a language model's logits for its next token.
func (s *Sentence) ScoresLogits() bool { return len(s.after) > 0 && s.after[0].class() == "LogitScore" }

// ScoredTokens returns that module's token for yes, and then the one for no if it has one.
func (s *Sentence) ScoredTokens() ([]int, error) {
	if len(s.after) > 1 {
		return nil, s.after[1].unimplemented()
	}
	var c struct {
		Yes *int `json:"true_token_id"`
		No  *int `json:"false_token_id"`
	}
	name := path.Join(s.after[0].Path, ConfigFile)
	if _, err := s.top.ReadJSON(name, &c); err != nil {
		return nil, err
	}
	switch {
	case c.Yes == nil:
		return nil, errors.Errorf("the LogitScore module needs a true_token_id in %s", name)
	case c.No == nil:
		return []int{*c.Yes}, nil
	}
	return []int{*c.Yes, *c.No}, nil
}
