package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/ndtorch/ndtorch/hub"
	"github.com/ndtorch/ndtorch/pipeline"
)

// models are what a reload replaces together.
type models struct {
	embedder *pipeline.Embedder
	reranker *pipeline.Reranker // nil without -reranker
}

func loadModels(ctx context.Context, c config) (*models, error) {
	folder, err := locate(ctx, c.embedder)
	if err != nil {
		return nil, err
	}
	m := &models{}
	if m.embedder, err = pipeline.LoadEmbedder(folder); err != nil || c.reranker == "" {
		return m, err
	}
	if folder, err = locate(ctx, c.reranker); err == nil {
		m.reranker, err = pipeline.LoadReranker(folder)
	}
	if err != nil {
		return nil, errors.Join(err, m.close())
	}
	return m, nil
}

func locate(ctx context.Context, name string) (string, error) {
	if name, isRemote := strings.CutPrefix(name, "hf://"); isRemote {
		return hub.Fetch(ctx, name)
	}
	if _, err := os.Stat(name); err != nil {
		return "", errors.Join(err, errors.New("a model is a checkpoint's folder, or hf://OWNER/NAME"))
	}
	// A link may be switched to the next version while this one loads.
	return filepath.EvalSymlinks(name)
}

// close waits for the calls in flight.
func (m *models) close() error {
	if m.reranker == nil {
		return m.embedder.Close()
	}
	return errors.Join(m.embedder.Close(), m.reranker.Close())
}
