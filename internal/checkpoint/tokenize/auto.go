package tokenize

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/added"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/template"
)

// Load builds a folder's tokenizer as transformers' AutoTokenizer does.
func Load(folder *checkpoint.Folder) (*Tokenizer, error) {
	file, err := readFile(folder)
	if err != nil {
		return nil, err
	}
	c, err := readConfig(folder, file)
	if err != nil {
		return nil, err
	}
	class, name, err := chooseClass(folder, c)
	if err != nil {
		return nil, err
	}
	if !folder.Has(checkpoint.TokenizerFile) || class.run != nil && class.modelFile(folder) != "" {
		class, err = file.readVocabulary(folder, class, c, name)
	} else if class.run != nil || class.suits != nil && !class.suits(file) {
		class = class.whole()
	}
	if err != nil {
		return nil, err
	}
	t, err := class.assemble(c, file)
	if err != nil {
		return nil, err
	}
	t.templates, t.templatesErr = readTemplates(folder, c)
	t.listed = c.special.all()
	t.Settings, err = c.settings(class, file)
	return t, err
}

// chooseClass also returns the name of the class, or else of the model's type, or "" if the folder gives neither.
func chooseClass(folder *checkpoint.Folder, c *config) (class, string, error) {
	var model struct {
		Class string `json:"tokenizer_class"`
		Type  string `json:"model_type"`
	}
	if _, err := folder.ReadJSON(checkpoint.ConfigFile, &model); err != nil {
		return class{}, "", err
	}
	var code struct{ AutoTokenizer []any }
	_ = cmp.Or(json.Unmarshal(c.AutoMap, &code), json.Unmarshal(c.AutoMap, &code.AutoTokenizer)) // It has either form.

	name := cmp.Or(c.Class, model.Class)
	short := strings.TrimSuffix(strings.TrimSuffix(name, "Fast"), "Tokenizer")
	var named class
	if name == "" && model.Type == "" {
		named = classes[0]
	}
	for _, row := range classes {
		insists := slices.Contains(row.insistent, model.Type)
		if insists && c.Class != "" && code.AutoTokenizer == nil || name == "" && (insists || slices.Contains(row.modelTypes, model.Type)) {
			return row, model.Type, nil
		}
		if slices.Contains(row.names, short) {
			named = row
		}
	}
	return named, cmp.Or(name, model.Type), nil
}

// whole returns the class that takes a file as it is.
func (k class) whole() class { return class{typed: k.typed} }

func (k class) assemble(c *config, file *tokenizerFile) (*Tokenizer, error) {
	k.setDefaults(c)
	if file.Padding.Token != "" {
		c.special.setDefault(pad, file.Padding.Token)
	}
	var present []added.Token
	if k.build == nil {
		present = file.addedTokens()
	} else {
		file.follow(k.build(c, file))
	}
	if k.frame != nil {
		file.PostProcessor = nil
	}
	var again []added.Token
	if k.resetsSpecial {
		for _, t := range c.special.all() {
			again = append(again, spelled(t.Content).resolve())
		}
	}
	tokens := c.addedTokens(present)
	for i := range tokens {
		tokens[i].Normalized = tokens[i].Normalized && k.run == nil
	}
	t, err := file.build(present, tokens, again)
	if err != nil {
		return nil, err
	}
	t.tidying = tidying{trimsEnd: k.trimsEnd || k.run != nil, cleansUp: c.CleansUp && file.Model.Kind() != "BPE"}

	frame := k.frame
	if frame == nil && file.name != checkpoint.TokenizerFile {
		frame = frameAsAsked
	}
	if frame != nil {
		t.template = frame(c, func(name string) int {
			id, ok := t.ID(c.special.named[name].Content)
			if !ok {
				err = errors.Errorf("%s is empty, and this class of tokenizer needs it; set it in %s", name, checkpoint.TokenizerConfigFile)
			}
			return id
		})
	}
	if k.finish != nil {
		k.finish(t, c, file)
	}
	if k.marking != nil {
		t.setLanguages(k.marking, c)
	}
	return t, err
}

func (k class) setDefaults(c *config) {
	s := &c.special
	for name, content := range k.defaults {
		s.setDefault(name, content)
	}
	if t := s.named[mask]; t.bare && k.maskTakesSpace {
		t.LStrip, t.bare, t.Normalized = true, false, new(k.maskIsNormalized)
		s.set(mask, t)
	}
	if k.lists != nil {
		for _, content := range k.lists(c) {
			s.additional = append(s.additional, spelled(content))
		}
	}
	if s.extra == nil {
		s.extra = s.additional
	}
	if s.extra == nil {
		for _, content := range k.extra {
			s.extra = append(s.extra, spelled(content))
		}
	}
}

// frameAsAsked follows add_bos_token and add_eos_token, which transformers ignores beside a tokenizer.json.
func frameAsAsked(c *config, id func(string) int) template.Template {
	ids := func(asked bool, name string) []int {
		if !asked || c.special.named[name].Content == "" {
			return nil
		}
		return []int{id(name)}
	}
	return template.Wrap(ids(c.AddBos, bos), ids(c.AddEos, eos))
}

func (file *tokenizerFile) follow(r recipe) {
	encode := func(p part) json.RawMessage {
		text, _ := json.Marshal(p) // A part has only what JSON can hold.
		return text
	}
	file.Normalizer, file.PreTokenizer, file.Decoder = encode(r.normalizer), encode(r.preTokenizer), encode(r.decoder)
	file.Model.Options = r.model
}
