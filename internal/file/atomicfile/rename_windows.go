package atomicfile

import (
	"os"

	"github.com/pkg/errors"
)

// Windows has no atomic rename. These let a program that imports ndtorch compile there.

var errWindows = errors.New("ndtorch cannot write files on Windows; use a Linux container")

type File struct{ *os.File }

func (*File) CloseAtomicallyReplace() error { return errWindows }
func (*File) Cleanup() error                { return errWindows }

type Folder struct{ Dir string }

func (*Folder) Commit(string) error { return errWindows }
func (*Folder) Cleanup()            {}

func CreateFolder(string) (*Folder, error) { return nil, errWindows }

func beside(string) (*File, error) { return nil, errWindows }
func Write(string, []byte) error   { return errWindows }
func Symlink(string, string) error { return errWindows }
func Partials(string) []string     { return nil }
func Sweep(string)                 {}
