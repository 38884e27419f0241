package task

import (
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/family"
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

// Of tells a checkpoint's task from the files in its folder.
func Of(dir string) (Name, error) {
	folder := checkpoint.Folder{FS: checkpoint.Disk{}, Path: dir}
	config, err := folder.Config()
	if err != nil {
		return "", errors.Wrap(err, dir)
	}
	head := family.Bare
	if config != nil {
		head = config.SavedHead()
	}
	switch {
	case head == family.SequenceClassification && config.LabelCount() == 1:
		return Rerank, nil
	case head == family.SequenceClassification:
		return Classify, nil
	case head == family.TokenClassification:
		return Tag, nil
	case head == family.ImageClassification:
		return ClassifyImages, nil
	case folder.Has("modules.json"):
		return Embed, nil
	case head == "ForCausalLM" || strings.HasSuffix(string(head), "HeadModel"):
		return Generate, nil
	case config == nil && !slices.ContainsFunc([]string{"tokenizer.json", "vocab.txt", "vocab.json"}, folder.Has):
		return Predict, nil
	case (head == family.Bare || head == family.MaskedLM) && !folder.Has("preprocessor_config.json"):
		return Embed, nil
	}
	return "", errors.Errorf("%s has no head for a task that ndtorch runs; name one with --task: %s", dir, Names)
}
