package family

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/pkg/errors"
)

// Config is a checkpoint's config.json, as far as the families have it in common.
type Config struct {
	ModelType     string         `json:"model_type"`
	Architectures []string       `json:"architectures"`
	ID2Label      map[int]string `json:"id2label"`
	NumLabels     int            `json:"num_labels"`
	ProblemType   string         `json:"problem_type"`
	Positions     int            `json:"max_position_embeddings"`
	PadID         int            `json:"pad_token_id"`
	Tied          bool           `json:"tie_word_embeddings"`

	family *family  // nil if we lack it
	texts  [][]byte // the family's defaults, and then the file
}

// ParseConfig reads a config.json of any model_type.
func ParseConfig(text []byte) (*Config, error) {
	c := &Config{Tied: true, NumLabels: 2, texts: [][]byte{text}}
	if err := c.Decode(c); err != nil {
		return nil, err
	}
	if c.family = families[c.ModelType]; c.family != nil {
		c.texts = [][]byte{[]byte(c.family.defaults), text}
	}
	return c, c.Decode(c)
}

// Decode fills a struct with more of the settings.
func (c *Config) Decode(settings any) error {
	for _, text := range c.texts {
		if err := json.Unmarshal(text, settings); err != nil {
			return errors.Wrap(err, "config.json is not as transformers writes it")
		}
	}
	return nil
}

// SavedHead returns the head of the class that was saved.
func (c *Config) SavedHead() Head {
	if len(c.Architectures) > 0 {
		if at := strings.LastIndex(c.Architectures[0], "For"); at > 0 {
			return Head(c.Architectures[0][at:])
		} else if c.Architectures[0] == "GPT2LMHeadModel" {
			return CausalLM
		} else if strings.HasSuffix(c.Architectures[0], "HeadModel") {
			return Head(c.Architectures[0])
		}
	}
	return Bare
}

// LabelCount returns how many classes a classifier has.
func (c *Config) LabelCount() int { return cmp.Or(len(c.ID2Label), c.NumLabels) }

// Label returns the name of a class.
func (c *Config) Label(class int) string {
	if name, ok := c.ID2Label[class]; ok {
		return name
	}
	return fmt.Sprint("LABEL_", class)
}

// MaxTokens returns the length of the longest text that has positions, or 0 if the config does not say.
func (c *Config) MaxTokens() int {
	if f := c.family; f != nil && f.maxTokens != nil {
		return f.maxTokens(c)
	}
	return c.Positions
}

// implemented has the settings that would change the arithmetic, each with the one value that we
// implement. That may also be left out, or be null.
var implemented = map[string]any{
	"position_embedding_type": "absolute", "is_decoder": false, "add_cross_attention": false, "is_causal": false,
	"pruned_heads": map[string]any{}, "quantization_config": nil, "rope_scaling": nil,
}

func (c *Config) checkSettings() error {
	var settings map[string]any
	if err := c.Decode(&settings); err != nil {
		return err
	}
	for _, key := range c.family.ignored {
		delete(settings, key)
	}
	if c.family.decoder != nil {
		if settings["is_causal"] == false {
			return Unimplemented("is_causal", false)
		}
		delete(settings, "is_causal")
		delete(settings, "is_decoder")
	}
	for _, key := range slices.Sorted(maps.Keys(implemented)) {
		if value := settings[key]; value != nil && !reflect.DeepEqual(value, implemented[key]) {
			return Unimplemented(key, value)
		}
	}
	classes, _ := settings["auto_map"].(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(classes)) {
		if strings.HasPrefix(name, "AutoModel") { // The checkpoint's own code could compute anything.
			return Unimplemented("auto_map", classes[name])
		}
	}
	return nil
}

// ErrUnimplemented is a setting of a known family that we do not compute.
var ErrUnimplemented = errors.New("ndtorch does not implement that")

// Unimplemented returns the error for a setting.
func Unimplemented(key string, value any) error {
	text, _ := json.Marshal(value)
	return errors.WithMessagef(ErrUnimplemented, "config.json sets %s to %.100s", key, text)
}
