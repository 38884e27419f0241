package main

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/network"
)

// companions are the files that go into a quantized or exported folder as they are.
type companions struct {
	sources map[string]string // the path of each, by its name in the new folder
	network string            // the folder within that for the weights
}

// weightsName matches a file of weights for any framework, or the index of some.
var weightsName = regexp.MustCompile(`(?i)\.(safetensors|bin|pt|pth|pt2|ckpt|h5|msgpack|ot|onnx|onnx_data|gguf|tflite|mlmodel|npz)(\.index\.json)?$`)

// cachedModel matches a folder in the hub's cache, and gives that of its repository.
var cachedModel = regexp.MustCompile(`^(.*/models--[^/]+)(/|$)`)

// findCompanions takes the model's files. Where an adapter's folder has the tokenizer or the modules, it takes those from there.
func findCompanions(model string, c *network.Checkpoint) (*companions, error) {
	networkDir, err := filepath.Rel(model, c.Folder.Path())
	if err != nil {
		return nil, errors.WithStack(err)
	}
	files := &companions{sources: map[string]string{}, network: networkDir}
	for _, dir := range slices.Compact([]string{".", networkDir}) {
		if err := files.addFolder(model, dir); err != nil {
			return nil, err
		}
	}
	delete(files.sources, path.Join(networkDir, checkpoint.AdapterConfigFile))
	delete(files.sources, path.Join(networkDir, c.Config.WeightsFile))
	if c.TokenizerFolder != c.Folder {
		files.replace(c.TokenizerFolder.Path(), networkDir, checkpoint.TokenizerFiles)
	}
	return files, files.addModules(c.Sentence)
}

func (c *companions) copyTo(dir string) error {
	for name, from := range c.sources {
		if err := copyFile(from, filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return nil
}

func (c *companions) addModules(s *checkpoint.Sentence) error {
	if !s.Listed() {
		return nil
	}
	top, modules := s.Folders()
	if own, err := filepath.Rel(top, s.Network.Path()); err != nil || own != c.network {
		return errors.Errorf("the adapter's %s has the network in another folder than the model does; save the two in one layout", checkpoint.ModulesFile)
	}
	c.replace(top, ".", []string{checkpoint.ModulesFile, checkpoint.SentenceConfigFile})
	c.replace(s.Network.Path(), c.network, checkpoint.TransformerFiles)
	for _, dir := range modules {
		if _, err := os.Stat(filepath.Join(top, dir)); dir == "." || errors.Is(err, fs.ErrNotExist) { // Some modules have no files.
			continue
		}
		maps.DeleteFunc(c.sources, func(name, _ string) bool { return strings.HasPrefix(name, dir+"/") })
		names, err := filesBelow(top, dir)
		if err != nil {
			return err
		}
		if err := c.add(top, names); err != nil {
			return err
		}
	}
	return nil
}

// replace takes some names from one folder alone: those that it lacks are left out.
func (c *companions) replace(from, to string, names []string) {
	for _, name := range names {
		delete(c.sources, path.Join(to, name))
		if _, err := os.Lstat(filepath.Join(from, name)); err == nil {
			c.sources[path.Join(to, name)] = filepath.Join(from, name)
		}
	}
}

// add refuses a link that leads out of the model's folder, which could put any of the user's files in one that they publish.
// A snapshot's links lead to its repository's blobs.
func (c *companions) add(top string, names []string) error {
	within, err := realPath(top)
	if err != nil {
		return err
	}
	if cached := cachedModel.FindStringSubmatch(within); cached != nil {
		within = cached[1]
	}
	for _, name := range names {
		c.sources[name] = filepath.Join(top, name)
		target, err := realPath(c.sources[name])
		if err != nil {
			return err
		}
		if !strings.HasPrefix(target, within+"/") {
			return errors.Errorf("%s is a link to %s, outside the model's folder; remove it, or put a copy of the file in its place", c.sources[name], target)
		}
	}
	return nil
}

func realPath(name string) (string, error) {
	absolute, err := filepath.Abs(name)
	if err == nil {
		absolute, err = filepath.EvalSymlinks(absolute)
	}
	return absolute, errors.WithStack(err)
}

// addFolder adds all but a folder's weights. A subfolder with weights is another copy of the model, and is left out whole.
func (c *companions) addFolder(top, dir string) error {
	names, err := filesBelow(top, dir)
	if err != nil {
		return err
	}
	entryOf := func(name string) string {
		entry, _, _ := strings.Cut(strings.TrimPrefix(name, dir+"/"), "/")
		return entry
	}
	heavy := map[string]bool{}
	for _, name := range names {
		heavy[entryOf(name)] = heavy[entryOf(name)] || weightsName.MatchString(name)
	}
	return c.add(top, slices.DeleteFunc(names, func(name string) bool { return heavy[entryOf(name)] }))
}

// filesBelow lists the files in a folder and its subfolders, but for hidden ones. A link to a file counts, as the hub's cache has only those.
func filesBelow(top, dir string) (names []string, _ error) {
	folder := os.DirFS(top)
	err := fs.WalkDir(folder, dir, func(name string, entry fs.DirEntry, err error) error {
		switch hidden := name != dir && strings.HasPrefix(path.Base(name), "."); {
		case err != nil:
			return err
		case hidden && entry.IsDir():
			return fs.SkipDir
		case hidden:
			return nil
		}
		// A broken link is listed, so that copying reports it.
		if info, err := fs.Stat(folder, name); err != nil || info.Mode().IsRegular() {
			names = append(names, name)
		}
		return nil
	})
	return names, errors.Wrap(err, top)
}
