//go:build slim

package deploy

import (
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/hub"
	"github.com/ndtorch/ndtorch/internal/setup/home"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/pipeline"
)

const checkpoint = "sentence-transformers/all-MiniLM-L6-v2"

// instructions returns what follows a keyword on each of the Dockerfile's lines that has it.
func instructions(t *testing.T, keyword string) (list []string) {
	text, err := os.ReadFile(filepath.Join(testenv.Root(), "Dockerfile"))
	require.NoError(t, err)
	for _, match := range regexp.MustCompile(`(?m)^`+keyword+` (.*)`).FindAllStringSubmatch(string(text), -1) {
		list = append(list, match[1])
	}
	require.NotEmpty(t, list)
	return list
}

// addGlibc gives a root folder all that the image's base must have.
func addGlibc(t *testing.T, root string) {
	here := consumer{dir: root, env: os.Environ()}
	for _, path := range regexp.MustCompile(`/\S+`).FindAllString(here.must(t, "ldd", "app/app"), -1) {
		here.must(t, "cp", "-L", "--parents", path, root)
		if filepath.Base(path) == "libc.so.6" {
			for _, name := range strings.Fields("libm.so.6 libdl.so.2 librt.so.1 libpthread.so.0 libutil.so.1") {
				here.must(t, "cp", "-L", "--parents", filepath.Join(filepath.Dir(path), name), root)
			}
		}
	}
}

// inRoot runs the program as a container would, with the kernel's folders, only the given variables and no network.
func inRoot(t *testing.T, root, input string, env []string, args ...string) string {
	t.Helper()
	const script = `for d in proc sys dev; do mkdir -p $d && mount --rbind /$d $d || exit; done; exec env -i "$@"`
	chroot, err := exec.LookPath("chroot")
	require.NoError(t, err)
	cmd := exec.Command("unshare", slices.Concat([]string{"--map-root-user", "--mount", "--net", "sh", "-c", script, "sh"}, env, []string{chroot, ".", "/app/app"}, args)...)
	var problems strings.Builder
	cmd.Dir, cmd.Stdin, cmd.Stderr = root, strings.NewReader(input), &problems
	out, err := cmd.Output()
	require.NoError(t, err, problems.String())
	return string(out)
}

func sizeOf(t *testing.T, dir string) (bytes int64) {
	require.NoError(t, filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			bytes += info.Size()
		}
		return err
	}))
	return bytes
}

func TestTheDockerfilesStepsMakeAnImageThatRunsAlone(t *testing.T) {
	testenv.DependOnSources()
	root := t.TempDir()
	build := consumer{dir: testenv.Root(), env: slices.Concat(os.Environ(), instructions(t, "ARG"), []string{"OUT=" + root, "MODEL=" + checkpoint})}
	var log string
	for _, step := range instructions(t, "RUN") {
		log += build.must(t, "sh", "-c", step)
	}
	assert.Contains(t, log, "The bundle is slim")
	assert.NotContains(t, log, "No licence text")
	size := sizeOf(t, filepath.Join(root, "app", home.BundleDir))
	t.Logf("the bundle takes %d MB", size/1e6)
	assert.LessOrEqual(t, size, int64(400e6))
	require.NoError(t, filepath.Walk(filepath.Join(root, "app"), func(path string, info fs.FileInfo, err error) error {
		if err == nil && (info.IsDir() || !strings.HasSuffix(path, ".lock")) {
			assert.NotZero(t, info.Mode().Perm()&0o004, "the user nobody cannot read %s", path)
		}
		return err
	}))
	addGlibc(t, root)

	assert.Contains(t, inRoot(t, root, "", nil, "doctor"), "the bundle (slim, without MKL)")

	const row = "[1, 2, 3, 4]\n"
	build.must(t, "cp", "model/testdata/exported/mlp.pt2", root)
	outside := exec.Command(filepath.Join(root, "ndtorch"), "run", filepath.Join(root, "mlp.pt2"), "-i", "-", "-o", "-")
	outside.Stdin = strings.NewReader(row)
	scores, err := outside.Output()
	require.NoError(t, err)
	assert.Equal(t, string(scores), inRoot(t, root, row, nil, "run", "mlp.pt2", "-i", "-", "-o", "-"))

	const text = "A bundle runs wherever it is copied."
	var got struct{ Embedding []float32 }
	out := inRoot(t, root, text+"\n", instructions(t, "ENV"), "run", "hf://"+checkpoint, "-i", "-", "--input-format", "txt", "-o", "-")
	require.NoError(t, json.Unmarshal([]byte(out), &got))
	dir, err := hub.Fetch(t.Context(), checkpoint)
	require.NoError(t, err)
	embedder, err := pipeline.LoadEmbedder(dir)
	require.NoError(t, err)
	defer embedder.Close()
	want, err := embedder.Embed(t.Context(), []string{text})
	require.NoError(t, err)
	require.Len(t, got.Embedding, 384)
	assert.InDeltaSlice(t, want[0], got.Embedding, 1e-5)

	// The root has no network to listen on, so the default command's model and its arguments are tried apart.
	var command []string
	require.NoError(t, json.Unmarshal([]byte(instructions(t, "CMD")[0]), &command))
	assert.Equal(t, out, inRoot(t, root, text+"\n", nil, "run", command[1], "-i", "-", "--input-format", "txt", "-o", "-"))
	refusal, _ := exec.Command(filepath.Join(root, "ndtorch"), command...).CombinedOutput()
	assert.Contains(t, string(refusal), "ndtorch serve: --listen \":8080\" is open to other machines")
}

func TestTheDockerfileBakesOnlyTheQuantizedCopy(t *testing.T) {
	root := t.TempDir()
	arguments := []string{"OUT=" + root, "MODEL=" + checkpoint, "PRECISION=int8"}
	build := consumer{dir: testenv.Root(), env: slices.Concat(os.Environ(), instructions(t, "ARG"), arguments)}
	for i, step := range instructions(t, "RUN") {
		if i == 0 || strings.Contains(step, "$MODEL") { // The first builds the command.
			build.must(t, "sh", "-c", step)
		}
	}
	assert.Less(t, sizeOf(t, filepath.Join(root, "app")), int64(30e6), "the original has 91 MB")
	require.NoError(t, filepath.Walk(filepath.Join(root, "app"), func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			assert.NotZero(t, info.Mode().Perm()&0o004, "the user nobody cannot read %s", path)
		}
		return err
	}))
	embedder, err := pipeline.LoadEmbedder(filepath.Join(root, "app", "model"))
	require.NoError(t, err)
	require.NoError(t, embedder.Close())
}
