package job

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/progress"
	"github.com/ndtorch/ndtorch/internal/checkpoint"
)

// modelFiles lists those of the model, and then those of any adapter.
func (j *job) modelFiles() ([]progress.Files, error) {
	model, err := filesOf("the model", j.Model)
	if err != nil || j.Adapter == "" {
		return []progress.Files{model}, err
	}
	adapter, err := filesOf("the adapter", j.Adapter)
	return []progress.Files{model, adapter}, err
}

// filesOf takes a folder's files in the usual places, and any others that they name.
func filesOf(what, model string) (progress.Files, error) {
	if info, err := os.Stat(model); err != nil || !info.IsDir() {
		return progress.Files{What: what, Dir: filepath.Dir(model), Names: []string{filepath.Base(model)}}, errors.WithStack(err)
	}
	folder := os.DirFS(model)
	usual, err := usualFiles(folder)
	named, _ := checkpoint.Select(checkpoint.Whole{FS: folder}) // The loader reports what is amiss.
	named = slices.DeleteFunc(named, func(name string) bool { return slices.Contains(usual, name) })
	former := [][]string{usual, slices.DeleteFunc(slices.Clone(usual), fetchedSinceVersion1)}
	return progress.Files{What: what, Dir: model, Names: slices.Concat(usual, named), Former: former}, err
}

// usualFiles leaves out what no loader reads, since Python may add a README to a folder in the cache.
func usualFiles(folder fs.FS) (names []string, _ error) {
	read := []string{".json", ".safetensors", ".bin", ".pt2", ".txt", ".jinja"}
	err := fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
		case entry.IsDir() && (name[0] < '0' || name[0] > '9'): // sentence-transformers numbers its modules' folders
			return fs.SkipDir
		case slices.Contains(read, path.Ext(name)) && !strings.HasPrefix(entry.Name(), "."):
			names = append(names, name)
		}
		return err
	})
	return names, errors.WithStack(err)
}

// fetchedSinceVersion1 is true of a file that hub.Fetch may have added to the model of an older job.
func fetchedSinceVersion1(name string) bool {
	name = path.Base(name)
	return name == checkpoint.ProcessorFile || name == checkpoint.ProcessorTemplateFile ||
		strings.HasPrefix(name, "adapter_") || slices.Contains(checkpoint.TransformerFiles[1:], name)
}
