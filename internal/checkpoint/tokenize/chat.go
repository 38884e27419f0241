package tokenize

import (
	"encoding/json"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/component"
)

// DefaultTemplate is the name of a chat template that is given alone.
const DefaultTemplate = "default"

// ChatTemplates are a folder's chat templates, of which there may be none.
type ChatTemplates struct {
	Sources     map[string]string // by name
	Listed      bool              // The folder gives them names, even if there is only one.
	OfProcessor bool              // They are from chat_template.json, which Python's tokenizer does not read.
}

// ChatTemplates reports a fault in the templates. [Load] does not, since most uses of a tokenizer need none.
func (t *Tokenizer) ChatTemplates() (ChatTemplates, error) { return t.templates, t.templatesErr }

func readTemplates(folder *checkpoint.Folder, c *config) (t ChatTemplates, err error) {
	if folder.Has(checkpoint.TemplateFile) {
		source, err := folder.ReadFile(checkpoint.TemplateFile)
		return ChatTemplates{Sources: map[string]string{DefaultTemplate: string(source)}}, err
	}
	holder := struct {
		Template json.RawMessage `json:"chat_template"`
	}{c.Template}
	if component.Absent(holder.Template) {
		if t.OfProcessor, err = folder.ReadJSON(checkpoint.ProcessorTemplateFile, &holder); err != nil {
			return t, err
		}
	}
	if component.Absent(holder.Template) || string(holder.Template) == `""` {
		return t, nil
	}
	var alone string
	var list []struct{ Name, Template string }
	t.Sources, t.Listed = map[string]string{}, holder.Template[0] != '"'
	switch holder.Template[0] {
	case '"':
		err = json.Unmarshal(holder.Template, &alone)
		t.Sources[DefaultTemplate] = alone
	case '[':
		err = json.Unmarshal(holder.Template, &list)
		for _, named := range list {
			t.Sources[named.Name] = named.Template
		}
	default:
		err = json.Unmarshal(holder.Template, &t.Sources)
	}
	return t, errors.Wrapf(err, "chat_template is neither a template nor a list of named ones; save it as %s", checkpoint.TemplateFile)
}
