// Photos finds the photos in a folder that best fit a description.
//
//	go run ./examples/photos ~/Pictures "a dog on a beach"
//
// CLIP and SigLIP give images and texts vectors in one space, so the best photos are the nearest.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"image"
	"io"
	"io/fs"
	"log"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ndtorch/ndtorch/hub"
	"github.com/ndtorch/ndtorch/pipeline"
	"github.com/ndtorch/ndtorch/vision"
)

// A decoded photo is large, so only a few are open at a time.
const atOnce, shown = 8, 5

type photo struct {
	name  string
	score float64
}

func main() {
	model := flag.String("model", "openai/clip-vit-base-patch32", "a checkpoint's name or folder")
	if flag.Parse(); flag.NArg() != 2 {
		log.Fatal("usage: photos [-model NAME] FOLDER DESCRIPTION")
	}
	if err := search(context.Background(), os.Stdout, *model, flag.Arg(0), flag.Arg(1)); err != nil {
		log.Fatal(err)
	}
}

func search(ctx context.Context, out io.Writer, model, folder, description string) error {
	names, err := listPhotos(folder)
	if err != nil {
		return err
	}
	if info, err := os.Stat(model); err != nil || !info.IsDir() {
		if model, err = hub.Fetch(ctx, model); err != nil {
			return err
		}
	}
	texts, err := pipeline.LoadEmbedder(model)
	if err != nil {
		return err
	}
	defer texts.Close()
	images, err := pipeline.LoadImageEmbedder(model)
	if err != nil {
		return err
	}
	defer images.Close()

	wanted, err := texts.Embed(ctx, []string{description})
	if err != nil {
		return err
	}
	var photos []photo
	for some := range slices.Chunk(names, atOnce) {
		opened, decoded := openPhotos(folder, some)
		vectors, err := images.Embed(ctx, decoded)
		if err != nil {
			return err
		}
		for i, vector := range vectors {
			photos = append(photos, photo{opened[i], cosine(vector, wanted[0])})
		}
	}
	slices.SortStableFunc(photos, func(a, b photo) int { return cmp.Compare(b.score, a.score) })
	for _, p := range photos[:min(shown, len(photos))] {
		fmt.Fprintf(out, "%.3f %q\n", p.score, p.name)
	}
	return nil
}

func listPhotos(folder string) (names []string, err error) {
	kinds := strings.Fields(".jpg .jpeg .png .webp .gif .bmp .tif .tiff .heic")
	err = fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && slices.Contains(kinds, strings.ToLower(path.Ext(name))) {
			names = append(names, name)
		}
		return err
	})
	if err == nil && len(names) == 0 {
		err = fmt.Errorf("%s has no photos", folder)
	}
	return names, err
}

// openPhotos reports the files that it cannot read, and leaves them out.
func openPhotos(folder string, names []string) (opened []string, decoded []image.Image) {
	for _, name := range names {
		img, err := vision.Open(filepath.Join(folder, name))
		if err != nil {
			log.Printf("left out: %q", err)
			continue
		}
		opened, decoded = append(opened, name), append(decoded, img)
	}
	return opened, decoded
}

func cosine(a, b []float32) float64 {
	var ab, aa, bb float64
	for i := range a {
		x, y := float64(a[i]), float64(b[i])
		ab, aa, bb = ab+x*y, aa+x*x, bb+y*y
	}
	return ab / math.Sqrt(aa*bb)
}
