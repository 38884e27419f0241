package checkpoint

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pkg/errors"
)

// Config is a checkpoint's config.json. Its fields are the settings that are not a family's own.
type Config struct {
	ModelType     string         `json:"model_type"`
	Architectures []string       `json:"architectures"`
	ID2Label      map[int]string `json:"id2label"`
	NumLabels     int            `json:"num_labels"`
	ProblemType   string         `json:"problem_type"`
	WeightsFile   string         `json:"transformers_weights"`

	Settings `json:"-"`
}

// Settings are some JSON objects, of which each overrules those before it.
type Settings []json.RawMessage

// Config returns config.json, or nil if there is none.
func (f *Folder) Config() (*Config, error) {
	if f.config != nil {
		return f.config, nil
	}
	var text json.RawMessage
	if found, err := f.ReadJSON(ConfigFile, &text); !found || err != nil {
		return nil, err
	}
	c := &Config{Settings: Settings{text}}
	if err := c.Decode(c); err != nil {
		return nil, err
	}
	f.config = c
	return c, nil
}

// Decode fills a struct or a map.
func (s Settings) Decode(into any) error {
	for _, text := range s {
		if err := Unmarshal(text, into); err != nil {
			return errors.WithMessagef(err, "%s is not as transformers writes it", ConfigFile)
		}
	}
	return nil
}

// Over returns the settings with defaults, in JSON, for those that they leave out.
func (s Settings) Over(defaults string) Settings {
	return append(Settings{json.RawMessage(defaults)}, s...)
}

// Section returns the settings of one part of a model, such as "text_config", or all of them for "".
func (s Settings) Section(key string) (Settings, error) {
	if key == "" {
		return s, nil
	}
	var sections map[string]json.RawMessage
	if err := s.Decode(&sections); err != nil || sections[key] == nil {
		return nil, err
	}
	return Settings{sections[key]}, nil
}

// Class returns the name of the Python class that was saved, or "".
func (c *Config) Class() string {
	if len(c.Architectures) == 0 {
		return ""
	}
	return c.Architectures[0]
}

// LabelCount returns how many classes a classifier has, or 0 if the config does not say.
func (c *Config) LabelCount() int { return cmp.Or(len(c.ID2Label), c.NumLabels) }

// Labels returns the names of so many classes. An adapter may bring a head of another size than the config's.
func (c *Config) Labels(count int) []string {
	names := make([]string, count)
	for class := range names {
		name, ok := c.ID2Label[class]
		if !ok || len(c.ID2Label) != count {
			name = fmt.Sprint("LABEL_", class)
		}
		names[class] = name
	}
	return names
}

// Entailment returns the class whose name says that one text follows from another, or -1.
func (c *Config) Entailment() int {
	var other struct {
		Classes map[string]int `json:"label2id"`
	}
	if c.Decode(&other) != nil { // Python looks here, but many configs have it stale or in another form.
		other.Classes = nil
	}
	entails := func(name string) bool { return strings.HasPrefix(strings.ToLower(name), "entail") }
	for _, name := range slices.Sorted(maps.Keys(other.Classes)) {
		if entails(name) {
			return other.Classes[name]
		}
	}
	return slices.IndexFunc(c.Labels(len(c.ID2Label)), entails)
}

// ErrUnimplemented is a setting that we do not compute.
var ErrUnimplemented = errors.New("ndtorch does not implement that")

// Unimplemented returns the error for a setting in config.json.
func Unimplemented(key string, value any) error { return unimplemented(ConfigFile, key, value) }

func unimplemented(file, key string, value any) error {
	text, _ := json.Marshal(value)
	return errors.WithMessagef(ErrUnimplemented, "%s sets %s to %.100s", file, key, text)
}

// ImageProcessor returns the settings of the folder's image processor and the name of their file, or nil if it has none.
func (f *Folder) ImageProcessor() (settings json.RawMessage, name string, err error) {
	var whole struct {
		Images json.RawMessage `json:"image_processor"`
	}
	if _, err := f.ReadJSON(ProcessorFile, &whole); err != nil || whole.Images != nil {
		return whole.Images, ProcessorFile, err
	}
	_, err = f.ReadJSON(PreprocessorFile, &settings)
	return settings, PreprocessorFile, err
}
