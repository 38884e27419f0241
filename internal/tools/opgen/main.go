// Opgen writes package ndarray's typed operators from the table in operators.txt.
// It fails if one of them has not been compared with Python PyTorch. Run it with
// `go generate ./ndarray`.
package main

import (
	"log"
	"os"

	"github.com/ndtorch/ndtorch/internal/tools/opgen/recording"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("opgen: ")
	if err := generate(); err != nil {
		log.Fatal(err)
	}
}

// generate works in the current folder, which is ndarray's.
func generate() error {
	operators, err := parseTable(table)
	if err != nil {
		return err
	}
	recorded, err := recording.Read(recording.Path)
	if err != nil {
		return err
	}
	if err := checkCoverage(operators, recorded.Cases); err != nil {
		return err
	}
	files, err := emit(operators)
	if err != nil {
		return err
	}
	for name, source := range files {
		if err := os.WriteFile(name, source, 0o644); err != nil {
			return err
		}
	}
	return nil
}
