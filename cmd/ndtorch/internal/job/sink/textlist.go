package sink

import (
	"bufio"
	"encoding/binary"
	"io"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/source"
	"github.com/ndtorch/ndtorch/internal/file/arrayfile"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// Ids and texts are listed in a file until their array's type is known: int64 if the input
// had integers, or else strings as wide as the longest.

// appendListed writes twice the text's length, plus one for an integer, and then the text.
func appendListed(b []byte, id source.ID) []byte {
	head := 2 * uint64(len(id.Text))
	if id.Number {
		if _, err := strconv.ParseInt(id.Text, 10, 64); err == nil {
			head++
		}
	}
	return append(binary.AppendUvarint(b, head), id.Text...)
}

func (z npz) eachListed(name string, visit func(text []byte, integer bool) error) error {
	list, err := z.files.read(name)
	if err != nil {
		return err
	}
	var text []byte
	for r := bufio.NewReader(list); ; {
		head, err := binary.ReadUvarint(r)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		text = slices.Grow(text[:0], int(head/2))[:head/2]
		if _, err := io.ReadFull(r, text); err != nil {
			return err
		} else if err := visit(text, head%2 == 1); err != nil {
			return err
		}
	}
}

// copyList writes a list as an npy file: of integers, if it may be and all are.
func (z npz) copyList(w io.Writer, name string, integers bool) error {
	count, width := 0, 1
	err := z.eachListed(name, func(text []byte, integer bool) error {
		count, width, integers = count+1, max(width, utf8.RuneCount(text)), integers && integer
		return nil
	})
	header, item := arrayfile.NPYTextHeader(count, width), make([]byte, 4*width)
	if integers && err == nil {
		item = make([]byte, 8)
		header, err = arrayfile.NPYHeader(tensor.Int64, []int{count})
	}
	if err != nil {
		return err
	} else if _, err := w.Write(header); err != nil {
		return err
	}
	return z.eachListed(name, func(text []byte, _ bool) error {
		if clear(item); integers {
			n, _ := strconv.ParseInt(string(text), 10, 64) // appendListed has checked it
			binary.LittleEndian.PutUint64(item, uint64(n))
		} else {
			for i, r := range []rune(string(text)) {
				binary.LittleEndian.PutUint32(item[4*i:], uint32(r))
			}
		}
		_, err := w.Write(item)
		return err
	})
}
