package sink

import (
	"bufio"
	"encoding/binary"
	"io"
	"os"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/ndtorch/ndtorch/internal/file/arrayfile"
	"github.com/ndtorch/ndtorch/internal/job/source"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// idList keeps ids in a scratch file until their array's type is known: int64 if
// the input had integers, or else strings as wide as the longest.
type idList struct {
	file         *os.File
	buffer       *bufio.Writer
	count, width int
	integers     bool
}

func newIDList(file *os.File) *idList {
	return &idList{file: file, buffer: bufio.NewWriter(file), width: 1, integers: true}
}

func (l *idList) add(ids []source.ID) error {
	for _, id := range ids {
		l.count, l.width = l.count+1, max(l.width, utf8.RuneCountInString(id.Text))
		if l.integers {
			_, err := strconv.ParseInt(id.Text, 10, 64)
			l.integers = id.Number && err == nil
		}
		record := binary.AppendUvarint(l.buffer.AvailableBuffer(), uint64(len(id.Text)))
		if _, err := l.buffer.Write(append(record, id.Text...)); err != nil {
			return err
		}
	}
	return nil
}

func (l *idList) writeNPY(w io.Writer) (err error) {
	if err := l.buffer.Flush(); err != nil {
		return err
	}
	header, item := arrayfile.NPYTextHeader(l.count, l.width), make([]byte, 4*l.width)
	if l.integers {
		item = make([]byte, 8)
		if header, err = arrayfile.NPYHeader(tensor.Int64, []int{l.count}); err != nil {
			return err
		}
	}
	if _, err := w.Write(header); err != nil {
		return err
	}
	r := bufio.NewReader(io.NewSectionReader(l.file, 0, 1<<62))
	var text []byte
	for range l.count {
		length, err := binary.ReadUvarint(r)
		if err != nil {
			return err
		}
		text = slices.Grow(text[:0], int(length))[:length]
		if _, err := io.ReadFull(r, text); err != nil {
			return err
		}
		l.encode(item, string(text))
		if _, err := w.Write(item); err != nil {
			return err
		}
	}
	return nil
}

func (l *idList) encode(item []byte, text string) {
	if l.integers {
		n, _ := strconv.ParseInt(text, 10, 64) // add has checked it
		binary.LittleEndian.PutUint64(item, uint64(n))
		return
	}
	clear(item)
	for i, r := range []rune(text) {
		binary.LittleEndian.PutUint32(item[4*i:], uint32(r))
	}
}
