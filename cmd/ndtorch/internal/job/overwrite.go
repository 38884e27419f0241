package job

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/progress"
	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/source"
	"github.com/ndtorch/ndtorch/internal/file/atomicfile"
)

// A doomed file is one that exists, and that the job would write, replace or remove.
type doomed struct {
	progress.Stamp
	fate string
}

// doomedFiles returns the output and what earlier runs left beside it. They are known by their inodes, so
// that no link or other spelling of a path hides one.
func (j *job) doomedFiles() (files []doomed) {
	if j.Output == source.Standard {
		if info := regularFile(j.Stdout); info != nil {
			files = append(files, doomed{progress.StampOfInfo(info), "standard output would write to it"})
		}
		return files
	}
	target, _ := atomicfile.Target(j.Output) // An error comes again when it is opened.
	left := atomicfile.Partials(target)
	if j.Resume {
		entries, _ := os.ReadDir(progress.DirOf(target))
		for _, entry := range entries {
			left = append(left, filepath.Join(progress.DirOf(target), entry.Name()))
		}
	}
	for _, path := range left {
		files = append(files, doomed{progress.StampOf(path), "the job would remove it, as its own unfinished work"})
	}
	return append(files, doomed{progress.StampOf(j.Output), "the output would replace it"})
}

func spare(files []doomed, stamp progress.Stamp, path, role string) error {
	if i := slices.IndexFunc(files, func(d doomed) bool { return d.SameFile(stamp) }); i >= 0 {
		return errors.Errorf("%s is %s, and %s; give the output another name", source.NameOf(path), role, files[i].fate)
	}
	return nil
}

// checkNamedInputs spares the inputs that the command names, and the model. It comes before they are
// opened, since a shell may have emptied one already.
func (j *job) checkNamedInputs() error {
	files := j.doomedFiles()
	for _, in := range j.Inputs {
		if err := spare(files, j.stampOf(in.Value), in.Value, "an input"); err != nil {
			return err
		}
	}
	all, _ := j.modelFiles() // The loader reports any error.
	for _, model := range all {
		for _, name := range model.Names {
			path := filepath.Join(model.Dir, name)
			if err := spare(files, progress.StampOf(path), path, "a file of "+model.What); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkOutput spares the files that the inputs turned out to have, and keeps the output from becoming one.
func (j *job) checkOutput() error {
	files := j.doomedFiles()
	target, _ := atomicfile.Target(j.Output)
	for _, f := range j.files {
		for i, stamp := range f.stamps {
			if err := spare(files, stamp, f.path(i), "an input"); err != nil {
				return err
			}
		}
		folder := f.source.About().Folder
		if folder == nil || !folder.Parts || j.Format != "parquet" || j.Output == source.Standard {
			continue
		}
		if folder.WouldFind(j.Output) || folder.WouldFind(target) {
			return errors.Errorf("%s would be read as a part of the input %s from then on; write it outside that folder", j.Output, f.Value)
		}
	}
	return nil
}
