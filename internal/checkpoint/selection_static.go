package checkpoint

import "path"

// addStatic adds the files of a static model. It reports false, and adds none, for any other.
func (s *selection) addStatic() (bool, error) {
	modules := staticModules(func(name string, into any) bool { return s.has(name) && s.decode(name, into) == nil })
	if modules == nil {
		return false, nil
	}
	for _, m := range modules {
		if dir := path.Clean(m.Path); dir != "." && !StaysInside(dir) {
			return true, errOutside(ModulesFile, m.Path)
		}
	}
	dir := path.Clean(modules[0].Path)
	config, tokenizer := path.Join(dir, ConfigFile), path.Join(dir, TokenizerFile)
	if err := s.look([]string{config, tokenizer}); err != nil {
		return true, err
	} else if !s.has(tokenizer) {
		return true, Lacking(tokenizer)
	}
	// Each of Python's two libraries asks only for the files that it reads.
	for _, n := range []need{{tokenizer, Present}, {config, Unasked}, {ModulesFile, tolerate(Missing, s.has(config), Absent)}, {SentenceConfigFile, Unasked}} {
		if err := s.add(n); err != nil {
			return true, err
		}
	}
	if found, err := s.addWeights(dir, weightFiles); err != nil {
		return true, err
	} else if !found {
		return true, ErrNoWeights
	}
	for _, m := range modules[1:] {
		if err := s.addStep(path.Clean(m.Path), m.class()); err != nil {
			return true, err
		}
	}
	return true, nil
}
