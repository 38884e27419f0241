package main

import (
	"bytes"
	"image"
	"image/jpeg"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/setup/home"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

func TestRunSparesItsInputs(t *testing.T) {
	d := newJobDir(t)
	d.write("x.csv", "1,2\n")
	d.write("parts/day=1/_SUCCESS", "")
	d.write("model.npz", d.read(d.args("double.pt2")[1]))
	d.run(0, "double.pt2 -i x.csv -o parts/day=1/0.parquet")
	d.run(0, "double.pt2 -i x.csv -o kept.parquet")
	d.write("parts/day=1/1.csv", d.read("kept.parquet"))
	for name, target := range map[string]string{"parts/1.parquet": "../kept.parquet", "link.csv": "parts/day=1/0.parquet", "day": "parts/day=1", "m.csv": "model.npz"} {
		require.NoError(t, os.Symlink(target, name))
	}
	d.models = "."
	for output, want := range map[string]string{
		"parts/day=1/0.parquet": "parts/day=1/0.parquet is an input, and the output would replace it",
		"parts/day=1/1.csv":     "1.csv is an input",
		"kept.parquet":          "parts/1.parquet is an input",
		"link.csv":              "0.parquet is an input",
		"parts/new.parquet":     "would be read as a part of the input parts",
		"day/new.parquet":       "would be read as a part",
		"day/../new.parquet":    "would be read as a part",
		"model.npz":             "model.npz is a file of the model",
		"m.csv":                 "model.npz is a file of the model",
	} {
		assert.Contains(t, d.run(1, "model.npz -i parts -o "+output), want)
	}
	for _, output := range []string{"parts/y.csv", "parts/_y.parquet", "parts/y.csv"} {
		d.run(0, "model.npz -i parts -o "+output)
	}
	assert.Equal(t, "output_0_0,output_0_1\n4,8\n4,8\n4,8\n", d.read("parts/y.csv"))

	for _, leftOver := range []string{".y.csv.progress/x.parquet", ".y.csv.ndtorch-0"} {
		d.write(leftOver, d.read("kept.parquet"))
		assert.Contains(t, d.resume(1, "model.npz -o y.csv -i "+leftOver), "the job would remove it")
		assert.FileExists(t, leftOver)
	}
}

func TestRunSparesTheFilesOfItsStandardStreams(t *testing.T) {
	becomeCommand(t)
	d := newJobDir(t)
	for line, want := range map[string]string{"-i - -o x.jsonl": "standard input is an input", "-i x.jsonl -o -": "standard output would write to it"} {
		d.write("x.jsonl", "[1,2]\n")
		file, err := os.OpenFile("x.jsonl", os.O_RDWR|os.O_APPEND, 0)
		require.NoError(t, err)
		var stderr bytes.Buffer
		child := testenv.ChildCommand(t, "ARGS="+strings.Join(d.args("double.pt2 "+line), "\n"))
		child.Stdin, child.ExtraFiles, child.Stderr = file, []*os.File{file}, &stderr
		assert.Error(t, child.Run())
		assert.Contains(t, stderr.String(), want)
		assert.Equal(t, "[1,2]\n", d.read("x.jsonl"))
		require.NoError(t, file.Close())
	}
}

func TestRunSkipsNoImageForWantOfTheImageLibraries(t *testing.T) {
	becomeCommand(t)
	d, partial := newJobDir(t), t.TempDir()
	whole, err := home.Find("")
	require.NoError(t, err)
	require.NoError(t, filepath.WalkDir(whole, func(path string, entry fs.DirEntry, err error) error {
		link := filepath.Join(partial, strings.TrimPrefix(path, whole))
		switch {
		case err != nil || path == home.AddonLibrary(whole, "images"):
			return err
		case entry.IsDir():
			return os.MkdirAll(link, 0o700)
		}
		return os.Symlink(path, link)
	}))
	var photo bytes.Buffer
	require.NoError(t, jpeg.Encode(&photo, image.NewGray(image.Rect(0, 0, 8, 8)), nil))
	classifier := filepath.Join(testenv.Root(), "pipeline", "testdata", "vit_classifier")
	d.write("photos/a.png", d.read(filepath.Join(classifier, "image0.png")))
	d.write("photos/b.jpg", photo.String())
	for _, model := range []string{filepath.Join(d.models, "colour.pt2"), classifier} {
		args := []string{"run", model, "-i", "photos", "-o", "y.csv", "--skip-bad-rows"}
		said, err := testenv.ChildCommand(t, "NDTORCH_HOME="+partial, "ARGS="+strings.Join(args, "\n")).CombinedOutput()
		assert.Error(t, err)
		assert.Contains(t, string(said), "needs the runtime's image libraries")
		assert.NoFileExists(t, "y.csv")
	}
}

func TestRunFinishesThoughNobodyReadsItsNotes(t *testing.T) {
	becomeCommand(t)
	d := newJobDir(t)
	d.write("x.csv", "1,2\n3,bad\n")
	unread, stderr, err := os.Pipe()
	require.NoError(t, err)
	defer stderr.Close()
	require.NoError(t, unread.Close())
	child := testenv.ChildCommand(t, "ARGS="+strings.Join(d.args("double.pt2 -i x.csv -o y.csv --skip-bad-rows"), "\n"))
	child.Stdout, child.Stderr = io.Discard, stderr
	require.NoError(t, child.Run())
	assert.Equal(t, "output_0_0,output_0_1\n2,4\n", d.read("y.csv"))
}

func TestRunGuardsFormulasButNotNumbers(t *testing.T) {
	d := newJobDir(t)
	numbers, formulas := []string{"+4915112345", "-5", "-1e-3", "+.5", "-2.", "-1.234.567", "007"}, []string{"+1+1", "-A1", "=5", "@5", "-1e", "+49 151"}
	input, want := "id,a,b\n", "id,output_0_0,output_0_1\n"
	for _, id := range numbers {
		input, want = input+id+",0,0\n", want+id+",0,0\n"
	}
	d.write("x.csv", input)
	assert.Empty(t, d.run(0, "double.pt2 -i x.csv -o y.csv"))
	for _, id := range formulas {
		input, want = input+id+",0,0\n", want+"'"+id+",0,0\n"
	}
	d.write("x.csv", input)
	assert.Regexp(t, `^6 cells got a leading '.*\.jsonl, \.parquet and \.npz keep such text whole`, d.run(0, "double.pt2 -i x.csv -o y.csv --batch-size 4"))
	assert.Equal(t, want, d.read("y.csv"))
	assert.Empty(t, d.run(0, "double.pt2 -i x.csv -o y.jsonl"))
}

func TestAModelsFilesIncludeTheWeightsThatItsConfigNames(t *testing.T) {
	d, line := stopped(t)
	require.NoError(t, os.RemoveAll(".y.csv.progress"))
	d.write("model/config.json", strings.Replace(d.read("model/config.json"), "{", `{"transformers_weights": "kept/w.safetensors",`, 1))
	weights := d.read("model/model.safetensors")
	d.write("model/kept/w.safetensors", weights)
	d.resume(1, line)
	d.write("model/kept/w.safetensors", weights[:len(weights)-4]+"\x01\x02\x03\x04")
	assert.Contains(t, d.resume(1, line), "the model changed")
}

func TestResumeGoesOnOnceQuotesAreSettled(t *testing.T) {
	d, line := newTaskDir(t), "bert -i x.csv -o y.csv --batch-size 1"
	d.write("x.csv", "id,text\n1,a\n2,\"b\n3,c\"\n")
	assert.Contains(t, d.resume(1, line), "lines 3 to 4 are ambiguous")
	assert.Contains(t, d.resume(1, line+" --quotes no"), "--quotes was added")
	assert.Regexp(t, "^resuming after 1 rows\nwrote 2 rows", d.resume(0, line+" --quotes yes"))
}
