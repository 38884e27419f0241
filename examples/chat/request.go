package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/generate"
)

// request is the fields of OpenAI's request that are implemented, and three that local servers add.
type request struct {
	Model, User         string // neither changes the answer
	Messages            []message
	PromptCacheKey      string `json:"prompt_cache_key"`
	MaxTokens           *int   `json:"max_tokens"`
	MaxCompletionTokens *int   `json:"max_completion_tokens"`
	Stop                stops
	Temperature         float64
	TopP                float64 `json:"top_p"`
	Seed                *int64
	Stream              bool
	StreamOptions       struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`

	TopK              int     `json:"top_k"`
	MinP              float64 `json:"min_p"`
	RepetitionPenalty float64 `json:"repetition_penalty"`
}

// neutral lists values that ask for nothing, of fields that are not implemented. Clients send them unasked.
var neutral = map[string][]string{
	"n": {"1"}, "frequency_penalty": {"0", "0.0"}, "presence_penalty": {"0", "0.0"}, "logprobs": {"false"}, "store": {"false"},
	"tools": {"[]"}, "tool_calls": {"[]"}, "annotations": {"[]"},
}

// decodeObject refuses a field that into lacks, unless it is null or neutral.
func decodeObject(data []byte, into any) error {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(data, &fields); err != nil {
		return errors.Wrap(err, "want a JSON object")
	}
	maps.DeleteFunc(fields, func(name string, value json.RawMessage) bool {
		return string(value) == "null" || slices.Contains(neutral[name], string(value))
	})
	data, _ = json.Marshal(fields)
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if err != nil {
		if field, unknown := strings.CutPrefix(err.Error(), "json: unknown field "); unknown {
			return errors.Errorf("this server does not implement %s; leave it out", field)
		}
	}
	return errors.WithStack(err)
}

type stops []string

func (s *stops) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		*s = make(stops, 1)
		return json.Unmarshal(data, &(*s)[0])
	}
	return json.Unmarshal(data, (*[]string)(s))
}

type message generate.Message

func (m *message) UnmarshalJSON(data []byte) error {
	var fields struct {
		Role    string
		Content json.RawMessage
	}
	if err := decodeObject(data, &fields); err != nil {
		return err
	}
	if m.Role = fields.Role; m.Role == "developer" {
		m.Role = "system"
	} else if !slices.Contains([]string{"system", "user", "assistant"}, m.Role) {
		return errors.Errorf("a message has the role %.40q; use system, developer, user or assistant", m.Role)
	}
	if json.Unmarshal(fields.Content, &m.Content) == nil {
		return nil
	}
	var parts []struct{ Type, Text string }
	var texts []string
	err := json.Unmarshal(fields.Content, &parts)
	for _, part := range parts {
		if part.Type == "text" {
			texts = append(texts, part.Text)
		}
	}
	if err != nil || len(texts) < len(parts) {
		return errors.New(`a message's content must be a string, or parts of type "text"`)
	}
	m.Content = strings.Join(texts, "\n")
	return nil
}

// parseRequest checks what OpenAI's protocol adds. The generator checks the rest.
func parseRequest(body []byte, maxTokens int) (request, generate.Request, error) {
	r := request{Temperature: 1, TopP: 1}
	err := decodeObject(body, &r)
	limit := *cmp.Or(r.MaxCompletionTokens, r.MaxTokens, &maxTokens)
	switch {
	case err != nil:
	case !utf8.Valid(body):
		err = errors.New("the body is not UTF-8")
	case len(r.Messages) == 0:
		err = errors.New(`"messages" needs at least one message`)
	case limit < 1 || limit > maxTokens:
		err = errors.Errorf("the limit on tokens is %d; give one from 1 to %d", limit, maxTokens)
	}
	g := generate.Request{
		CacheKey: r.PromptCacheKey, MaxTokens: limit, Stop: r.Stop,
		Temperature: r.Temperature, TopK: r.TopK, TopP: r.TopP, MinP: r.MinP, RepetitionPenalty: r.RepetitionPenalty,
	}
	// For the generator a zero turns these two off, and here it is a value like any other.
	if r.TopP == 0 {
		g.TopP = math.SmallestNonzeroFloat64
	}
	if r.Seed != nil {
		g.Seed = cmp.Or(*r.Seed, math.MinInt64)
	}
	for _, m := range r.Messages {
		g.Messages = append(g.Messages, generate.Message(m))
	}
	return r, g, err
}
