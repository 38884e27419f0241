// Package format is what a model's file format must provide. A format only reads: it gives a
// graph for our compiler, or opens code that libtorch runs whole. Each format has a folder here,
// and a line in package loader's list.
package format

import (
	"io"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/program"
	"github.com/ndtorch/ndtorch/internal/compile/signature"
	"github.com/ndtorch/ndtorch/internal/file/archive"
)

// Format is one kind of model file.
type Format struct {
	Name string // for users, such as "exported program"
	// Each of this format's archives has an entry whose name, below the top folder, starts with one of these.
	Entries []string
	// ReadsItself says that libtorch never gets the file. Each entry is then verified as it is read, and the rest after the load.
	ReadsItself bool
	// Read needs no engine, and runs none of the file's code.
	Read func(File) (Contents, error)
}

// File is a model file, whose checksums have been verified unless its format ReadsItself. It stays open until the model has loaded.
type File struct {
	io.ReaderAt
	Name    string
	Size    int64
	Archive *archive.Archive
}

// Contents is what a format found in a file: either Graph and Signature, or Open.
type Contents struct {
	Graph     *graph.Graph // its weights are still in the file
	Signature *signature.Signature

	// Open hands the file's code to libtorch. The engine must be running.
	Open func(program.Options) (program.Program, error)
	// Native is set if Open runs machine code from the file. It describes the model without that.
	Native *program.Info
}
