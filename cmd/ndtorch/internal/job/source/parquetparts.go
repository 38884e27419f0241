package source

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/file/arrayfile"
	"github.com/ndtorch/ndtorch/internal/file/parquetfile"
)

var errNoParts = errors.New("the folder holds no Parquet files")

// openParts takes the Parquet files under a folder.
func openParts(dir string, bind binder, opts Options) (Source, error) {
	folder := &Folder{dir: dir, Parts: true, wanted: func(name string) bool {
		f, _, err := arrayfile.Open(filepath.Join(dir, name))
		if err != nil {
			return true // to be reported, not passed over
		}
		defer f.Close()
		return parquetfile.Is(f) || originOf(name, opts).in(parquetFormats)
	}}
	if err := folder.list(); err != nil {
		return nil, err
	}
	switch table := findLoggedTable(folder.folders); {
	case table != "":
		return nil, errors.Errorf("%s is a Delta, Hudi or Iceberg table, whose files also hold rows that were deleted; export it as plain Parquet", table)
	case len(folder.files) == 0:
		return nil, errNoParts
	case len(folder.others) > 0:
		opts.Note("%s: not Parquet, so left out: %s", dir, list(folder.others))
	}
	parts := make([]part, len(folder.files))
	for i, partitions := range parquetfile.Partitions(folder.files) {
		parts[i] = part{name: filepath.Join(dir, folder.files[i]), place: i, partitions: partitions}
	}
	s, err := openParquet(parts, bind, opts)
	if err != nil {
		return nil, err
	}
	folder.FileOf = func(row int) int { return s.partOf(row).place }
	s.about.Files, s.about.Folder = folder.files, folder
	return s, nil
}

// findLoggedTable returns a table whose log says which of its files count, if it is one of some folders
// or holds the first, and else "".
func findLoggedTable(folders []string) string {
	for _, dir := range folders {
		if hasLog(dir) || isIceberg(dir) {
			return dir
		}
	}
	for dir := folders[0]; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if up := filepath.Dir(dir); hasLog(up) || filepath.Base(dir) == "data" && isIceberg(up) {
			return up
		}
	}
	return ""
}

func hasLog(dir string) bool {
	return isFolder(filepath.Join(dir, "_delta_log")) || isFolder(filepath.Join(dir, ".hoodie"))
}

// Only a table that has no catalog has the hint.
var icebergMetadata = regexp.MustCompile(`^(version-hint\.text|v?\d.*\.metadata\.json(\.gz)?|snap-\d.*\.avro)$`)

func isIceberg(dir string) bool {
	entries, _ := os.ReadDir(filepath.Join(dir, "metadata"))
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return icebergMetadata.MatchString(entry.Name()) })
}
