package checkpoint

import (
	"encoding/binary"
	"hash/crc32"
	"io"
	"slices"
	"sync"

	"github.com/pkg/errors"
	"go.uber.org/atomic"
)

// A quantized file ends with a checksum for its header, and one for each block of the tensors before them. So
// any part can be checked as it is read, on any thread, while it is in the cache.
const (
	checksumsName = "checksums"
	blockBytes    = 16 << 10
	checksumBytes = 4
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// ErrDamaged is a quantized file that is not as it was written.
var ErrDamaged = errors.New("the quantized weights are damaged; copy or download the folder again, or make it anew with `ndtorch quantize`")

// layout says where a file's blocks lie: the first is its header, up to start, and the last ends at end.
type layout struct{ start, end int64 }

func (l layout) count() int64 { return 1 + (l.end-l.start+blockBytes-1)/blockBytes }

// block returns the number of the block that holds a byte.
func (l layout) block(offset int64) int64 {
	if offset < l.start {
		return 0
	}
	return 1 + (offset-l.start)/blockBytes
}

func (l layout) bounds(block int64) (begin, end int64) {
	if block == 0 {
		return 0, l.start
	}
	begin = l.start + (block-1)*blockBytes
	return begin, min(begin+blockBytes, l.end)
}

// sum reads a block, and returns its checksum. It leaves the bytes in buffer, if they fit.
func (l layout) sum(file io.ReaderAt, block int64, buffer []byte) (uint32, error) {
	begin, end := l.bounds(block)
	if end-begin > int64(len(buffer)) {
		buffer = make([]byte, end-begin)
	}
	buffer = buffer[:end-begin]
	err := readWhole(file, buffer, begin)
	return crc32.Checksum(buffer, castagnoli), err
}

func readWhole(file io.ReaderAt, dst []byte, offset int64) error {
	n, err := file.ReadAt(dst, offset)
	switch {
	case n == len(dst):
		return nil
	case errors.Is(err, io.EOF):
		return errors.WithMessage(ErrDamaged, "the file is cut short")
	}
	return errors.WithStack(err)
}

// checkedFile is a file of weights. Once it has its checksums, it gives only bytes that match them, and is safe to share.
type checkedFile struct {
	io.ReaderAt
	layout
	sums    []byte // nil until guard
	checked []atomic.Bool
}

// guard reads the checksums, which are the file's last bytes, and checks the header.
func (c *checkedFile) guard(size, sumsBytes int64) error {
	var length [8]byte
	if err := readWhole(c.ReaderAt, length[:], 0); err != nil {
		return err
	}
	c.layout = layout{start: 8 + int64(binary.LittleEndian.Uint32(length[:])), end: size - sumsBytes}
	if c.start > c.end || c.count()*checksumBytes != sumsBytes {
		return errors.WithMessage(ErrDamaged, "the checksums do not fit the file")
	}
	c.sums, c.checked = make([]byte, sumsBytes), make([]atomic.Bool, c.count())
	if err := readWhole(c.ReaderAt, c.sums, c.end); err != nil {
		return err
	}
	return c.checkWhole(0, nil)
}

// pieceBytes of a read are still in the cache when they are summed.
const pieceBytes = 16 * blockBytes

func (c *checkedFile) ReadAt(dst []byte, offset int64) (int, error) {
	if c.sums == nil {
		return c.ReaderAt.ReadAt(dst, offset)
	} else if offset < c.start || int64(len(dst)) > c.end-offset {
		return 0, errors.WithMessage(ErrDamaged, "a tensor lies outside the checked bytes")
	}
	for done := 0; done < len(dst); {
		n, err := c.readPiece(dst[done:], offset+int64(done))
		if err != nil {
			return done, err
		}
		done += n
	}
	return len(dst), nil
}

// readPiece fills the start of dst from some whole blocks, or from a part of one.
func (c *checkedFile) readPiece(dst []byte, offset int64) (int, error) {
	block := c.block(offset)
	begin, end := c.bounds(block)
	if offset > begin || len(dst) < blockBytes {
		whole := blockBuffers.Get().(*[blockBytes]byte)
		defer blockBuffers.Put(whole)
		if err := c.checkWhole(block, whole[:]); err != nil {
			return 0, err
		}
		return copy(dst, whole[offset-begin:end-begin]), nil
	}
	piece := dst[:min(len(dst), pieceBytes)/blockBytes*blockBytes]
	if err := readWhole(c.ReaderAt, piece, offset); err != nil {
		return 0, err
	}
	for bytes := range slices.Chunk(piece, blockBytes) {
		if err := c.compare(block, crc32.Checksum(bytes, castagnoli)); err != nil {
			return 0, err
		}
		block++
	}
	return len(piece), nil
}

var blockBuffers = sync.Pool{New: func() any { return new([blockBytes]byte) }}

func (c *checkedFile) checkWhole(block int64, buffer []byte) error {
	sum, err := c.sum(c.ReaderAt, block, buffer)
	if err != nil {
		return err
	}
	return c.compare(block, sum)
}

func (c *checkedFile) compare(block int64, sum uint32) error {
	if sum != binary.LittleEndian.Uint32(c.sums[block*checksumBytes:]) {
		begin, end := c.bounds(block)
		return errors.WithMessagef(ErrDamaged, "bytes %d to %d do not match their checksum", begin, end)
	}
	c.checked[block].Store(true)
	return nil
}

// checkRest checks the blocks that nothing has read.
func (c *checkedFile) checkRest() error {
	buffer := make([]byte, blockBytes)
	for block := range c.count() {
		if c.checked[block].Load() {
			continue
		}
		if err := c.checkWhole(block, buffer); err != nil {
			return err
		}
	}
	return nil
}
