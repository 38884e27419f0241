package main

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

// makeVersion1 turns the progress of y.csv into what version 1 had, with some text of its output replaced.
func (d jobDir) makeVersion1(old, new string) {
	const record, output = ".y.csv.progress/progress.json", ".y.csv.progress/output"
	d.write(output, strings.Replace(d.read(output), old, new, 1))
	text := strings.Replace(d.read(record), `"version": 2`, `"version": 1`, 1)
	text = regexp.MustCompile(`"guarded": \d+,`).ReplaceAllString(text, "")
	d.write(record, regexp.MustCompile(`"output": \d+`).ReplaceAllString(text, fmt.Sprintf(`"output": %d`, len(d.read(output)))))
}

func TestResumeKeepsTheRowsOfVersion1OnlyIfTheyAreRight(t *testing.T) {
	const kept, again = "resuming after", "starting from the first row"
	for _, c := range []struct{ rows, flags, old, new, want string }{
		{rows: "id,text\n=1,a\n2,b\n3,\xff\n=4,c\n", want: "(?s)" + kept + ".*2 cells"},
		{rows: "id,text\n+1,a\n2,b\n3,\xff\n4,c\n", old: "+1", new: "'+1", want: again},
		{rows: "text\na\n\"\"\nb\n\xff\nc\n", want: again},
		{rows: "text\na\nb\n\xff\n\"\"\nc\n", want: kept},
		{rows: "text\na\nb\n\xff\nc\nd\ne\nf\n\"\"\n", flags: " --shard 0/2", want: again},
	} {
		d, line := newTaskDir(t), "bert -i x.csv --batch-size 1"+c.flags
		d.write("x.csv", c.rows)
		d.run(0, line+" -o whole.csv --skip-bad-rows")
		d.resume(1, line+" -o y.csv")
		d.makeVersion1(c.old, c.new)
		assert.Regexp(t, c.want, d.resume(0, line+" -o y.csv --skip-bad-rows"), c.rows)
		assert.Equal(t, d.read("whole.csv"), d.read("y.csv"))
		assert.NoDirExists(t, ".y.csv.progress")
	}
}

// Another prefix stands for a release that computed the model in another way.
func TestResumeKeepsTheResultsOfVersion1OnlyIfTheyAreTodays(t *testing.T) {
	for _, format := range []string{"csv", "jsonl", "npy", "npz", "parquet"} {
		for prefix, want := range map[string]string{"the": "resuming after 20 rows", "dog": "starting from the first row"} {
			d, output := newTaskDir(t), "y."+format
			line := "bert -i x.txt --batch-size 5 --prefix "
			d.write("x.txt", strings.Repeat("the fox\ndog\n", 10)+"\xff\nfox\n")
			d.run(0, line+"the --skip-bad-rows -o whole."+format)
			d.resume(1, line+prefix+" -o "+output)
			d.editRecord(output, `"version": 2`, `"version": 1`, `"prefix": "dog"`, `"prefix": "the"`)
			assert.Contains(t, d.resume(0, line+"the --skip-bad-rows -o "+output), want, format)
			assert.Equal(t, d.read("whole."+format), d.read(output), format)
		}
	}
}

func (d jobDir) editRecord(output string, oldAndNew ...string) {
	record := "." + output + ".progress/progress.json"
	d.write(record, strings.NewReplacer(oldAndNew...).Replace(d.read(record)))
}

func TestResumeKeepsTheUnseededSamplesOfVersion1(t *testing.T) {
	d, line := newJobDir(t), "gpt2 -i x.txt -o y.csv --max-tokens 6 --temperature 5"
	d.models = filepath.Join(testenv.Root(), "generate", "testdata", "checkpoints")
	d.write("x.txt", "One\nTwo\nThree\n\xff\nFour\n")
	d.resume(1, line)
	d.makeVersion1("", "")
	assert.Contains(t, d.resume(0, line+" --skip-bad-rows"), "resuming after 3 rows")
}

func TestResumeOfVersion1SurvivesFilesThatItDidNotFetch(t *testing.T) {
	d, line := stopped(t)
	d.write("model/processor_config.json", "{}")
	assert.Contains(t, d.resume(1, line), "the model changed")
	d.makeVersion1("", "")
	d.write("model/notes.txt", "")
	assert.Contains(t, d.resume(1, line), "the model changed")
	require.NoError(t, os.Remove("model/notes.txt"))
	assert.Contains(t, d.resume(0, line+" --skip-bad-rows"), "resuming after 2 rows")
}

func TestResumeOfVersion1StartsAgainIfAFolderShowsMoreFiles(t *testing.T) {
	d, line := newJobDir(t), "colour.pt2 -i photos -o y.csv --batch-size 1"
	var picture bytes.Buffer
	require.NoError(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 8, 8))))
	d.write("photos/b.png", picture.String())
	d.write("photos/c.png", "")
	d.write("elsewhere/a.png", picture.String())
	d.resume(1, line)
	d.makeVersion1("", "")
	require.NoError(t, os.Symlink("../elsewhere", "photos/a"))
	assert.Contains(t, d.resume(0, line+" --skip-bad-rows"), "starting from the first row")
	assert.Regexp(t, `^file,.*\na/a.png,.*\nb.png,.*\n$`, d.read("y.csv"))
}
