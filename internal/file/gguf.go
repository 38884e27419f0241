package file

import (
	"bytes"
	"io"
	"io/fs"

	"github.com/pkg/errors"
)

// ErrGGUF is the error for a model in llama.cpp's format.
var ErrGGUF = errors.New("this is a GGUF model, for llama.cpp, and ndtorch does not read that format; " +
	"use the PyTorch checkpoint that it was made from (config.json and safetensors) with the precision int8 or int4, " +
	"or make a small one of that with `ndtorch quantize`")

const ggufMagic = "GGUF"

// StartsGGUF reports whether these are the first bytes of a GGUF file.
func StartsGGUF(head []byte) bool { return bytes.HasPrefix(head, []byte(ggufMagic)) }

// IsGGUF reports whether a file has that format, whatever its name.
func IsGGUF(fsys fs.FS, name string) bool {
	if info, err := fs.Stat(fsys, name); err != nil || !info.Mode().IsRegular() { // Opening a pipe would wait for its writer.
		return false
	}
	f, err := fsys.Open(name)
	if err != nil {
		return false
	}
	defer func() { _ = f.Close() }()
	head, _ := io.ReadAll(io.LimitReader(f, int64(len(ggufMagic))))
	return StartsGGUF(head)
}
