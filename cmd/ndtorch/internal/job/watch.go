package job

import (
	"context"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/progress"
	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/source"
)

// No reader can tell that its file was cut short or rewritten under it. So the files are stamped before they
// are read, and rows are saved or given the output's name only while the stamps hold.

// stampOf gives standard input the zero stamp, unless it is a file.
func (j *job) stampOf(path string) progress.Stamp {
	if path != source.Standard {
		return progress.StampOf(path)
	} else if info := regularFile(j.Source.Stdin); info != nil {
		return progress.StampOfInfo(info)
	}
	return progress.Stamp{}
}

// errChanged is the cause when an input is not as it was.
var errChanged = errors.New("the input changed during the job, so the output could lack rows or mix old with new; run the job when nothing writes to it")

// checkFiles looks at an input's files from begin up to end.
func (j *job) checkFiles(f file, begin, end int) error {
	for i := begin; i < end; i++ {
		now := j.stampOf(f.path(i))
		if !f.stamps[i].SameContent(now) {
			return errors.Wrap(errChanged, source.NameOf(f.path(i)))
		}
		f.stamps[i] = now
	}
	return nil
}

// checkRowsRead looks only at the files of the rows that were written since it last did, as a folder may have millions.
func (j *job) checkRowsRead() error {
	for _, f := range j.files {
		begin, end := 0, len(f.stamps)
		if folder := f.source.About().Folder; folder != nil {
			end = 0
			if j.checked < j.point.Next {
				begin, end = folder.FileOf(j.checked), folder.FileOf(j.point.Next-1)+1
			}
		}
		if err := j.checkFiles(f, begin, end); err != nil {
			return err
		}
	}
	j.checked = j.point.Next
	return nil
}

// checkInputs is given how the reading ended. A change to any input comes first, since it would explain an error.
func (j *job) checkInputs(ended error) error {
	if errors.Is(ended, context.Canceled) || errors.Is(ended, errChanged) {
		return ended
	}
	for _, f := range j.files {
		if err := j.checkFiles(f, 0, len(f.stamps)); err != nil {
			return err
		}
		if folder := f.source.About().Folder; folder != nil && ended == nil {
			added, err := folder.Added()
			if err != nil {
				return errors.Wrap(err, f.Value)
			} else if added != "" {
				return errors.Wrapf(errChanged, "%s is new", added)
			}
		}
	}
	return ended
}
