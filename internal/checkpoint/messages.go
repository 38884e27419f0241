package checkpoint

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/pkg/errors"
)

// Messages says how sentence-transformers gives texts to a chat template.
type Messages struct {
	// Required is false for a plain checkpoint, which reads plain text if it has no template.
	Required bool
	// Format is "flat" for contents that are strings, "auto" if the template decides, and anything else for lists of parts.
	Format string
	// Variables is a JSON object, or null, with the template's further variables.
	Variables json.RawMessage
	// RestoresSuffix puts the template's ending back on a conversation that was cut.
	RestoresSuffix bool
}

func defaultMessages() *Messages {
	return &Messages{Format: "auto", Variables: json.RawMessage("null"), RestoresSuffix: true}
}

// chatSettings are the arguments of apply_chat_template that are more than a variable of the template.
var chatSettings = strings.Fields(`chat_template continue_final_message tools return_assistant_tokens_mask tokenizer_kwargs
	padding truncation max_length return_tensors`)

// readMessages reads the settings of the first module. It returns nil for one that takes plain text.
func readMessages(f *Folder, name string) (*Messages, error) {
	var c struct {
		Modalities map[string]modality        `json:"modality_config"`
		Processing map[string]json.RawMessage `json:"processing_kwargs"`
	}
	if _, err := f.ReadJSON(name, &c); err != nil {
		return nil, err
	}
	for _, kind := range slices.Sorted(maps.Keys(c.Modalities)) {
		if !c.Modalities[kind].runsNetwork(kind) {
			return nil, errors.Errorf("%s sets a modality_config other than text, messages or the features of CLIP, which ndtorch does not implement", name)
		}
	}
	m := defaultMessages()
	for _, kind := range slices.Sorted(maps.Keys(c.Processing)) {
		if err := m.readProcessing(kind, c.Processing[kind]); err != nil {
			return nil, errors.WithMessage(err, name)
		}
	}
	message, ok := c.Modalities["message"]
	if !ok {
		return nil, nil
	}
	m.Required = true
	if message.Format != nil {
		m.Format = *message.Format
	}
	return m, nil
}

type modality struct {
	Method string
	Output any `json:"method_output_name"`
	Format *string
}

func (m modality) runsNetwork(kind string) bool {
	if m.Method == "get_"+kind+"_features" {
		return (kind == "text" || kind == "image") && (m.Output == "pooler_output" || m.Output == nil)
	}
	return (kind == "text" || kind == "message") && m.Method == "forward" && (m.Output == "last_hidden_state" || m.Output == "logits")
}

func (m *Messages) readProcessing(kind string, object json.RawMessage) error {
	var settings map[string]any
	if err := json.Unmarshal(object, &settings); err != nil {
		return errors.Errorf("processing_kwargs.%.40s is not an object", kind)
	}
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		value := settings[key]
		isOff := (value == nil || value == false) && key != "truncation"
		if kind != "chat_template" || slices.Contains(chatSettings, key) && !isOff {
			return errors.Errorf("it sets processing_kwargs.%.40s.%.40s, which ndtorch does not implement", kind, key)
		}
		if key == "restore_suffix" {
			m.RestoresSuffix = !isOff
		}
	}
	if kind == "chat_template" {
		m.Variables = object
	}
	return nil
}
