package network

import (
	"fmt"
	"slices"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize"
	"github.com/ndtorch/ndtorch/internal/family"
)

// Use is something that a checkpoint is for.
type Use struct {
	Task string // as `ndtorch run --task` names it
	// Type is what runs it, and Loader the function that returns one.
	Type, Loader string

	fits func(*Checkpoint) bool // the network's modules and head
	// lacks returns the file, beside the network, that the folder would need, or "".
	lacks func(*Checkpoint) string
}

// Uses lists them all. Of those that fit a checkpoint, the first is what it was made for.
var Uses = []Use{
	pipeline("rerank", "Reranker", noTokenizer, (*Checkpoint).reranks),
	pipeline("classify", "Classifier", noTokenizer, headed(family.SequenceClassification)),
	pipeline("zero-shot", "ZeroShotClassifier", noTokenizer, (*Checkpoint).infers),
	pipeline("answer", "Answerer", noTokenizer, headed(family.QuestionAnswering)),
	pipeline("tag", "Tagger", noTokenizer, headed(family.TokenClassification)),
	pipeline("classify-images", "ImageClassifier", noImageProcessor, headed(family.ImageClassification)),
	pipeline("detect", "Detector", noImageProcessor, func(c *Checkpoint) bool { return c.Export != nil && c.Export.Objects != nil }),
	pipeline("embed-images", "ImageEmbedder", noImageProcessor, (*Checkpoint).embedsImages),
	pipeline("transcribe", "Transcriber", noSoundProcessor, func(c *Checkpoint) bool { return c.CheckTranscribes() == nil }),
	pipeline("embed", "Embedder", noTokenizer, (*Checkpoint).embeds),
	pipeline("embed-sparse", "SparseEmbedder", noTokenizer, (*Checkpoint).weighsWords),
	{"generate", "Generator", "generate.Load", (*Checkpoint).generates, noTokenizer},
}

func pipeline(task, name string, lacks func(*Checkpoint) string, fits func(*Checkpoint) bool) Use {
	return Use{task, name, "pipeline.Load" + name, fits, lacks}
}

func (u Use) String() string { return fmt.Sprintf("%s (--task %s)", u.Loader, u.Task) }

// has reports whether the network ends in a head. Where modules pool its tokens, any head is left over from its training.
func (c *Checkpoint) has(head family.Head) bool { return c.Head == head && !c.Sentence.Pools() }

func headed(head family.Head) func(*Checkpoint) bool {
	return func(c *Checkpoint) bool { return c.has(head) }
}

func (c *Checkpoint) reranks() bool {
	return c.has(family.SequenceClassification) && c.Labels() == 1 || c.has(family.CausalLM) && c.Sentence.ScoresLogits()
}

func (c *Checkpoint) embeds() bool {
	switch {
	case c.Sentence.Pools(), c.Static != nil, c.Graph == family.Pair, c.Graph == family.Text && (c.Head == family.Features || c.Head == family.Discriminator):
		return true
	case c.Sentence.IsSparse():
		return false
	case c.Export != nil:
		return c.Graph == family.Text && (c.Head == family.Bare || c.Head == family.MaskedLM)
	case c.Head == family.CausalLM:
		return c.Sentence.Listed() && !c.Sentence.ScoresLogits()
	}
	return (c.Head == family.Bare || c.Head == family.MaskedLM) && c.Graph != family.Image && c.Graph != family.Sound && !c.Folder.Has(checkpoint.PreprocessorFile)
}

func (c *Checkpoint) generates() bool {
	return c.has(family.CausalLM) && c.Graph != family.Sound && c.Export == nil
}

func (c *Checkpoint) infers() bool {
	return c.has(family.SequenceClassification) && c.Config.Entailment() >= 0
}

func (c *Checkpoint) weighsWords() bool {
	return c.Sentence.IsSparse() || c.Head == family.MaskedLM && !c.Sentence.Listed()
}

func noTokenizer(c *Checkpoint) string {
	if tokenize.Present(c.TokenizerFolder) {
		return ""
	}
	return checkpoint.TokenizerFile
}

func noImageProcessor(c *Checkpoint) string {
	if c.Export != nil && c.Export.Images != nil {
		return ""
	}
	if settings, _, err := c.Folder.ImageProcessor(); settings != nil || err != nil { // A pipeline reports what is wrong with it.
		return ""
	}
	return checkpoint.PreprocessorFile
}

func noSoundProcessor(c *Checkpoint) string {
	if !c.Folder.Has(checkpoint.PreprocessorFile) && !c.Folder.Has(checkpoint.ProcessorFile) {
		return checkpoint.PreprocessorFile
	}
	return noTokenizer(c)
}

// Survey is what a checkpoint's files say of it.
type Survey struct {
	// Uses begins with what it was made for.
	Uses []Use
	// Lacks is a file that the first of them needs, or a head if there is none, or "".
	Lacks string
	// Plain is a folder with only a model.pt2, which takes numbers.
	Plain bool
}

// Surveyed reads a checkpoint's settings and the names of its weights. It needs no engine.
func Surveyed(source Source) (s Survey, _ error) {
	c, err := Open(source, Task{Modules: true})
	if err != nil {
		return s, err
	}
	defer c.Close()
	if c.Config == nil && !c.Sentence.Listed() && !tokenize.Present(c.TokenizerFolder) {
		return Survey{Plain: true, Lacks: checkpoint.ConfigFile}, nil
	}
	s.Uses = slices.DeleteFunc(slices.Clone(Uses), func(u Use) bool { return !u.fits(c) })
	if len(s.Uses) == 0 {
		return Survey{Lacks: "a head for any task"}, nil
	}
	s.Lacks = s.Uses[0].lacks(c)
	return s, nil
}

// Redirect takes the error of loading a checkpoint as a [Use.Type]. If the checkpoint is for another, it adds which.
func Redirect(err error, source Source, loaded string) error {
	if err == nil {
		return nil
	}
	s, _ := Surveyed(source) // The first error stands.
	if len(s.Uses) == 0 || slices.ContainsFunc(s.Uses, func(u Use) bool { return u.Type == loaded }) {
		return err
	}
	return errors.WithMessagef(err, "this checkpoint is for %s", s.Uses[0])
}
