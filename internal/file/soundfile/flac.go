package soundfile

import "io"

// flacMarks begin a stream: its signature and the header of its first block, which may also be its last.
var flacMarks = []string{"fLaC\x00\x00\x00\x22", "fLaC\x80\x00\x00\x22"}

// walkFLAC only looks for the starts of streams. libFLAC checks each frame's sum, and the decoder counts the samples.
func walkFLAC(c *cursor) ([]part, error) {
	var parts []part
	for c.left() > 0 {
		if len(parts) == maxParts {
			return nil, errTooManyParts
		}
		start := c.at
		if err := skipFLACMetadata(c); err != nil {
			return nil, err
		}
		c.skipTo(flacMarks...)
		parts = append(parts, part{bytes: withoutLastTag(c.since(start))})
	}
	return parts, nil
}

func skipFLACMetadata(c *cursor) error {
	c.skip(4)
	for last := false; !last; {
		head := c.peek(4)
		if len(head) < 4 {
			return errCutShort
		}
		last = head[0]&0x80 != 0
		size := 4 + int64(head[1])<<16 + int64(head[2])<<8 + int64(head[3])
		if size > c.left() {
			return errCutShort
		}
		c.skip(size)
	}
	return nil
}

// withoutLastTag drops an ID3v1 tag, which libFLAC takes for damage if it does not know the stream's length.
func withoutLastTag(stream *io.SectionReader) *io.SectionReader {
	var tag [128]byte
	end := stream.Size() - int64(len(tag))
	if _, err := stream.ReadAt(tag[:], end); err == nil && hasPrefix(tag[:], "TAG") {
		return io.NewSectionReader(stream, 0, end)
	}
	return stream
}
