package install

import (
	"archive/zip"
	"cmp"
	"context"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/pkg/errors"
	"github.com/schollz/progressbar/v3"
)

const (
	// MirrorEnv is the variable that replaces the URL of the archive's folder.
	MirrorEnv    = "NDTORCH_LIBTORCH_MIRROR"
	officialHost = "https://download.pytorch.org"

	// The real archive is about 200 MB, and 800 MB unpacked.
	maxArchiveBytes  = 2 << 30
	maxUnpackedBytes = 8 << 30
)

// stallTimeout ends a download that has stopped moving.
var stallTimeout = time.Minute

// archiveURL names PyTorch's CPU build. For Arm there is only a Python wheel, which is a zip that holds libtorch.
func archiveURL(version string) string {
	folder, name := "/libtorch/cpu", "libtorch-shared-with-deps-"+version+"%2Bcpu.zip"
	if arch == "arm64" {
		folder, name = "/whl/cpu", "torch-"+version+"%2Bcpu-cp312-cp312-manylinux_2_28_aarch64.whl"
	}
	return strings.TrimRight(cmp.Or(os.Getenv(MirrorEnv), officialHost+folder), "/") + "/" + name
}

// fetchArchive downloads PyTorch's official CPU archive and unpacks it into dir.
func fetchArchive(ctx context.Context, version, dir string, progress io.Writer) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return errors.WithStack(err)
	}
	path := filepath.Join(dir, ".download.zip")
	defer os.Remove(path)
	say(progress, "Fetching libtorch %s from PyTorch's archive", version)
	if err := download(ctx, archiveURL(version), path, progress); err != nil {
		return errors.Wrap(err, "download the archive")
	}
	say(progress, "Unpacking it into %s", dir)
	if err := unzip(ctx, path, dir); err != nil {
		return errors.Wrap(err, "unpack the archive")
	}
	_, err := OpenLibtorch(dir)
	return err
}

func download(ctx context.Context, url, path string, progress io.Writer) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(stallTimeout, func() { cancel(errors.Errorf("no data for %v", stallTimeout)) })
	defer stall.Stop()

	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return errors.WithStack(err)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return errors.WithStack(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.Errorf("%s: %s", request.URL.Redacted(), response.Status)
	}
	file, err := os.Create(path)
	if err != nil {
		return errors.WithStack(err)
	}
	defer file.Close()

	bar := progressbar.NewOptions64(response.ContentLength, progressbar.OptionSetWriter(progress),
		progressbar.OptionShowBytes(true), progressbar.OptionThrottle(time.Second), progressbar.OptionSetSpinnerChangeInterval(0))
	defer say(progress, "")
	body := io.LimitReader(response.Body, maxArchiveBytes+1)
	size, err := io.Copy(io.MultiWriter(file, bar, watchdog{stall}), body)
	if err != nil {
		return errors.Wrap(err, request.URL.Redacted())
	}
	if size > maxArchiveBytes {
		return errors.Errorf("%s is over %d GiB, so it is not the CPU build", request.URL.Redacted(), maxArchiveBytes>>30)
	}
	return errors.WithStack(file.Close())
}

// watchdog puts its timer off whenever it is written to.
type watchdog struct{ timer *time.Timer }

func (w watchdog) Write(p []byte) (int, error) {
	w.timer.Reset(stallTimeout)
	return len(p), nil
}

// unzip unpacks through an os.Root, so that no name or link leads outside dir.
// archive/zip holds each entry to its declared size and checksum.
func unzip(ctx context.Context, path, dir string) error {
	archive, err := zip.OpenReader(path)
	if err != nil {
		return errors.WithStack(err)
	}
	defer archive.Close()
	room := uint64(maxUnpackedBytes)
	for _, entry := range archive.File {
		if entry.UncompressedSize64 > room {
			return errors.Errorf("it expands to over %d GiB", maxUnpackedBytes>>30)
		}
		room -= entry.UncompressedSize64
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return errors.WithStack(err)
	}
	defer root.Close()
	for _, entry := range archive.File {
		if err := cmp.Or(ctx.Err(), extract(root, entry)); err != nil {
			return errors.Wrapf(err, "entry %q", entry.Name)
		}
	}
	return nil
}

func extract(root *os.Root, entry *zip.File) error {
	if !filepath.IsLocal(entry.Name) {
		return errors.New("it lies outside the folder")
	}
	// Static libraries are a large part of the archive, and the wrapper links none.
	if entry.Mode().IsDir() || filepath.Ext(entry.Name) == ".a" {
		return nil
	}
	if err := root.MkdirAll(filepath.Dir(entry.Name), 0o755); err != nil {
		return err
	}
	content, err := entry.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	if entry.Mode()&fs.ModeSymlink != 0 {
		target, err := io.ReadAll(io.LimitReader(content, 4096))
		if err != nil {
			return err
		}
		if !filepath.IsLocal(string(target)) {
			return errors.Errorf("it links to %q, outside its folder", target)
		}
		return root.Symlink(string(target), entry.Name)
	}
	file, err := root.OpenFile(entry.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644|entry.Mode()&0o111)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return cmp.Or(err, file.Close())
}
