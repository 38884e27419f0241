package serve

import (
	"net/http"
	"slices"

	"github.com/ndtorch/ndtorch/generate"
	"github.com/ndtorch/ndtorch/pipeline"
	"github.com/ndtorch/ndtorch/serve/internal/wire"
)

// served is a generator or a pipeline, under its name.
type served struct {
	name  string
	model any
}

// task is as `ndtorch run --task` names it.
func (m *served) task() string {
	switch m.model.(type) {
	case *generate.Generator:
		return "generate"
	case *pipeline.Embedder:
		return "embed"
	case *pipeline.Reranker:
		return "rerank"
	}
	return "transcribe"
}

func (s *settings) named(name string) *served {
	if i := slices.IndexFunc(s.models, func(m *served) bool { return m.name == name }); i >= 0 {
		return s.models[i]
	}
	return nil
}

// choose returns the model that a request names, and notes its name. With no name, it is the only one of its type.
func choose[M any](x *exchange, s *settings, name string) (model M, _ error) {
	names := []string{}
	for _, m := range s.models {
		if _, fits := m.model.(M); fits {
			names = append(names, m.name)
		}
	}
	if name == "" && len(names) == 1 {
		name = names[0]
	}
	switch m := s.named(name); {
	case slices.Contains(names, name):
		x.model = name
		return m.model.(M), nil
	case m != nil:
		return model, wire.Invalid("model", "is %q, whose task is to %s; this route's models are %q", name, m.task(), names)
	case name == "" && len(names) > 1:
		return model, wire.Invalid("model", "is missing; give one of %q", names)
	}
	return model, noModel(name, names)
}

func noModel(name string, others []string) error {
	err := wire.Errorf(http.StatusNotFound, "model_not_found", "the model %.100q is not served here; this route's models are %q", name, others)
	err.Param = "model"
	return err
}

func (s *settings) describe(m *served) wire.Object {
	return wire.Object{"id": m.name, "object": "model", "created": s.created.Unix(), "owned_by": "ndtorch", "task": m.task()}
}

func listModels(x *exchange) (any, error) {
	var data []wire.Object
	for _, m := range x.settings.models {
		data = append(data, x.settings.describe(m))
	}
	return wire.Object{"object": "list", "data": data}, nil
}

func describeModel(x *exchange) (any, error) {
	name := x.request.PathValue("name")
	if m := x.settings.named(name); m != nil {
		return x.settings.describe(m), nil
	}
	var names []string
	for _, m := range x.settings.models {
		names = append(names, m.name)
	}
	return nil, noModel(name, names)
}
