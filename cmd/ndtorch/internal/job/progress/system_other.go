//go:build !linux

package progress

import (
	"errors"
	"io/fs"
)

// A job needs the engine, which runs only on Linux. These let the command compile elsewhere, and say so.

func StampOfInfo(fs.FileInfo) Stamp                    { return Stamp{} }
func setAttribute(string, string, []byte) error        { return errors.ErrUnsupported }
func getAttribute(string, string, []byte) (int, error) { return 0, errors.ErrUnsupported }
