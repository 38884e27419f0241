package main

import (
	"context"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/generate"
	"github.com/ndtorch/ndtorch/internal/network"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/pipeline"
	"github.com/ndtorch/ndtorch/serve"
)

// loadedModels are a server's options, and the models in them.
type loadedModels struct {
	options []serve.Option
	closers []io.Closer
}

func (m *loadedModels) close() {
	if m == nil {
		return
	}
	for _, c := range m.closers {
		_ = c.Close() // A loaded model has no error to give.
	}
}

type modelLoader func(name, dir string, p model.Precision) (serve.Option, io.Closer, error)

// servedTasks has those of [network.Uses] that have a route.
var servedTasks = map[string]modelLoader{
	"generate":   loaderOf(generate.Load, generate.WithPrecision, serve.WithGenerator),
	"embed":      loaderOf(pipeline.LoadEmbedder, pipeline.WithPrecision, serve.WithEmbedder),
	"rerank":     loaderOf(pipeline.LoadReranker, pipeline.WithPrecision, serve.WithReranker),
	"transcribe": loaderOf(pipeline.LoadTranscriber, pipeline.WithPrecision, serve.WithTranscriber),
}

func loaderOf[M io.Closer, O any](load func(string, ...O) (M, error), precision func(model.Precision) O, offer func(string, M) serve.Option) modelLoader {
	return func(name, dir string, p model.Precision) (serve.Option, io.Closer, error) {
		m, err := load(dir, precision(p))
		return offer(name, m), m, err
	}
}

// load reads the keys and the models as they are now.
func (s *service) load(ctx context.Context) (*loadedModels, error) {
	keys, err := s.readKeys()
	if err != nil {
		return nil, err
	}
	names, err := modelNames(s.models)
	if err != nil {
		return nil, err
	}
	m := &loadedModels{options: []serve.Option{serve.WithLogger(s.log), serve.WithLimits(s.limits), serve.WithHosts(s.hosts...)}}
	if len(keys) > 0 {
		m.options = append(m.options, serve.WithAPIKeys(keys...))
	}
	for i, arg := range s.models {
		if err := s.loadOne(ctx, m, names[i], arg); err != nil {
			m.close()
			return nil, printableError{err}
		}
	}
	return m, nil
}

func (s *service) loadOne(ctx context.Context, into *loadedModels, name, arg string) error {
	dir, err := resolveModel(ctx, arg)
	if err != nil {
		return err
	}
	if target, err := filepath.EvalSymlinks(dir); err == nil { // A link may be switched during the load.
		dir = target
	}
	task, err := servedTask(dir)
	if err != nil {
		return errors.Wrapf(err, "%q", arg)
	}
	option, closer, err := servedTasks[task](name, dir, model.Precision(s.precision))
	if err != nil {
		return err
	}
	into.options, into.closers = append(into.options, option), append(into.closers, closer)
	s.log.Info("loaded", "model", name, "task", task)
	return ctx.Err()
}

func servedTask(dir string) (string, error) {
	const routes = "serve takes models that generate text, embed text, rerank or transcribe"
	survey, err := network.Surveyed(network.Source{Path: dir})
	if err != nil {
		return "", err
	} else if len(survey.Uses) == 0 {
		return "", errors.Errorf("it lacks %s, and %s", survey.Lacks, routes)
	}
	for _, use := range survey.Uses {
		if servedTasks[use.Task] != nil {
			return use.Task, nil
		}
	}
	return "", errors.Errorf("it is for %s, and %s", survey.Uses[0], routes)
}

// modelNames gives OWNER/NAME for a model on the hub, and for any other its folder's name.
func modelNames(args []string) (names []string, _ error) {
	for _, arg := range args {
		name, onHub := strings.CutPrefix(arg, hubScheme)
		if onHub {
			name, _, _ = strings.Cut(name, "@")
		} else if path, err := filepath.Abs(arg); err == nil {
			name = filepath.Base(path)
		}
		if i := slices.Index(names, name); i >= 0 {
			return nil, usagef("%q and %q would both be named %q; give one through a symbolic link of another name", args[i], arg, name)
		}
		names = append(names, name)
	}
	return names, nil
}
