package task

import (
	"slices"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize"
	"github.com/ndtorch/ndtorch/internal/family"
	"github.com/ndtorch/ndtorch/internal/network"
)

// Name is a value of --task.
type Name string

// The tasks. Predict is the network alone, from numbers to numbers, and has no [Task].
const (
	Embed          Name = "embed"
	Rerank         Name = "rerank"
	Classify       Name = "classify"
	Tag            Name = "tag"
	ClassifyImages Name = "classify-images"
	Generate       Name = "generate"
	Predict        Name = "predict"
)

// Names lists the tasks for a message.
const Names = "embed, rerank, classify, tag, classify-images, generate or predict"

// Known reports whether n is a task.
func (n Name) Known() bool {
	return slices.Contains([]Name{Embed, Rerank, Classify, Tag, ClassifyImages, Generate, Predict}, n)
}

// Of tells a checkpoint's task from the files in its folder, and in its adapter's.
func Of(dir, adapter string) (Name, error) {
	c, err := network.Open(network.Source{Path: dir, Adapter: adapter}, network.Task{Modules: true})
	if err != nil {
		return "", errors.Wrap(err, dir)
	}
	defer c.Close()
	switch {
	case c.Sentence.Pools():
		return Embed, nil
	case c.Head == family.SequenceClassification && c.Labels() == 1:
		return Rerank, nil
	case c.Head == family.SequenceClassification:
		return Classify, nil
	case c.Head == family.TokenClassification:
		return Tag, nil
	case c.Head == family.ImageClassification:
		return ClassifyImages, nil
	case c.Sentence.Listed():
		return Embed, nil
	case c.Head == family.CausalLM:
		return Generate, nil
	case c.Config == nil && !tokenize.Present(c.TokenizerFolder):
		return Predict, nil
	case (c.Head == family.Bare || c.Head == family.MaskedLM) && c.Graph != family.Image && !c.Folder.Has(checkpoint.PreprocessorFile):
		return Embed, nil
	}
	return "", errors.Errorf("%s has no head for a task that ndtorch runs; name one with --task: %s", dir, Names)
}
