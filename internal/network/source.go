package network

import (
	"cmp"
	"context"
	"encoding/binary"
	"unsafe"

	"github.com/ndtorch/ndtorch/internal/decode/scheduler"
)

// sourceEncoder is the graph that writes the keys and values of sources, for a decoder's steps to read.
type sourceEncoder struct {
	paged
	fixedKeys int // of each source, unless they are texts
	bands     int // of a spectrogram
}

// Source returns a request's source. The input has either tokens or floats, as the encoder takes, and is read until the job is done.
func (d *Decoder) Source(in Input) *scheduler.Source {
	return &scheduler.Source{Length: cmp.Or(d.encoder.fixedKeys, len(in.IDs)), Content: in}
}

func (e *sourceEncoder) Encode(ctx context.Context, sources []*scheduler.SourcePages) error {
	var batch []Input
	var ids, lengths []int
	var pages []any
	for _, s := range sources {
		in := s.Content.(Input)
		batch, ids, lengths = append(batch, in), append(ids, in.IDs...), append(lengths, len(in.IDs))
		pages = appendArrays(pages, s.Pages[0])
	}
	call := e.net.beginAt(ctx)
	defer call.end()
	var args []any
	if e.fixedKeys > 0 {
		args = []any{call.images(batch), pages}
	} else {
		args = []any{call.ints(ids), call.ints(make([]int, len(ids))), call.ints(lengths), pages}
	}
	_, err := call.run(ctx, e.net, "lengths", args)
	return err
}

// appendTo adds bytes that tell the input from any other of the same encoder.
func (in Input) appendTo(bytes []byte) []byte {
	for _, id := range in.IDs {
		bytes = binary.AppendVarint(bytes, int64(id))
	}
	return append(bytes, unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(in.Pixels))), 4*len(in.Pixels))...)
}
