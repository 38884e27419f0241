package network

import (
	"cmp"
	"slices"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize"
	"github.com/ndtorch/ndtorch/internal/family"
	"github.com/ndtorch/ndtorch/internal/family/layer"
	"github.com/ndtorch/ndtorch/internal/format"
	"github.com/ndtorch/ndtorch/internal/format/loader"
)

// Task is what a checkpoint is opened for.
type Task struct {
	// Graph and Head, where they are empty, are those that the checkpoint was saved with.
	Graph family.Name
	Head  family.Head
	// Modules reads the folder as sentence-transformers does, and not as transformers does.
	Modules bool
}

// Checkpoint is a folder that has been opened for a task. It must stay open until its graphs have loaded.
type Checkpoint struct {
	Task
	// Folder has the network, and TokenizerFolder its tokenizer, if any.
	Folder, TokenizerFolder *checkpoint.Folder
	// Config is nil if the folder has only a model.pt2.
	Config *checkpoint.Config
	// Sentence is empty unless the task has Modules.
	Sentence *checkpoint.Sentence
	// Asked has the tokens whose logits an [Encoder] with the head CausalLM is to give. Set it before that loads.
	Asked []int
	// Static is nil unless the model is a table of tokens. The folder then has no Config.
	Static *checkpoint.Static
	// Export is nil unless the network is a model.pt2 that `ndtorch export` wrote.
	Export *checkpoint.Export

	path    string
	model   *family.Model // nil if the network is Static, or the folder's model.pt2
	folders []*checkpoint.Folder
}

// Open reads a checkpoint's settings, and checks that it has the task's head. It needs no engine.
func Open(source Source, task Task) (*Checkpoint, error) {
	c := &Checkpoint{Task: task, path: source.Path}
	if err := c.open(source); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close closes the files.
func (c *Checkpoint) Close() {
	for _, folder := range c.folders {
		folder.Close()
	}
}

func (c *Checkpoint) open(source Source) (err error) {
	if c.Sentence, err = c.openFolder(source, source.Path); err != nil {
		return err
	}
	c.Folder, c.TokenizerFolder = c.Sentence.Network, c.Sentence.Network
	if c.Static, err = c.Sentence.Static(); err != nil {
		return err
	} else if c.Static != nil {
		return c.chooseStaticHead(source)
	}
	if !c.Folder.HasWeights() && !c.Folder.Has(checkpoint.ProgramFile) {
		if err := c.Folder.CheckNotGGUF(); err != nil {
			return err
		}
	}
	adapter, err := c.openAdapter(source)
	if err != nil {
		return err
	}
	if c.Config, err = c.Folder.Config(); err != nil {
		return err
	}
	// An exported program cannot keep pages, so a folder generates text with its weights.
	exported := c.Folder.Has(checkpoint.ProgramFile) && c.Head != family.CausalLM
	switch {
	case exported && adapter != nil:
		return errors.Errorf("the folder's network is its %s, which cannot take an adapter; merge the adapter before you export it", checkpoint.ProgramFile)
	case exported:
		return c.chooseExportedHead()
	case c.Config == nil:
		return errNoConfig
	case c.Task == Generation:
		if err := family.CheckGenerates(c.Config); err != nil {
			return err
		}
	}
	if c.model, err = family.Open(c.Folder, c.Config, adapter); err != nil {
		return c.adviseExport(err)
	}
	return c.chooseHead()
}

var errNoConfig = errors.Errorf("the folder has no %s, so it is not a checkpoint that transformers saved", checkpoint.ConfigFile)

func (c *Checkpoint) openFolder(source Source, dir string) (*checkpoint.Sentence, error) {
	folder, err := checkpoint.Open(source.FS, dir)
	if err != nil {
		return nil, err
	}
	c.folders = append(c.folders, folder)
	if !c.Modules && !folder.IsStatic() {
		return &checkpoint.Sentence{Network: folder}, nil
	}
	return folder.Sentence()
}

// openAdapter returns the adapter beside the weights, or the one that is kept apart, or nil. The folder of the
// latter may also have the tokenizer and the modules that it was trained with.
func (c *Checkpoint) openAdapter(source Source) (*checkpoint.Adapter, error) {
	own, err := c.Folder.Adapter()
	switch {
	case err != nil:
		return nil, err
	case own != nil && !c.Folder.HasWeights():
		return nil, errors.Errorf("the folder has only an adapter; load its base model, %.200q, and give this folder to WithAdapter or --adapter", own.Base)
	case source.Adapter == "":
		return own, nil
	case own != nil:
		return nil, errors.Errorf("the folder has an adapter of its own, and only one can apply; move its %s away, or give no other", checkpoint.AdapterConfigFile)
	}
	apart, err := c.openFolder(source, source.Adapter)
	if err != nil {
		return nil, errors.WithMessagef(err, "the adapter %q", source.Adapter)
	}
	adapter, err := apart.Network.Adapter()
	if err == nil && adapter == nil {
		err = cmp.Or(apart.Network.CheckNotGGUF(), errors.Errorf("it has no %s; name a folder that PEFT saved", checkpoint.AdapterConfigFile))
	}
	if apart.Listed() {
		c.Sentence = apart
	}
	if tokenize.Present(apart.Network) {
		c.TokenizerFolder = apart.Network
	}
	return adapter, errors.WithMessagef(err, "the adapter %q", source.Adapter)
}

func (c *Checkpoint) chooseHead() error {
	if c.Graph == "" {
		c.Graph = c.model.Main()
	}
	if c.Head == family.Bare {
		return nil
	}
	heads := c.model.Heads()
	if c.Head == "" {
		c.Head = heads[0]
	} else if c.judges(heads) {
		c.Head = family.CausalLM
	} else if !slices.Contains(heads, c.Head) {
		if _, err := c.write(c.model.Main(), family.Bare, layer.Padded, nil); err != nil { // No head fits a trunk that is wrong.
			return err
		}
		return c.wrongHead(heads[0])
	}
	return nil
}

func (c *Checkpoint) wrongHead(saved family.Head) error {
	what := "a model " + string(saved)
	if saved == family.Bare {
		what = "a model with no head"
	}
	return errors.Errorf("the checkpoint is %.60s, and this needs a model %s", what, c.Head)
}

// Limits returns the lengths of the texts that the network takes.
func (c *Checkpoint) Limits() family.Limits {
	if c.Config == nil {
		return family.Limits{}
	}
	if c.Export != nil && c.Export.Texts != nil {
		return family.Limits{Positions: c.Export.Texts.MaxTokens, MaxTokens: c.Export.Texts.MaxTokens}
	}
	limits := family.TextLimits(c.Config)
	if c.model == nil { // A program was exported for some lengths, and takes a text as it is.
		return family.Limits{Positions: limits.Positions, MaxTokens: cmp.Or(limits.MaxTokens, limits.Positions)}
	}
	return limits
}

// Labels returns how many outputs the head has, or 0 if that is not known before it is loaded.
func (c *Checkpoint) Labels() int {
	if c.model == nil {
		return c.Config.LabelCount()
	}
	g, _, err := c.model.Write(c.Graph, c.Head, layer.Packed)
	if err != nil {
		return 0
	}
	return g.OutputWidth()
}

// write writes one of the family's graphs. finish, which may be nil, is given it with its last hidden state.
func (c *Checkpoint) write(name family.Name, head family.Head, form layer.Form, finish func(*layer.Graph, layer.Value)) (*loader.Model, error) {
	g, hidden, err := c.model.Write(name, head, form)
	if err != nil {
		return nil, c.adviseExport(err)
	}
	if finish != nil {
		finish(g, hidden)
	}
	model, err := modelOf(g, c.Quantization())
	return model, c.adviseExport(err)
}

// modelOf takes a nil Quantization for weights that are not stored rounded.
func modelOf(g *layer.Graph, q *checkpoint.Quantization) (*loader.Model, error) {
	whole, signature, err := g.Finish()
	contents := format.Contents{Graph: whole, Signature: signature}
	return &loader.Model{Contents: contents, Format: "checkpoint", Quantization: q, CheckRest: q.CheckRest}, err
}

func (c *Checkpoint) openProgram() (loader.Reader, error) {
	r, size, err := c.Folder.OpenFile(checkpoint.ProgramFile)
	if err != nil {
		return nil, err
	}
	return loader.Open(c.Folder.Path(), r, size)
}

// openWhole opens a checkpoint as the model that transformers would make of it.
func openWhole(source Source) (*File, error) {
	c, err := Open(source, Task{})
	if errors.Is(err, errNoConfig) { // Older folders of sentence-transformers keep the network in a module's own.
		c, err = Open(source, Task{Modules: true})
	}
	if errors.Is(err, errNoConfig) {
		return nil, errors.Errorf("this is a folder with no %s or %s; name a checkpoint's folder, or a model's file", checkpoint.ConfigFile, checkpoint.ProgramFile)
	} else if err != nil {
		return nil, err
	}
	f := &File{Close: c.Close, Read: func() (*loader.Model, error) { return c.write(c.Graph, c.Head, layer.Padded, nil) }}
	if c.Static != nil {
		f.Read = c.writeStatic
	} else if c.model == nil {
		if f.Read, err = c.openProgram(); err != nil {
			c.Close()
			return nil, err
		}
	}
	return f, nil
}
