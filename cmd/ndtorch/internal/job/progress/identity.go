package progress

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"path/filepath"
	"slices"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/file/arrayfile"
)

// Job is all that decides a job's result.
type Job struct {
	Flags map[string]string // those that were given, by their names
	Reads []Files
}

// Files is the model or an input.
type Files struct {
	What  string // for messages, as in "the model"
	Dir   string
	Names []string // within Dir
	// Former has the lists that version 1 may have had in place of Names, if nothing has changed since.
	Former [][]string
}

// identity is a Job as it is stored.
type identity struct {
	Flags map[string]string `json:"flags"`
	Reads []fingerprint     `json:"reads"`

	what []string
}

// A fingerprint knows files by their content, since another machine has other copies of them. The
// stamp is of their times and inodes. While it stays the same, they need not be read again.
type fingerprint struct {
	Content string `json:"content"`
	Stamp   string `json:"stamp"`
}

func (j Job) identify(ctx context.Context, before identity) (now identity, _ error) {
	now.Flags = j.Flags
	for i, files := range j.Reads {
		var known fingerprint
		if i < len(before.Reads) {
			known = before.Reads[i]
		}
		stamp, err := files.digest(ctx, func(path string) (string, error) { return StampOf(path).String(), nil })
		if err == nil && stamp != known.Stamp {
			known.Content, err = files.content(ctx)
		}
		if err != nil {
			return now, err
		}
		now.Reads, now.what = append(now.Reads, fingerprint{known.Content, stamp}), append(now.what, files.What)
	}
	return now, nil
}

// relist gives an identity of version 1 today's fingerprints, where only the choice of files sets them apart.
func (j Job) relist(ctx context.Context, old, now identity) error {
	for i, files := range j.Reads[:min(len(j.Reads), len(old.Reads))] {
		for _, names := range files.Former {
			if old.Reads[i].Content == now.Reads[i].Content {
				break
			}
			content, err := Files{Dir: files.Dir, Names: names}.content(ctx)
			if err != nil {
				return err
			}
			if content == old.Reads[i].Content {
				old.Reads[i] = now.Reads[i]
			}
		}
	}
	return nil
}

func (f Files) content(ctx context.Context) (string, error) {
	buffer := make([]byte, 256<<10)
	return f.digest(ctx, func(path string) (string, error) { return checksum(ctx, path, buffer) })
}

func (f Files) digest(ctx context.Context, describe func(path string) (string, error)) (string, error) {
	sum := sha256.New()
	for _, name := range f.Names {
		description, err := describe(filepath.Join(f.Dir, name))
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return "", err
		}
		fmt.Fprintf(sum, "%q %s\n", name, description)
	}
	return hex.EncodeToString(sum.Sum(nil)), nil
}

// checksum uses CRC-32C, which is as fast as the disk, since the changes that it must find are accidents.
func checksum(ctx context.Context, path string, buffer []byte) (string, error) {
	f, _, err := arrayfile.Open(path)
	if err != nil {
		return "unreadable", nil
	}
	defer f.Close()
	sum, size := crc32.New(crc32.MakeTable(crc32.Castagnoli)), int64(0)
	for n := int64(1); n > 0 && err == nil; size += n {
		n, err = io.CopyBuffer(sum, io.LimitReader(f, 64<<20), buffer)
		err = cmp.Or(err, ctx.Err())
	}
	return fmt.Sprint(size, sum.Sum32()), errors.WithStack(err)
}

// skipFlag may be added to a job that a bad row ended: the rows before that one are as they would have been.
const skipFlag = "skip-bad-rows"

// quotesFlag may be added as "yes", since that is how the rows so far were read.
const quotesFlag = "quotes"

// changeTo says how a job differs from this one, or returns "".
func (id identity) changeTo(now identity, atBadRow bool) string {
	names := slices.Concat(slices.Collect(maps.Keys(id.Flags)), slices.Collect(maps.Keys(now.Flags)))
	slices.Sort(names)
	for _, name := range names {
		was, had := id.Flags[name]
		switch is, has := now.Flags[name]; {
		case !had && name == skipFlag && atBadRow:
		case !had && name == quotesFlag && is == "yes":
		case !had:
			return fmt.Sprintf("the flags changed: --%s was added", name)
		case !has:
			return fmt.Sprintf("the flags changed: --%s was %.100q, and is now left out", name, was)
		case was != is:
			return fmt.Sprintf("the flags changed: --%s was %.100q, and is now %.100q", name, was, is)
		}
	}
	if len(id.Reads) != len(now.Reads) {
		return "the number of inputs changed"
	}
	for i, read := range now.Reads {
		if read.Content != id.Reads[i].Content {
			return now.what[i] + " changed"
		}
	}
	return ""
}
