package network

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/family"
)

// adviseExport adds the way out to the error for a network that no family can write.
func (c *Checkpoint) adviseExport(err error) error {
	if !errors.Is(err, family.ErrUnknown) && !errors.Is(err, checkpoint.ErrUnimplemented) {
		return err
	}
	return fmt.Errorf("%w; %s", err, c.ExportAdvice())
}

// ExportAdvice gives the command that exports the checkpoint, for the end of an error.
func (c *Checkpoint) ExportAdvice() string {
	return fmt.Sprintf("export it with your Python, and load the new folder:\n\n  ndtorch export %s --output exported", shellWord(c.path))
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// shellWord returns a path as one argument, which is not taken for a flag.
func shellWord(path string) string {
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	if plainWord.MatchString(path) {
		return path
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}

// chooseExportedHead goes by what `ndtorch export` wrote. For a program that was exported by hand it has only the
// config, and a trial shows later whether the program gives what it should.
func (c *Checkpoint) chooseExportedHead() (err error) {
	if c.Export, err = c.Folder.Export(); err != nil {
		return err
	}
	named, sure := family.Bare, false
	if c.Export != nil {
		reads := family.Name(c.Export.Reads)
		if c.Graph != "" && c.Graph != reads {
			return errors.Errorf("the folder's %s is a model for %s, and this needs one for %s", checkpoint.ProgramFile, reads, c.Graph)
		} else if c.Config == nil {
			return errNoConfig
		}
		c.Graph, named, sure = reads, family.Head(c.Export.Head), true
	} else if c.Config != nil {
		named = family.NamedHead(c.Config)
		sure = named.Known() && c.Config.Class() != ""
	}
	switch {
	case c.Head == "":
		c.Head = named
	case c.Head == family.Bare:
	case c.Config == nil:
		return errNoConfig
	case c.Head != named && sure:
		return c.wrongHead(named)
	}
	return nil
}
