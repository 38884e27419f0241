// Package export has the user's Python export a checkpoint, and accepts only a program on which ndtorch gives Python's results.
package export

import (
	"cmp"
	"context"
	"os"
	"path/filepath"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/family"
	"github.com/ndtorch/ndtorch/internal/network"
)

// Options are the user's choices. Their errors name the command line's flags.
type Options struct {
	Python     string // "": the one on the PATH
	Tower      string // "text" or "image", of a model that has both; "": the latter
	MaxTokens  int    // 0: the checkpoint's own limit
	TrustsCode bool
	// Repository is the checkpoint's name on the hub, if it came from there.
	Repository string
	// Note is told each step as it starts.
	Note func(string)
}

// Report is what an export made.
type Report struct {
	// Model is the name of Python's class.
	Model string
	checkpoint.Export
	// Uses begins with what the folder is for. With none, it is only for package model.
	Uses []network.Use
	// Difference is the largest between our outputs and Python's on so many Cases, as a share of the output's largest number.
	Difference float64
	Cases      int
}

// Check returns an error if there is no Python. It is for before a download.
func (o Options) Check() error {
	_, err := findPython(o.Python)
	return err
}

// Write exports a checkpoint into the folder top, which has a copy of its small files. The network's are in networkDir, within that.
func Write(ctx context.Context, from *checkpoint.Sentence, top, networkDir string, o Options) (*Report, error) {
	interpreter, err := findPython(o.Python)
	if err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp("", "ndtorch-export-")
	if err != nil {
		return nil, errors.WithStack(err)
	}
	defer os.RemoveAll(scratch)
	f := folder{top, filepath.Join(top, networkDir)}
	o.Note("Running the model in " + interpreter)
	p, err := startPython(ctx, interpreter, request{
		Model: from.Network.Path(), Output: f.network, Scratch: scratch, Head: string(neededHead(from)),
		Repository: o.Repository, Tower: o.Tower, MaxTokens: o.MaxTokens, TrustsCode: o.TrustsCode,
	})
	if err != nil {
		return nil, err
	}
	defer p.close()
	first, err := p.read(ctx)
	if err != nil {
		return nil, err
	}
	c := &checker{folder: f, reference: first.reference}
	if err := c.checkTokens(); err != nil {
		return nil, err
	} else if err := c.readCases(); err != nil {
		return nil, err
	}
	o.Note("Exporting " + c.Model)
	r, err := c.findProgram(ctx, p, o.Note)
	if err != nil {
		return nil, err
	}
	p.close()
	return r, c.checkPipeline(ctx, r)
}

// neededHead returns the head that sentence-transformers' modules follow, or "".
func neededHead(s *checkpoint.Sentence) family.Head {
	if s.Pools() {
		return family.Bare
	} else if s.IsSparse() {
		return family.MaskedLM
	}
	return ""
}

// findProgram asks for programs until one gives Python's results.
func (c *checker) findProgram(ctx context.Context, p *python, note func(string)) (*Report, error) {
	var first error // of the best way, and so the one to mend
	for {
		attempt, err := p.next(ctx)
		switch {
		case err != nil:
			return nil, err
		case attempt.Done:
			return nil, errors.WithMessagef(first, "no export of this %s runs as it does in Python", c.Model)
		case attempt.Facts == nil:
			err = errors.New(attempt.Failure)
		default:
			r := &Report{Model: c.Model, Export: *attempt.Facts, Cases: len(c.cases)}
			if r.Difference, err = c.checkProgram(ctx, r.Export); err == nil {
				return r, nil
			}
		}
		if ctx.Err() != nil {
			return nil, errors.WithStack(ctx.Err())
		}
		first = cmp.Or(first, err)
		note("One way failed: " + err.Error())
	}
}

// folder is the one that is being written. It is hidden until it is whole.
type folder struct{ top, network string }

func (f folder) describe(e checkpoint.Export) error {
	text, err := e.Marshal()
	if err != nil {
		return err
	}
	return errors.WithStack(os.WriteFile(filepath.Join(f.network, checkpoint.ExportFile), text, 0o666))
}
