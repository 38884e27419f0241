package main

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

// becomeCommand has a test's child process run its command line, with no words of the test's own before the output.
func becomeCommand(t *testing.T) {
	if testenv.InChild(t) {
		os.Stdout = os.NewFile(3, "/dev/stdout")
		os.Args = append([]string{"ndtorch"}, strings.Split(os.Getenv("ARGS"), "\n")...)
		main()
	}
}

// piped is "ndtorch run" in a process of its own, between two pipes.
type piped struct {
	*exec.Cmd
	in     io.WriteCloser
	out    *os.File
	stderr bytes.Buffer
}

func (d jobDir) pipe(line string) *piped {
	p := &piped{Cmd: testenv.ChildCommand(d.T, "ARGS="+strings.Join(d.args(line), "\n"))}
	out, w, err := os.Pipe()
	require.NoError(d, err)
	defer w.Close()
	p.out, p.ExtraFiles, p.Stderr = out, []*os.File{w}, &p.stderr
	p.in, err = p.StdinPipe()
	require.NoError(d, err)
	require.NoError(d, p.Start())
	require.NoError(d, out.SetReadDeadline(time.Now().Add(time.Minute)))
	return p
}

func (p *piped) say(t *testing.T, text string) {
	_, err := io.WriteString(p.in, text)
	require.NoError(t, err)
}

func TestRunAnswersEachLineOfAPipeAndEndsWithIt(t *testing.T) {
	becomeCommand(t)
	d := newJobDir(t)
	const classifier = "../../../../pipeline/testdata/xlmr_classifier"
	for line, talk := range map[string][]string{
		"double.pt2": {"[1,2]\n[3,", `{"output_0":[2,4]}`, "4]\n", `{"output_0":[6,8]}`, "[0,0]\n"},
		"double.pt2 --input-format csv --output-format csv": {"a;b\n1;2\n", "output_0_0,output_0_1", "", "2,4", "3;4\n", "6,8", "0;0\n"},
		classifier + " --input-format txt --batch-size 9":   {"hi\r", `{"id":0,`, "ho\r", `{"id":1,`, "hi\r"},
		classifier:                         {`{"id":"a","text":"hi"}` + "\n", `{"id":"a","label":"glad",`, `{"id":"b","text":"hi"}` + "\n"},
		classifier + " --input-format txt": {"hi\n", `{"id":0,`, "\n", `{"id":1,`, "hi\n"},
	} {
		p := d.pipe(line + " -i - -o -")
		answers := bufio.NewScanner(p.out)
		for ; len(talk) > 1; talk = talk[2:] {
			p.say(t, talk[0])
			require.True(t, answers.Scan(), "%s: %v", line, answers.Err())
			assert.Contains(t, answers.Text(), talk[1])
		}
		require.NoError(t, p.out.Close())
		p.say(t, talk[0]) // Its input stays open.
		require.NoError(t, p.Wait())
		assert.Empty(t, p.stderr.String())
	}

	p := d.pipe("double.pt2 -i - -o -")
	p.say(t, "[1,2]\n")
	require.True(t, bufio.NewScanner(p.out).Scan())
	require.NoError(t, p.Process.Signal(os.Interrupt))
	require.Error(t, p.Wait())
	assert.Contains(t, p.stderr.String(), "interrupted")
}

func TestRunPipesParquet(t *testing.T) {
	becomeCommand(t)
	d := newJobDir(t)
	d.write("x.csv", "id,a,b\nr,1,2\n")
	d.run(0, "double.pt2 -i x.csv -o x.parquet")
	d.run(0, "double.pt2 -i x.parquet -o y.parquet")
	p := d.pipe("double.pt2 -i - -o - --input-format parquet --output-format parquet")
	p.say(t, d.read("x.parquet"))
	require.NoError(t, p.in.Close())
	got, err := io.ReadAll(p.out)
	require.NoError(t, cmp.Or(err, p.Wait()))
	assert.Equal(t, d.read("y.parquet"), string(got))

	for _, flags := range []string{
		"-i x.csv -o y.csv --input-format csv", "-i x.csv -o - --output-format xlsx", "-i - -o - --input-format xlsx", "-i - -i - -o -", "-i - -o - --shard 0/2",
	} {
		d.run(2, "double.pt2 "+flags)
	}
}

func TestRunReadsCompressedInputs(t *testing.T) {
	d := newJobDir(t)
	d.write("x.csv", "id,a,b\nr,1,2\n")
	for _, name := range []string{"y.csv", "y.jsonl", "y.npz", "y.parquet"} {
		d.run(0, "double.pt2 -i x.csv -o "+name)
		var gz bytes.Buffer
		for part := range slices.Chunk([]byte(d.read(name)), 30) { // as cat joins them
			w := gzip.NewWriter(&gz)
			_, err := w.Write(part)
			require.NoError(t, cmp.Or(err, w.Close()))
		}
		for ext, packed := range map[string][]byte{".gz": gz.Bytes(), ".zst": zstd.EncodeTo(nil, []byte(d.read(name)))} {
			d.write(name+ext, string(packed))
			d.run(0, "double.pt2 -o z.jsonl -i "+name+ext)
			assert.Equal(t, `{"id":"r","output_0":[4,8]}`+"\n", d.read("z.jsonl"))
			d.write(name+ext, string(packed[:len(packed)-9]))
			assert.Contains(t, d.run(1, "double.pt2 -o z.jsonl --skip-bad-rows -i "+name+ext), "damaged or cut short")
		}
	}
	d.write("plain.parquet.gz", d.read("y.parquet"))
	d.run(0, "double.pt2 -o z.jsonl -i plain.parquet.gz")
}
