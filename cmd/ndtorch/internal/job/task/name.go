package task

import (
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/network"
)

// Name is a value of --task.
type Name string

// The tasks that a job treats in their own ways. Predict is the network alone, from numbers to numbers, and has no [Task].
const (
	Generate   Name = "generate"
	Transcribe Name = "transcribe"
	Predict    Name = "predict"
)

type kind struct {
	name  Name
	load  func(t *Task, dir string, opts Options) error
	flags string // those that are not for every task
}

// kinds has a row for each of [network.Uses], and one for Predict.
var kinds = []kind{
	{"embed", (*Task).loadEmbedder, "text-column prefix"},
	{"embed-sparse", (*Task).loadSparseEmbedder, "text-column"},
	{"rerank", (*Task).loadReranker, "text-column query query-column"},
	{"classify", (*Task).loadClassifier, "text-column"},
	{"zero-shot", (*Task).loadZeroShotClassifier, "text-column labels hypothesis multi-label"},
	{"tag", (*Task).loadTagger, "text-column"},
	{"answer", (*Task).loadAnswerer, "text-column query query-column empty-answers"},
	{"classify-images", (*Task).loadImageClassifier, ""},
	{"embed-images", (*Task).loadImageEmbedder, ""},
	{"detect", (*Task).loadDetector, "threshold"},
	{Transcribe, (*Task).loadTranscriber, "language translate hint"},
	{Generate, (*Task).loadGenerator, "text-column prefix system raw draft schema max-tokens stop beams from to temperature top-k top-p min-p repetition-penalty seed"},
	{Predict, nil, "columns decimal dtype crop resize bicubic mean std"},
}

// Names lists the tasks for a message.
func Names() string {
	var names []string
	for _, k := range kinds {
		names = append(names, string(k.name))
	}
	return english.WordSeries(names, "or")
}

func (n Name) kind() kind {
	for _, k := range kinds {
		if k.name == n {
			return k
		}
	}
	return kind{}
}

// Known reports whether n is a task.
func (n Name) Known() bool { return n.kind().name != "" }

// Ignores reports whether a flag is only for other tasks.
func (n Name) Ignores(flag string) bool {
	takes := func(k kind) bool { return slices.Contains(strings.Fields(k.flags), flag) }
	return slices.ContainsFunc(kinds, takes) && !takes(n.kind())
}

// Of tells a checkpoint's task from the files in its folder, and in its adapter's. If it embeds both texts and images,
// the input decides. Among its other tasks, the flags that were given may choose one, as --labels does.
func Of(dir, adapter string, flags []string, givenImages func() bool) (Name, error) {
	s, err := network.Surveyed(network.Source{Path: dir, Adapter: adapter})
	switch {
	case err != nil:
		return "", errors.Wrap(err, dir)
	case s.Plain:
		return Predict, nil
	case len(s.Uses) == 0:
		return "", errors.Errorf("%s has no head for a task that ndtorch runs; name one with --task: %s", dir, Names())
	case len(s.Uses) > 1 && s.Uses[0].Task == "embed-images" && !givenImages():
		return Name(s.Uses[1].Task), nil
	}
	i := slices.IndexFunc(s.Uses, func(u network.Use) bool { return !slices.ContainsFunc(flags, Name(u.Task).Ignores) })
	return Name(s.Uses[max(i, 0)].Task), nil
}
