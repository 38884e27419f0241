package checkpoint

import (
	"path"
	"slices"
	"strings"

	"github.com/pkg/errors"
)

// ErrNoWeights is the error for a source that has no network at all.
const ErrNoWeights = Lacking("weights (model.safetensors, pytorch_model.bin, adapter_model.safetensors or model.pt2)")

// Select returns the files that make up a model, with the weights last. The same rules choose what to
// download and judge whether a cache is whole. If the source has only a part, the error is a [Lacking].
func Select(from Source) ([]string, error) {
	s := &selection{source: from, known: map[string]Presence{}}
	if err := s.look(append(networkFiles("."), ModulesFile, SentenceConfigFile)); err != nil {
		return nil, err
	}
	if static, err := s.addStatic(); err != nil {
		return nil, err
	} else if static {
		return append(s.small, s.weights...), nil
	}
	root, err := s.addNetwork(".")
	if err != nil {
		return nil, err
	}
	if err := s.add(root.modulesNeed()); err != nil {
		return nil, err
	}
	if err := s.add(need{SentenceConfigFile, tolerate(Absent, root.modular, Missing)}); err != nil {
		return nil, err
	}
	if root.modular {
		if err := s.addModules(); err != nil {
			return nil, err
		}
	}
	if len(s.weights) == 0 {
		return nil, ErrNoWeights
	}
	return append(s.small, s.weights...), nil
}

type selection struct {
	source         Source
	known          map[string]Presence
	small, weights []string
}

// networkFiles are those of a network's folder that are worth asking for at once.
func networkFiles(dir string) []string {
	names := []string{ConfigFile, weightFiles[0], AdapterConfigFile, ProgramFile}
	for _, need := range (traits{}).needs() {
		names = append(names, need.name)
	}
	return within(dir, names)
}

// look asks the source about those of the names that are new.
func (s *selection) look(names []string) error {
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		_, ok := s.known[name]
		return ok
	})
	answers, err := s.source.Look(names)
	if err != nil {
		return err
	}
	for i, name := range names {
		s.known[name] = answers[i]
	}
	return nil
}

// has is for a name that has been looked up.
func (s *selection) has(name string) bool {
	presence, ok := s.known[name]
	return ok && presence == Present
}

// add takes a file that has been looked up, if it is there.
func (s *selection) add(n need) error {
	if s.known[n.name] > n.tolerated {
		return s.lacking(n.name)
	}
	if s.has(n.name) {
		s.small = append(s.small, n.name)
	}
	return nil
}

func (s *selection) lacking(name string) error {
	if presence := s.known[name]; presence == Unrecorded || presence == Unasked {
		return Lacking(name + ", which would change the results if the model has one")
	}
	return Lacking(name)
}

// first returns the first of the names that is present. If there is none, it returns the one most in doubt.
func (s *selection) first(names []string) (string, error) {
	if err := s.look(names[:1]); err != nil || s.has(names[0]) {
		return names[0], err
	}
	if err := s.look(names); err != nil {
		return "", err
	}
	if i := slices.IndexFunc(names, s.has); i >= 0 {
		return names[i], nil
	}
	return slices.MaxFunc(names, func(a, b string) int { return int(s.known[a] - s.known[b]) }), nil
}

// addNetwork adds a folder as transformers saves it.
func (s *selection) addNetwork(dir string) (traits, error) {
	if err := s.look(networkFiles(dir)); err != nil {
		return traits{}, err
	}
	config, err := s.addConfigAndWeights(dir)
	if err != nil {
		return traits{}, err
	}
	if err := s.addAdapter(dir); err != nil {
		return traits{}, err
	}
	if program := path.Join(dir, ProgramFile); s.has(program) {
		s.weights = append(s.weights, program)
		export := path.Join(dir, ExportFile)
		if err := s.look([]string{export}); err != nil {
			return traits{}, err
		} else if err := s.add(need{export, Unasked}); err != nil {
			return traits{}, err
		}
	} else if s.known[program] == Missing {
		return traits{}, Lacking(program)
	}
	t := traits{
		purpose:       config.purpose(),
		modular:       s.has(ModulesFile),
		hasVocabulary: slices.ContainsFunc(within(dir, []string{TokenizerFile, WordsFile, PiecesFile}), s.has),
		hasTokenizer:  s.has(path.Join(dir, TokenizerFile)),
		hasSettings:   s.has(path.Join(dir, TokenizerConfigFile)),
	}
	if !t.hasTokenizer || config.runsSentencePiece() {
		found, err := s.addSentencePiece(dir)
		if err != nil {
			return t, err
		}
		t.hasVocabulary = t.hasVocabulary || found
	}
	for _, n := range t.needs() {
		if err := s.add(need{path.Join(dir, n.name), n.tolerated}); err != nil {
			return t, err
		}
	}
	return t, nil
}

// addSentencePiece adds whichever of its files dir has. Python asks only for those of one class.
func (s *selection) addSentencePiece(dir string) (found bool, err error) {
	names := within(dir, SentencePieceFiles)
	if err := s.look(names); err != nil {
		return false, err
	}
	for _, name := range names {
		if err := s.add(need{name, Unasked}); err != nil {
			return false, err
		}
	}
	return slices.ContainsFunc(names, s.has), nil
}

func (s *selection) addConfigAndWeights(dir string) (config outline, err error) {
	name := path.Join(dir, ConfigFile)
	if s.has(name) {
		if err := s.decode(name, &config); err != nil {
			return config, err
		}
	}
	if config.Weights != "" && !StaysInside(config.Weights) {
		return config, errOutside(name, config.Weights)
	}
	found, err := s.addWeights(dir, networkWeights(config.Weights), asideIn(config.Type)...)
	switch {
	case err != nil:
		return config, err
	case found && !s.has(name):
		return config, Lacking(name)
	case !found && config.Weights != "" && !s.has(path.Join(dir, ProgramFile)):
		return config, Lacking(path.Join(dir, config.Weights))
	}
	return config, s.add(need{name, Unasked})
}

// addWeights adds the first of the candidates that dir has, with its shards if it is an index, but for those left aside.
func (s *selection) addWeights(dir string, candidates []string, leftAside ...string) (found bool, err error) {
	name, err := s.first(within(dir, candidates))
	switch {
	case err != nil:
		return false, err
	case !s.has(name):
		return false, s.add(need{name, Unasked})
	case strings.HasSuffix(name, ".index.json"):
		return true, s.addShards(dir, name, leftAside)
	}
	s.weights = append(s.weights, name)
	return true, nil
}

func (s *selection) addShards(dir, name string, leftAside aside) error {
	var index shardIndex
	if err := s.decode(name, &index); err != nil {
		return err
	}
	shards := leftAside.needed(index)
	if len(shards) == 0 {
		return errors.Errorf("%s names no shards; try another revision", name)
	}
	for _, shard := range shards {
		if !StaysInside(shard) {
			return errOutside(name, shard)
		}
	}
	shards = within(dir, shards)
	if err := s.look(shards); err != nil {
		return err
	}
	for _, shard := range shards {
		if !s.has(shard) {
			return Lacking(shard)
		}
	}
	s.small, s.weights = append(s.small, name), append(s.weights, shards...)
	return nil
}

// addAdapter adds both halves of an adapter, or neither. Python asks for one only where PEFT is installed.
func (s *selection) addAdapter(dir string) error {
	config := path.Join(dir, AdapterConfigFile)
	if s.known[config] == Absent {
		return nil
	}
	found, err := s.addWeights(dir, adapterFiles)
	switch {
	case err != nil:
		return err
	case found && !s.has(config):
		return Lacking(config)
	case !found && s.has(config):
		return Lacking(path.Join(dir, adapterFiles[0]))
	}
	return s.add(need{config, Unasked})
}

func (s *selection) addModules() error {
	var modules []module
	if err := s.decode(ModulesFile, &modules); err != nil {
		return err
	}
	rootHasWeights := len(s.weights) > 0
	seen := map[string]bool{}
	for _, module := range modules {
		dir, class := path.Clean(module.Path), strings.TrimPrefix(path.Ext(module.Type), ".")
		if seen[dir] {
			continue
		}
		seen[dir] = true
		var err error
		switch {
		case dir == "." && !rootHasWeights:
			err = ErrNoWeights
		case dir == ".":
			err = s.addTransformerSettings(dir)
		case !StaysInside(dir):
			err = errOutside(ModulesFile, module.Path)
		case module.isNetwork(): // Older models keep the network and its tokenizer in 0_Transformer.
			err = s.addTransformer(dir)
		default:
			err = s.addStep(dir, class)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *selection) addTransformer(dir string) error {
	before := len(s.weights)
	if _, err := s.addNetwork(dir); err != nil {
		return err
	}
	if len(s.weights) == before {
		return Lacking("the weights of " + dir)
	}
	return s.addTransformerSettings(dir)
}

func (s *selection) addTransformerSettings(dir string) error {
	name, err := s.first(within(dir, TransformerFiles))
	if err != nil {
		return err
	}
	return s.add(need{name, Absent})
}

// addStep adds a module that follows the network.
func (s *selection) addStep(dir, class string) error {
	needs, listed := moduleNeeds[class]
	config := path.Join(dir, ConfigFile)
	if err := s.look([]string{config}); err != nil {
		return err
	}
	if needs.config && !s.has(config) {
		return Lacking(config)
	}
	if needs.weights || !listed {
		found, err := s.addWeights(dir, weightFiles)
		if err != nil {
			return err
		}
		if needs.weights && !found {
			return Lacking("the weights of " + dir)
		}
	}
	return s.add(need{config, Unasked})
}

func (s *selection) decode(name string, into any) error {
	text, err := (&Folder{fsys: s.source, dir: "."}).ReadFile(name)
	if err != nil {
		return err
	}
	return errors.WithMessagef(Unmarshal(text, into), "read %s", name)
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
