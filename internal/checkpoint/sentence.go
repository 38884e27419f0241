package checkpoint

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pkg/errors"
)

// Sentence is what sentence-transformers keeps beside a network. For a plain checkpoint, it has only Network and the default Messages.
type Sentence struct {
	// Network is the folder of the network and its tokenizer.
	Network *Folder `json:"-"`
	// Transformer says how a text is given to the network.
	Transformer Transformer `json:"-"`

	Prompts          map[string]string `json:"prompts"`
	DefaultPrompt    string            `json:"default_prompt_name"`
	Dimensions       int               `json:"truncate_dim"`
	ActiveDimensions int               `json:"max_active_dims"`
	Activation       string            `json:"activation_fn"`

	top    *Folder  // nil for a plain checkpoint
	after  []module // those that follow the network
	static bool     // The first module is a table.
}

// Transformer is the settings of the first module.
type Transformer struct {
	MaxTokens int  `json:"max_seq_length"`
	Lowers    bool `json:"do_lower_case"`
	// Messages is nil if a text never goes through a chat template.
	Messages *Messages `json:"-"`
}

type module struct{ Type, Path string }

// class returns the name of one of the library's own modules, and the whole of any other's.
func (m module) class() string {
	if strings.HasPrefix(m.Type, "sentence_transformers.") {
		return path.Ext(m.Type)[1:]
	}
	return m.Type
}

// isNetwork reports whether the module is a folder that transformers saved.
func (m module) isNetwork() bool {
	return slices.Contains([]string{"Transformer", "MLMTransformer", "CLIPModel"}, m.class())
}

func (m module) unimplemented() error {
	return errors.Errorf("%s has the module %.100s at a place where ndtorch does not implement it", ModulesFile, m.Type)
}

// Sentence reads the folder as sentence-transformers does.
func (f *Folder) Sentence() (*Sentence, error) {
	s := &Sentence{Network: f}
	list := f.staticModules()
	s.static = list != nil
	if found, err := f.ReadJSON(ModulesFile, &list); !found && !s.static || err != nil {
		s.Transformer.Messages = defaultMessages()
		return s, err
	}
	for _, m := range list {
		if m.Path != "" && !filepath.IsLocal(m.Path) {
			return nil, errors.Errorf("%s names the folder %.200q, which is not within the checkpoint", ModulesFile, m.Path)
		}
	}
	if len(list) == 0 {
		return nil, errors.Errorf("%s lists no modules", ModulesFile)
	} else if !list[0].isNetwork() && !s.static {
		return nil, list[0].unimplemented()
	}
	if _, err := f.ReadJSON(SentenceConfigFile, s); err != nil {
		return nil, err
	}
	s.top, s.Network, s.after = f, f.sub(list[0].Path), list[1:]
	return s, s.Transformer.read(s.Network)
}

// Listed reports whether the folder lists its modules.
func (s *Sentence) Listed() bool { return s.top != nil }

// Folders returns the path of the folder that lists the modules, and the names in it of those that follow the network.
func (s *Sentence) Folders() (top string, modules []string) {
	for _, m := range s.after {
		modules = append(modules, path.Clean(m.Path))
	}
	return s.top.Path(), modules
}

// Pools reports whether a module makes one vector of a text's tokens.
func (s *Sentence) Pools() bool { return len(s.after) > 0 && s.after[0].class() == "Pooling" }

// CheckAlone returns an error if any module follows the network.
func (s *Sentence) CheckAlone() error {
	if len(s.after) > 0 {
		return s.after[0].unimplemented()
	}
	return nil
}

// unreadKeys would change what the first module gives.
var unreadKeys = strings.Fields(`model_args model_kwargs config_args config_kwargs tokenizer_args processor_kwargs
	tokenizer_name_or_path query_length document_length query_expansion`)

func (t *Transformer) read(f *Folder) (err error) {
	i := slices.IndexFunc(TransformerFiles, f.Has)
	if i < 0 {
		return nil
	}
	name := TransformerFiles[i]
	var settings map[string]any
	if _, err := f.ReadJSON(name, &settings); err != nil {
		return err
	}
	for _, key := range unreadKeys {
		if !isEmpty(settings[key]) {
			return errors.Errorf("%s sets %s, which ndtorch does not implement", name, key)
		}
	}
	if t.Messages, err = readMessages(f, name); err != nil {
		return err
	}
	_, err = f.ReadJSON(name, t)
	return err
}
