package arrayfile

import (
	"encoding/binary"
	"io"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/file/archive"
	"github.com/ndtorch/ndtorch/internal/file/pickle"
)

const (
	pickleProto = 0x80
	legacyMagic = "\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19"
)

// indexCheckpoint reads what torch.save writes: data.pkl, and an entry for each storage.
func indexCheckpoint(z *archive.Archive) (*File, error) {
	data, err := z.Entry(z.Root() + "data.pkl").Bytes(pickle.MaxBytes)
	if err != nil {
		return nil, err
	}
	content, err := pickle.Parse(data)
	if err != nil {
		return nil, err
	}
	c, err := flatten(content)
	if err != nil {
		return nil, err
	}
	var order []byte
	if e := z.Entry(z.Root() + "byteorder"); e != nil {
		if order, err = e.Bytes(16); err != nil {
			return nil, err
		}
	}
	folder := z.Root() + "data/"
	for key, s := range c.storages {
		e := z.Entry(folder + key)
		if e == nil || e.Size != s.Size {
			return nil, errors.Errorf("the checkpoint is damaged: storage %q is missing, or is not %d bytes long", key, s.Size)
		}
		s.entry, s.bigEndian = e, string(order) == "big"
	}
	return c.file, nil
}

// indexLegacyCheckpoint reads the format from before PyTorch 1.6, in which much is
// still published: five pickles, then each storage after its count of elements.
func indexLegacyCheckpoint(r io.ReaderAt, size int64) (*File, error) {
	head := make([]byte, min(size, pickle.MaxBytes))
	if err := readAt(r, head, 0); err != nil {
		return nil, err
	}
	var pickles [5]pickle.Pickle // magic, version, platform, content, storage keys
	var next int64
	for i := range pickles {
		var err error
		if pickles[i], err = pickle.Parse(head[next:]); err != nil {
			return nil, err
		}
		next += int64(pickles[i].Size)
	}
	c, err := flatten(pickles[3])
	if err != nil {
		return nil, err
	}
	damaged := errors.New("the checkpoint is damaged: its storages do not match its tensors")
	unread := pickles[3].Storages
	keys, _ := pickles[4].Value.(*pickle.List)
	if keys == nil || len(keys.Items) != len(unread) {
		return nil, damaged
	}
	for _, item := range keys.Items {
		var count [8]byte
		if err := readAt(r, count[:], next); err != nil {
			return nil, err
		}
		next += int64(len(count))
		key, _ := item.(string)
		s := unread[key]
		delete(unread, key)
		if s == nil || binary.LittleEndian.Uint64(count[:]) != uint64(s.Bytes/int64(s.ElementSize())) {
			return nil, damaged
		}
		if s.Bytes > size-next {
			return nil, errors.New("the file is cut short; copy or download it again")
		}
		if data := c.storages[key]; data != nil {
			data.at, data.start = r, next
		}
		next += s.Bytes
	}
	return c.file, nil
}
