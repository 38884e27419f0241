// Command apirecord compares the library's exported API with its record, api.txt,
// or with -write rewrites the record. Run it from the top of the repository.
//
// The record has a line for each thing that a program can depend on, so a line
// that disappears is a breaking change, and shows as one in a diff.
package main

import (
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"io"
	"log"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/pkg/errors"
)

const record = "api.txt"

// modules are the folders of the modules that users import.
var modules = []string{".", "ndbeam"}

func main() {
	write := flag.Bool("write", false, "rewrite "+record)
	flag.Parse()
	log.SetFlags(0)
	if err := run(*write); err != nil {
		log.Fatal(err)
	}
}

func run(write bool) error {
	var current []string
	for _, dir := range modules {
		lines, err := moduleAPI(dir)
		if err != nil {
			return err
		}
		current = append(current, lines...)
	}
	slices.Sort(current)
	if write {
		return os.WriteFile(record, []byte(strings.Join(current, "\n")+"\n"), 0o644)
	}
	recorded, err := os.ReadFile(record)
	if err != nil {
		return err
	}
	return compare(strings.Split(strings.TrimSpace(string(recorded)), "\n"), current)
}

func compare(recorded, current []string) error {
	if gone := missingFrom(current, recorded); gone != "" {
		return errors.Errorf("BREAKING: these were changed or removed:\n%sRestore them, or run `make api` if the break is meant.", gone)
	}
	if added := missingFrom(recorded, current); added != "" {
		return errors.Errorf("these are exported but not in %s:\n%sUnexport them, or run `make api`.", record, added)
	}
	return nil
}

func missingFrom(have, want []string) string {
	var list strings.Builder
	for _, line := range want {
		if !slices.Contains(have, line) {
			fmt.Fprintf(&list, "\t%s\n", line)
		}
	}
	return list.String()
}

// moduleAPI describes every package of the module in dir that another module can import.
func moduleAPI(dir string) ([]string, error) {
	list := exec.Command("go", "list", "-f", `{{if and .GoFiles (ne .Name "main")}}{{.ImportPath}}{{end}}`, "./...")
	list.Dir, list.Stderr = dir, os.Stderr
	paths, err := list.Output()
	if err != nil {
		return nil, errors.Wrap(err, "go list")
	}
	packages := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		build := exec.Command("go", "list", "-export", "-f", "{{.Export}}", path)
		build.Dir, build.Stderr = dir, os.Stderr
		file, err := build.Output()
		if err != nil {
			return nil, err
		}
		return os.Open(strings.TrimSpace(string(file)))
	})
	var lines []string
	for _, path := range strings.Fields(string(paths)) {
		if strings.Contains(path, "/internal/") || strings.Contains(path, "/examples/") {
			continue
		}
		pkg, err := packages.Import(path)
		if err != nil {
			return nil, errors.Wrapf(err, "load %s", path)
		}
		lines = append(lines, describe(pkg)...)
	}
	return lines, nil
}
