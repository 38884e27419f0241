// Classify prints what ResNet-50 sees in images.
//
//	python export.py resnet50
//	go run . -model resnet50 photo.jpg
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/vision"
)

const shown = 3 // labels for each image

func main() {
	log.SetFlags(0)
	folder := flag.String("model", "resnet50", "the `folder` that export.py filled")
	flag.Parse()
	if flag.NArg() == 0 {
		log.Print("usage: classify [-model folder] image...")
		os.Exit(2)
	}
	if err := run(os.Stdout, *folder, flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func run(w io.Writer, folder string, images []string) error {
	text, err := os.ReadFile(filepath.Join(folder, "labels.txt"))
	if err != nil {
		return errors.Wrap(err, "-model must be a folder that export.py filled")
	}
	labels := strings.Split(strings.TrimSpace(string(text)), "\n")

	net, err := model.Load(filepath.Join(folder, "model.pt2"))
	if err != nil {
		return err
	}
	defer net.Close()

	for _, path := range images {
		if err := classify(w, net, labels, path); err != nil {
			return err
		}
	}
	return nil
}

func classify(w io.Writer, net *model.Model, labels []string, path string) error {
	img, err := vision.Open(path)
	if err != nil {
		return err
	}
	m, err := ndarray.NewManager()
	if err != nil {
		return err
	}
	defer m.Close()

	preset := vision.ImageNet()
	preset.Filter = vision.Bicubic // As this checkpoint's preprocessor_config.json says.
	out, err := net.Predict(context.Background(), m, preset.Apply(m, img))
	if err != nil {
		return err
	}
	logits := out.Key("logits").Array()
	best, indices := logits.Softmax(1).TopK(shown, 1)

	chances, err := ndarray.ToSlice[float32](best)
	if err != nil {
		return err
	}
	classes, err := ndarray.ToSlice[int](indices)
	if err != nil {
		return err
	}
	if logits.Size(1) != len(labels) {
		return errors.Errorf("the model has %d classes, and labels.txt %d lines; export them together", logits.Size(1), len(labels))
	}
	fmt.Fprintln(w, path)
	for i, class := range classes {
		fmt.Fprintf(w, "%7.2f%%  %s\n", 100*chances[i], strings.TrimSpace(labels[class]))
	}
	return nil
}
