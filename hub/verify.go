package hub

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"os"

	"github.com/pkg/errors"
)

var errDamaged = errors.New("what arrived does not match the hub's size or checksum, and was discarded; " +
	"fetch again, and if it persists check your proxy or HF_ENDPOINT")

func verifyFile(ctx context.Context, path, etag string) error {
	file, err := os.Open(path)
	if err != nil {
		return errors.WithStack(err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return errors.WithStack(err)
	}
	return verify(ctx, io.NewSectionReader(file, 0, info.Size()), etag)
}

// verify checks content against its ETag. That is the SHA-256 of a large file, and
// git's hash of a small one. A mirror's own kind of ETag says nothing to check.
func verify(ctx context.Context, content *io.SectionReader, etag string) error {
	want, err := hex.DecodeString(etag)
	var sum hash.Hash
	switch {
	case err == nil && len(want) == sha256.Size:
		sum = sha256.New()
	case err == nil && len(want) == sha1.Size:
		sum = sha1.New()
		fmt.Fprintf(sum, "blob %d\x00", content.Size())
	default:
		return nil
	}
	const betweenChecks = 16 << 20
	for ctx.Err() == nil {
		switch _, err := io.CopyN(sum, content, betweenChecks); {
		case errors.Is(err, io.EOF) && string(sum.Sum(nil)) == string(want):
			return nil
		case errors.Is(err, io.EOF):
			return errDamaged
		case err != nil:
			return errors.WithStack(err)
		}
	}
	return ctx.Err()
}
