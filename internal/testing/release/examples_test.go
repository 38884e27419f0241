package release_test

import (
	"bufio"
	"bytes"
	"image"
	"image/color"
	"image/png"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

const module = "github.com/ndtorch/ndtorch"

// examples builds and runs each example in its folder. The answers are those of the examples' own tests.
var examples = map[string]func(t *testing.T, dir string){
	"digits": func(t *testing.T, dir string) {
		assert.Contains(t, must(t, dir, build(t, dir), "-rounds=2"), "(353 of 360 digits")
	},
	"goroutines": func(t *testing.T, dir string) {
		assert.Equal(t, "[200 30 40] is nearest to red\n[20 20 30] is nearest to black\n[40 90 230] is nearest to blue\n"+
			"[240 230 220] is nearest to white\narrays still open: 1\n", must(t, dir, build(t, dir)))
	},
	"variables": func(t *testing.T, dir string) {
		assert.Equal(t, "shared: [34 33 33]\nas read before the votes: [0 0 0]\nisolated: [1 1]\n", must(t, dir, build(t, dir)))
	},
	"benchmark": func(t *testing.T, dir string) {
		// This example is a test file. The other one imports internal packages.
		out := must(t, dir, "go", "test", "-mod=mod", "-vet=off", "-bench=.", "-benchtime=20x", "predict_test.go")
		assert.Regexp(t, `BenchmarkManyCallersBatched(-\d+)?\s+20\s`, out)
	},
	"classify": classify,
	"embed":    embed,
}

func (r release) testExamples(t *testing.T) {
	// Under another name, the release's module is a user's: its imports of the library reach today's.
	must(t, r.tree, "go", "mod", "edit", "-module=example.com/release")
	useToday(t, r.tree)
	entries, err := os.ReadDir(filepath.Join(r.tree, "examples"))
	require.NoError(t, err)
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		t.Run(entry.Name(), func(t *testing.T) {
			require.NotNil(t, examples[entry.Name()], "add a way to run this example")
			dir := filepath.Join(r.tree, "examples", entry.Name())
			if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
				useToday(t, dir)
			}
			examples[entry.Name()](t, dir)
		})
	}
}

// useToday makes the module in dir depend on today's library.
func useToday(t *testing.T, dir string) {
	must(t, dir, "go", "mod", "edit", "-require="+module+"@v0.0.0", "-replace="+module+"="+testenv.Root())
	write(t, read(t, dir, "go.sum")+read(t, testenv.Root(), "go.sum"), dir, "go.sum")
	found := must(t, dir, "go", "list", "-mod=mod", "-f", "{{.Dir}}", module+"/ndarray")
	require.Contains(t, found, filepath.Join(testenv.Root(), "ndarray"))
}

func build(t *testing.T, dir string) string {
	program := filepath.Join(t.TempDir(), "example")
	must(t, dir, "go", "build", "-mod=mod", "-buildvcs=false", "-o", program)
	return program
}

func classify(t *testing.T, dir string) {
	var picture bytes.Buffer
	require.NoError(t, png.Encode(&picture, image.NewPaletted(image.Rect(0, 0, 40, 30), color.Palette{color.RGBA{255, 153, 0, 255}})))
	write(t, picture.String(), dir, "orange.png")
	write(t, "red\ngreen\nblue\n", dir, "testdata/colors/labels.txt")
	// The softmax of (1-0.485)/0.229, (0.6-0.456)/0.224 and (0-0.406)/0.225.
	assert.Equal(t, "orange.png\n  82.10%  red\n  16.48%  green\n   1.43%  blue\n",
		must(t, dir, build(t, dir), "-model=testdata/colors", "orange.png"))
}

// embed serves a model whose vector counts each token of the vocabulary.
func embed(t *testing.T, dir string) {
	folder := t.TempDir()
	write(t, read(t, dir, "testdata/counts1.pt2"), folder, "model.pt2")
	write(t, "[PAD]\n[UNK]\n[CLS]\n[SEP]\ncat\ndog\n##s\n!\n", folder, "vocab.txt")
	service := exec.CommandContext(t.Context(), build(t, dir), "-listen=127.0.0.1:0", "-model="+folder, "-timeout=1m")
	stderr, err := service.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, service.Start())
	var log string
	var url []string
	for scanner := bufio.NewScanner(stderr); url == nil && scanner.Scan(); {
		log += scanner.Text() + "\n"
		url = regexp.MustCompile(`listening url=(\S+)`).FindStringSubmatch(log)
	}
	require.NotNil(t, url, "the service did not start:\n%s", log)

	client := http.Client{Timeout: 2 * time.Minute}
	reply, err := client.Post(url[1]+"/embed", "application/json", strings.NewReader(`{"texts": ["Cats, cat!", ""]}`))
	require.NoError(t, err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	require.NoError(t, err)
	assert.JSONEq(t, `{"embeddings": [[0, 1, 1, 1, 2, 0, 1, 1], [0, 0, 1, 1, 0, 0, 0, 0]]}`, string(body))
	require.NoError(t, service.Process.Signal(syscall.SIGTERM))
	assert.NoError(t, service.Wait())
}
