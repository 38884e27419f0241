package hub

import (
	"encoding/json"
	"os"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/file/atomicfile"
)

// These stand for a file's size.
const (
	sizeUnknown = -1 // The hub did not give it.
	// notFound is for a file that a mirror refused without saying why. It may only have been hiding
	// the file, so it is asked again while it answers.
	notFound = -2
)

// sizes is what the hub has said about a commit's files. It shows which files a snapshot
// lacks, and which have been cut short. Python's own marks show only which the commit does not have.
type sizes map[string]int64

// readSizes also reads the list that Python's snapshot_download keeps. With that, it has every file.
// Both only add to what the snapshot shows, so one that cannot be read is passed over.
func (c cache) readSizes(commit string) (known sizes, complete bool) {
	if !readRecord(c.sizes(commit), &known) || known == nil {
		known = sizes{}
	}
	var tree struct {
		Version int `json:"format_version"`
		Files   map[string]struct{ Size int64 }
	}
	if !readRecord(c.tree(commit), &tree) || tree.Version != 1 || len(tree.Files) == 0 {
		return known, false
	}
	for name, file := range tree.Files {
		known[name] = file.Size
	}
	return known, true
}

func readRecord(path string, into any) bool {
	text, err := os.ReadFile(path)
	return err == nil && checkpoint.Unmarshal(text, into) == nil
}

// writeSizes may fail, since a read-only cache serves too.
func (c cache) writeSizes(commit string, known sizes) {
	text, err := json.Marshal(known)
	if path := c.sizes(commit); err == nil && makeParent(path) == nil {
		_ = atomicfile.Write(path, text)
	}
}
