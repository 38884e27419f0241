package main

import (
	"bytes"
	"encoding/json"
	"io"
	"os"

	"github.com/pkg/errors"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ndtorch/ndtorch/internal/decode/grammar"
)

// readSchema returns a file's JSON Schema without its white space, or nil if there is no name.
// It refuses one that cannot be enforced, so that no model is loaded and no row is blamed for it.
func readSchema(name string) (json.RawMessage, error) {
	if name == "" {
		return nil, nil
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, errors.Wrap(err, "give the name of a file that holds a JSON Schema")
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxMessageBytes))
	if err != nil {
		return nil, errors.WithStack(err)
	}
	if _, err := grammar.NewVocabulary(nil).Compile(grammar.Schema(data)); err != nil {
		return nil, err
	}
	var schema bytes.Buffer
	err = json.Compact(&schema, data)
	return schema.Bytes(), errors.WithStack(err)
}
