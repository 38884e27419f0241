package hub

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/pkg/errors"
)

const lockPoll = 100 * time.Millisecond

// A download writes one blob.
type download struct {
	hub     *client
	store   cache
	file    remoteFile
	reached func(bytes int64)
}

// finished reports whether the blob is there, and is right.
func (d download) finished(ctx context.Context) bool {
	blob := d.store.blob(d.file.etag)
	return d.file.fits(blob) && verifyFile(ctx, blob, d.file.etag) == nil
}

func (d download) run(ctx context.Context) (err error) {
	defer func() { err = errors.WithMessagef(err, "download %s", d.file.name) }()
	lock, err := d.lock(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()
	if d.finished(ctx) {
		d.reached(max(d.file.size, 0))
		return nil
	}
	// The damage may be in what an earlier run left, so a second try starts from nothing.
	if err = d.write(ctx); errors.Is(err, errDamaged) {
		err = d.write(ctx)
	}
	return err
}

// lock waits for the blob's lock, and meanwhile reports the progress of whoever has it.
func (d download) lock(ctx context.Context) (*flock.Flock, error) {
	path := d.store.lock(d.file.etag)
	if err := makeParent(path); err != nil {
		return nil, d.store.explain(err)
	}
	// Over NFS, an exclusive lock needs a file that is open for writing.
	lock := flock.New(path, flock.SetFlag(os.O_CREATE|os.O_RDWR), flock.SetPermissions(0o666))
	for {
		if locked, err := lock.TryLock(); locked || err != nil {
			return lock, d.store.explain(err)
		}
		// Newer versions of Python put a random word before ".incomplete".
		parts, _ := filepath.Glob(d.store.blob(d.file.etag) + "*.incomplete")
		var most int64
		for _, part := range parts {
			if info, err := os.Stat(part); err == nil {
				most = max(most, info.Size())
			}
		}
		d.reached(min(most, max(d.file.size, 0)))
		if err := sleep(ctx, lockPoll); err != nil {
			return nil, err
		}
	}
}

// write completes the incomplete file, verifies it, and gives it the blob's name.
func (d download) write(ctx context.Context) error {
	blob := d.store.blob(d.file.etag)
	if err := makeParent(blob); err != nil {
		return d.store.explain(err)
	}
	file, err := os.OpenFile(blob+".incomplete", os.O_CREATE|os.O_RDWR, 0o666)
	if err != nil {
		return d.store.explain(err)
	}
	defer file.Close()
	part := &partial{download: d, out: file}
	if part.size, err = file.Seek(0, io.SeekEnd); err != nil {
		return d.store.explain(err)
	}

	furthest := part.size
	err = d.hub.retry.do(ctx, func() (advanced bool, err error) {
		err = part.extend(ctx)
		advanced, furthest = part.size > furthest, max(furthest, part.size)
		return advanced, err
	})
	if err == nil {
		err = verify(ctx, io.NewSectionReader(file, 0, part.size), d.file.etag)
	}
	if errors.Is(err, errDamaged) {
		_ = os.Remove(file.Name())
	}
	if err != nil {
		return err
	}
	if err := file.Sync(); err != nil {
		return d.store.explain(err)
	}
	return d.store.explain(os.Rename(file.Name(), blob))
}

// partial is an incomplete file, and the writer that adds to it.
type partial struct {
	download
	out  *os.File
	size int64
}

// extend makes one request for the rest of the file.
func (p *partial) extend(ctx context.Context) error {
	if p.file.size >= 0 && p.size > p.file.size {
		return errDamaged
	}
	p.reached(p.size)
	if p.size == p.file.size {
		return nil
	}
	body, start, err := p.hub.open(ctx, p.file, p.size)
	if err != nil {
		return err
	}
	defer body.Close()
	if start != p.size { // The server ignored the range.
		if err := p.out.Truncate(start); err != nil {
			return p.store.explain(err)
		}
		p.size = start
	}
	if _, err := io.Copy(p, body); err != nil {
		return err
	}
	if p.size < p.file.size {
		return unreachable(p.hub.address, io.ErrUnexpectedEOF)
	}
	return nil
}

func (p *partial) Write(data []byte) (int, error) {
	if p.file.size >= 0 && p.size+int64(len(data)) > p.file.size {
		return 0, errDamaged
	}
	n, err := p.out.WriteAt(data, p.size)
	p.size += int64(n)
	p.reached(p.size)
	return n, p.store.explain(err)
}
