package pipeline

import (
	"path"
	"path/filepath"
	"reflect"
	"strings"

	"github.com/pkg/errors"
)

// modules is what sentence-transformers keeps beside a checkpoint. A plain checkpoint has the zero value.
type modules struct {
	transformer transformerModule
	rest        []module

	Prompts       map[string]string `json:"prompts"`
	DefaultPrompt string            `json:"default_prompt_name"`
	Dimensions    int               `json:"truncate_dim"`
	Activation    string            `json:"activation_fn"`
}

type module struct{ Type, Path string }

// class returns the name of one of the library's own modules, and the whole of any other's.
func (m module) class() string {
	if strings.HasPrefix(m.Type, "sentence_transformers.") {
		return path.Ext(m.Type)[1:]
	}
	return m.Type
}

type transformerModule struct {
	path      string
	MaxTokens int  `json:"max_seq_length"`
	Lowers    bool `json:"do_lower_case"`
}

func readModules(dir string) (all modules, err error) {
	if err := folderAt(dir).Check(); err != nil {
		return all, err
	}
	var list []module
	folder := folderAt(dir)
	if found, err := folder.ReadJSON("modules.json", &list); !found || err != nil {
		return all, err
	}
	for _, m := range list {
		if m.Path != "" && !filepath.IsLocal(m.Path) {
			return all, errors.Errorf("modules.json names the folder %.200q, which is not within the checkpoint", m.Path)
		}
	}
	if len(list) == 0 {
		return all, errors.New("modules.json lists no modules")
	} else if list[0].class() != "Transformer" {
		return all, list[0].unimplemented()
	}
	if _, err := folder.ReadJSON("config_sentence_transformers.json", &all); err != nil {
		return all, err
	}
	all.rest, all.transformer.path = list[1:], list[0].Path
	return all, all.transformer.read(dir)
}

func (m module) unimplemented() error {
	return errors.Errorf("modules.json has the module %.100s at a place where ndtorch does not implement it", m.Type)
}

func (t *transformerModule) read(dir string) error {
	folder := folderAt(filepath.Join(dir, t.path))
	for _, family := range strings.Fields("bert roberta distilbert camembert xlm-roberta") {
		name := "sentence_" + family + "_config.json"
		var settings map[string]any
		if found, err := folder.ReadJSON(name, &settings); err != nil {
			return err
		} else if !found {
			continue
		}
		const changes = `model_args model_kwargs config_args config_kwargs tokenizer_args processor_kwargs processing_kwargs
			tokenizer_name_or_path query_length document_length query_expansion`
		for key := range strings.FieldsSeq(changes) {
			if value := settings[key]; value != nil && !reflect.DeepEqual(value, map[string]any{}) {
				return errors.Errorf("%s sets %s, which ndtorch does not implement", name, key)
			}
		}
		if !readsPlainText(settings["modality_config"]) {
			return errors.Errorf("%s sets a modality_config other than plain text, which ndtorch does not implement", name)
		}
		_, err := folder.ReadJSON(name, t)
		return err
	}
	return nil
}

func readsPlainText(modalities any) bool {
	is := func(output string) bool {
		return reflect.DeepEqual(modalities, map[string]any{"text": map[string]any{"method": "forward", "method_output_name": output}})
	}
	return modalities == nil || is("last_hidden_state") || is("logits")
}
