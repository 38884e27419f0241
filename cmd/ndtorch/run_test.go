package main

import (
	"bytes"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"image/png"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/arrayio"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
)

// jobDir is a working folder with the models of scripts/fixtures/run.py at hand.
type jobDir struct {
	*testing.T
	m      *ndarray.NDManager
	models string
}

type named = map[string]*ndarray.NDArray

func newJobDir(t *testing.T) jobDir {
	d := jobDir{t, ndtest.NewManager(t), filepath.Join(testenv.Root(), "cmd", "ndtorch", "testdata", "run")}
	t.Chdir(t.TempDir())
	return d
}

func (d jobDir) write(name, content string) {
	require.NoError(d, os.MkdirAll(filepath.Dir(name), 0o755))
	require.NoError(d, os.WriteFile(name, []byte(content), 0o600))
}

func (d jobDir) read(name string) string {
	data, err := os.ReadFile(name)
	require.NoError(d, err)
	return string(data)
}

func (d jobDir) save(name string, arrays named) { require.NoError(d, arrayio.Save(name, arrays)) }

func (d jobDir) load(name string) named {
	arrays, err := arrayio.Load(d.m, name)
	require.NoError(d, err)
	return arrays
}

func (d jobDir) args(line string) []string {
	words := strings.Fields(line)
	return append([]string{"run", filepath.Join(d.models, words[0])}, words[1:]...)
}

// run does "ndtorch run LINE", which must end with the given status, and returns its standard error.
func (d jobDir) run(status int, line string) string {
	d.Helper()
	var stdout, stderr bytes.Buffer
	require.Equal(d, status, execute(d.Context(), d.args(line), &stdout, &stderr), "%s\n%s", line, &stderr)
	assert.Empty(d, stdout.String())
	hidden, _ := filepath.Glob(".*")
	assert.Empty(d, hidden)
	return stderr.String()
}

// squares returns n rows of two: i and i squared.
func (d jobDir) squares(n int) *ndarray.NDArray {
	var values []float32
	for i := range n {
		values = append(values, float32(i), float32(i*i))
	}
	return ndarray.FromSlice(d.m, values, n, 2)
}

func TestRunEveryInputToEveryOutputInOrder(t *testing.T) {
	const n = 1203
	d := newJobDir(t)
	x := d.squares(n)
	var csv, jsonl, wantCSV, wantJSON strings.Builder
	csv.WriteString("a,b\n")
	wantCSV.WriteString("output_0_0,output_0_1\n")
	for i := range n {
		fmt.Fprintf(&csv, "%d,%d\n", i, i*i)
		fmt.Fprintf(&jsonl, "{\"x\": [%d, %d]}\n", i, i*i)
		fmt.Fprintf(&wantCSV, "%d,%s\n", 2*i, strconv.FormatFloat(float64(2*i*i), 'g', -1, 32))
		fmt.Fprintf(&wantJSON, "{\"output_0\":[%d,%s]}\n", 2*i, strconv.FormatFloat(float64(2*i*i), 'g', -1, 32))
	}
	d.write("x.csv", csv.String())
	d.write("x.jsonl", jsonl.String())
	d.save("x.npy", named{"": x.To(ndarray.Float64)})
	d.save("x.npz", named{"x": x.To(ndarray.Int32)})
	d.save("x.safetensors", named{"features": x})
	// The default batch is past the model's largest, 500.
	for in, flags := range map[string]string{"x.csv": "", "x.jsonl": "--batch-size 1", "x.npy": "--batch-size 7", "x.npz": "--batch-size 401", "x.safetensors": ""} {
		for _, out := range []string{"y.npy", "y.npz", "y.csv", "y.jsonl"} {
			assert.Empty(t, d.run(0, "double.pt2 --input "+in+" --output "+out+" "+flags))
		}
		ndtest.AssertEqual(t, x.Add(x), d.load("y.npy")[""])
		ndtest.AssertEqual(t, x.Add(x), d.load("y.npz")["output_0"])
		assert.Equal(t, wantCSV.String(), d.read("y.csv"))
		assert.Equal(t, wantJSON.String(), d.read("y.jsonl"))
	}
}

func TestRunBindsInputsByNameAndPosition(t *testing.T) {
	d := newJobDir(t)
	tokens, scale := ndarray.FromSlice(d.m, []int32{1, 2, 3, 4}, 2, 2), ndarray.FromSlice(d.m, []float64{1, 0.5})
	d.save("both.npz", named{"scale": scale, "tokens": tokens, "labels": scale})
	d.save("bare.npz", named{"arr_0": tokens, "arr_1": scale})
	d.save("day=1.npy", named{"": tokens.To(ndarray.Float32)})
	d.write("scale.csv", "scale\n1\n0.5\n")
	d.write("both.jsonl", `{"scale":1,"tokens":[1,2]}`+"\n"+`{"scale":0.5,"tokens":[3,4]}`)
	for _, inputs := range []string{
		"-i both.npz", "-i bare.npz", "-i both.jsonl", "-i day=1.npy -i scale.csv", "-i scale=scale.csv -i day=1.npy", "-i scale.csv -i tokens=both.npz",
	} {
		d.run(0, "lookup.pt2 -o y.csv "+inputs)
		assert.Equal(t, "worth,next_0,next_1\n30,2,3\n35,4,5\n", d.read("y.csv"), inputs)
	}
	assert.Contains(t, d.run(0, "lookup.pt2 -i both.npz -o y.npz"), `not used: "labels"`)
	ndtest.AssertValues(t, []int64{2, 3, 4, 5}, d.load("y.npz")["next"], 0)
	d.run(0, "lookup.pt2 -i both.npz -o y.npy --select worth")
	ndtest.AssertValues(t, []float32{30, 35}, d.load("y.npy")[""], 0)
}

func TestRunNestedInputsAndOutputs(t *testing.T) {
	d := newJobDir(t)
	d.write("batch.jsonl", `{"batch.b":1,"batch.a":5}`)
	d.write("x.csv", "7\n")
	d.run(0, "nested.pt2 -i batch.jsonl -i xs[0]=x.csv -o y.csv")
	assert.Equal(t, "parts.0,parts.1\n4,7\n", d.read("y.csv"))
}

func TestRunRowsOfDifferentLengths(t *testing.T) {
	d := newJobDir(t)
	d.write("x.jsonl", `{"id":7,"tokens":[1,2],"scale":1}`+"\n"+`{"id":"b","tokens":[1,2,3],"scale":2}`)
	d.run(0, "lookup.pt2 -i x.jsonl -o y.jsonl")
	assert.Equal(t, `{"id":7,"worth":30,"next":[2,3]}`+"\n"+`{"id":"b","worth":120,"next":[2,3,4]}`+"\n", d.read("y.jsonl"))
	assert.Contains(t, d.run(1, "lookup.pt2 -i x.jsonl -o y.csv"), "only .jsonl and .parquet can hold rows that differ")
}

func TestRunCarriesIDsAsText(t *testing.T) {
	d := newJobDir(t)
	d.write("x.csv", "a,key,b\n1,007,NaN\n2,\"=A1,\"\"é\"\"\",inf\n3,-5,0\n4,@b;+c,0\n")
	for _, out := range []string{"y.csv", "y.jsonl", "y.npz"} {
		d.run(0, "double.pt2 -i x.csv --id-column key -o "+out)
	}
	assert.Equal(t, "key,output_0_0,output_0_1\n007,2,NaN\n\"'=A1,\"\"é\"\"\",4,Inf\n-5,6,0\n\"'@b;+c\",8,0\n", d.read("y.csv"))
	assert.Contains(t, d.read("y.jsonl"), `{"key":"007","output_0":[2,null]}`+"\n"+`{"key":"=A1,\"é\"","output_0":[4,null]}`)
	d.run(0, "double.pt2 -i y.npz --id-column key -o z.jsonl")
	assert.Contains(t, d.read("z.jsonl"), `{"key":"007","output_0":[4,null]}`+"\n"+`{"key":"=A1,\"é\"",`)

	d.save("x.npz", named{"x": d.squares(2), "id": ndarray.FromSlice(d.m, []int16{-3, 9})})
	d.run(0, "double.pt2 -i x.npz -o y.npz")
	ndtest.AssertValues(t, []int64{-3, 9}, d.load("y.npz")["id"], 0)
}

func TestRunFolderOfImages(t *testing.T) {
	d := newJobDir(t)
	for name, c := range map[string]color.RGBA{"b.PNG": {255, 0, 0, 255}, "a/z.png": {0, 255, 255, 255}} {
		img := image.NewRGBA(image.Rect(0, 0, 40, 30))
		draw.Draw(img, img.Rect, image.NewUniform(c), image.Point{}, draw.Src)
		var file bytes.Buffer
		require.NoError(t, png.Encode(&file, img))
		d.write("photos/"+name, file.String())
	}
	d.write("photos/broken.jpg", "<html>")
	d.write("photos/._b.png", "")
	d.write("photos/notes.txt", "")
	const line = "colour.pt2 -i photos -o y.csv --mean 0.5,0.5,0 --std 0.5,1,1"
	assert.Contains(t, d.run(1, line), "photos/broken.jpg: vision: decode: this is not a JPEG")
	assert.Contains(t, d.run(0, line+" --skip-bad-rows"), `left out: "notes.txt"`)
	assert.Equal(t, "file,output_0_0,output_0_1,output_0_2\na/z.png,-1,0.5,1\nb.PNG,1,-0.5,0\n", d.read("y.csv"))
}

func TestRunShardsJoinToTheWhole(t *testing.T) {
	d := newJobDir(t)
	table := "Title\nid,a,b\n"
	for i := range 23 {
		table += fmt.Sprintf("\"r\n%d\",%d,%d\n\n", i, i, i*i)
	}
	d.write("x.csv", strings.Replace(table, ",81", ",oops", 1))
	d.save("x.npz", named{"x": d.squares(23)})
	for _, job := range []string{"-i x.csv -o y.csv", "-i x.npz -o y.jsonl"} {
		line, out := "centred.pt2 --select output_0 --batch-size 5 --skip-bad-rows "+job, strings.Fields(job)[3]
		wantSkips := strings.Count(d.run(0, line), "oops")
		whole := d.read(out)
		for _, shards := range []int{1, 3, 30} {
			joined, skips := "", 0
			for i := range shards {
				skips += strings.Count(d.run(0, fmt.Sprintf("%s --shard %d/%d", line, i, shards)), "oops")
				joined += d.read(out)
			}
			assert.Equal(t, whole, joined, "%s in %d", job, shards)
			assert.Equal(t, wantSkips, skips)
		}
	}
	for shard, rows := range map[string]int{"0/3": 7, "2/3": 8, "0/30": 0} {
		d.run(0, "double.pt2 -i x.npz -o y.npy --shard "+shard)
		assert.Equal(t, []int{rows, 2}, d.load("y.npy")[""].Shape())
	}
}

func TestRunNamesOrSkipsBadRows(t *testing.T) {
	d := newJobDir(t)
	d.write("x.jsonl", strings.Join([]string{
		`{"tokens":[1,1],"scale":1}`, ``, `{"tokens":[1,99],"scale":1}`, `{"tokens":[1,2],"scale":1}`, `{"tokens":[1,2]`, `{"tokens":[1,3],"scale":1}`,
	}, "\n"))
	const line = "lookup.pt2 -i x.jsonl -o y.csv --select worth"
	assert.Regexp(t, `^ndtorch run: x.jsonl line 3: the model failed: .*out of range.*--skip-bad-rows`, d.run(1, line))
	assert.NoFileExists(t, "y.csv")
	assert.Regexp(t, `(?s)^skipped x.jsonl line 3: .*\nskipped x.jsonl line 5: .*\nwrote 3 rows and skipped 2\n$`, d.run(0, line+" --skip-bad-rows"))
	assert.Equal(t, "worth\n20\n30\n40\n", d.read("y.csv"))

	for rows, want := range map[int]string{3: "no row could be used", 500: "refused each of the first 100"} {
		d.write("x.jsonl", strings.Repeat(`{"tokens":[1,99],"scale":1}`+"\n", rows))
		assert.Contains(t, d.run(1, line+" --skip-bad-rows"), want)
	}
}

func TestRunWholeInputs(t *testing.T) {
	d := newJobDir(t)
	d.save("x.npy", named{"": d.squares(3)})
	d.write("x.csv", "0,0\n1,1\n2,4\n")
	for _, in := range []string{"x.npy", "x.csv"} {
		assert.Contains(t, d.run(1, "centred.pt2 -o y.npz -i "+in), `output "output_1" has shape [] for 3 rows`)
		d.run(0, "centred.pt2 -o y.npz --batch-size 0 -i "+in)
		got := d.load("y.npz")
		ndtest.AssertValues(t, []float32{-1, -5. / 3, 0, -2. / 3, 1, 7. / 3}, got["output_0"], 1e-6)
		ndtest.AssertEqual(t, d.squares(3).Sum(), got["output_1"])
	}
}

func TestRunPadsForAFixedBatch(t *testing.T) {
	d := newJobDir(t)
	x := d.squares(9)
	d.save("x.npy", named{"": x})
	d.run(0, "fixed.pt2 -i x.npy -o y.npy")
	ndtest.AssertEqual(t, x.Add(x), d.load("y.npy")[""])
}

func TestRunTorchScript(t *testing.T) {
	d := newJobDir(t)
	d.write("x.csv", "5\n6\n")
	d.save("k.npy", named{"": ndarray.FromSlice(d.m, []int64{3}).Reshape()})
	d.run(0, "times.pt -i x.csv -o y.npy")
	ndtest.AssertValues(t, []float32{10, 12}, d.load("y.npy")[""], 0)
	d.run(0, "times.pt -i x.csv -i k=k.npy --dtype int32 -o y.npy")
	ndtest.AssertValues(t, []int32{15, 18}, d.load("y.npy")[""], 0)
	d.run(0, "times.pt -i x.csv --dtype x=bfloat16 -o y.npy")
	ndtest.AssertValues(t, []float32{10, 12}, d.load("y.npy")[""], 0)
}

func TestRunGivesAStatefulModelItsRowsInOrder(t *testing.T) {
	d := newJobDir(t)
	d.write("x.csv", strings.Repeat("1\n", 300))
	d.run(0, "running.pt -i x.csv -o y.npy --batch-size 2")
	want := make([]float32, 300)
	for i := range want {
		want[i] = float32(i + 1)
	}
	ndtest.AssertValues(t, want, d.load("y.npy")[""], 0)
	assert.Contains(t, d.run(1, "running.pt -i x.csv -o y.npy --shard 1/2"), "cannot be sharded")
}

func TestRunMistakesLeaveTheOldOutput(t *testing.T) {
	d := newJobDir(t)
	d.save("x.npy", named{"": d.squares(3)})
	d.save("wide.npy", named{"": d.m.Zeros(ndarray.Float32, 3, 5)})
	d.save("none.npy", named{"": d.m.Zeros(ndarray.Float32, 0, 2)})
	d.save("half.npy", named{"": d.squares(3).AddScalar(0.5)})
	d.save("two.npz", named{"a": d.squares(3), "b": d.squares(3)})
	d.write("three.csv", "1\n1\n1\n")
	d.write("two.csv", "1\n1\n")
	d.write("latin.csv", "id,a,b\ncaf\xe9,1,2\n")
	d.write("x.parquet", "PAR1")
	d.write("x.xlsx", "no table")
	d.write("y.npy", "old")
	for line, want := range map[string]string{
		"double.pt2 -i absent.csv":            "absent.csv: no such file",
		"absent.pt2 -i x.npy":                 "absent.pt2",
		"times.pt -i x.npy --precision int8":  "precision",
		"double.pt2 -i x.parquet":             "x.parquet: the file is damaged or cut short",
		"double.pt2 -i x.xlsx":                "does not end in .csv",
		"double.pt2 -i wide.npy":              "takes rows of shape [2], not [5]",
		"double.pt2 -i none.npy":              "no rows",
		"double.pt2 -i two.npz":               `none of its arrays ("a", "b")`,
		"double.pt2 -i z=x.npy":               `no input "z"; it takes (x)`,
		"double.pt2 -i x=x.npy -i x=x.npy":    "given twice",
		"double.pt2 -i x.npy -i x.npy":        "one input too many",
		"double.pt2 -i y.npy":                 "the output would replace it",
		"double.pt2 -i latin.csv":             `line 2: the id "caf\xe9" is not UTF-8`,
		"double.pt2 -i x.npy --id-column key": `named "key"`,
		"double.pt2 -i x.npy --select logits": "it returns output_0",
		"lookup.pt2 -i x.npy":                 `nothing supplies the model's input "scale"`,
		"lookup.pt2 -i x.npy -i three.csv":    "an npy file holds one array",
		"lookup.pt2 -i x.npy -i two.csv":      "another ends before x.npy row 2",
		"lookup.pt2 -i half.npy -i three.csv": `half.npy row 0: input "tokens": 0.5 does not fit int64`,
	} {
		assert.Contains(t, d.run(1, line+" -o y.npy"), want)
	}
	for _, flags := range []string{
		"-o y.xlsx", "--shard 2/2", "--shard 1", "--shard 0/2 --batch-size 0", "--batch-size -1", "--precision fp8", "--dtype real", "--std 1,0,1", "--header 1",
	} {
		assert.Contains(t, d.run(2, "double.pt2 -i x.npy -o y.npy "+flags), "--help")
	}
	d.run(2, "double.pt2 -o y.npy")
	assert.Equal(t, "old", d.read("y.npy"))
}
