package main

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/generate"
	"github.com/ndtorch/ndtorch/internal/testing/reference"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
	"github.com/ndtorch/ndtorch/pipeline"
)

// newTaskDir is newJobDir with the checkpoints of scripts/fixtures/checkpoints.py.
func newTaskDir(t *testing.T) jobDir {
	d := newJobDir(t)
	d.models = filepath.Join(testenv.Root(), "pipeline", "testdata")
	return d
}

// want returns what Python gives for a checkpoint's texts, which it writes to x.jsonl.
func (d jobDir) want(checkpoint string) reference.Results {
	want := reference.PipelineResults(d, filepath.Join(d.models, checkpoint))
	var rows strings.Builder
	for i, text := range want.Texts {
		require.NoError(d, json.NewEncoder(&rows).Encode(map[string]any{"id": 10 + i, "text": text, "query": want.Query}))
	}
	d.write("x.jsonl", rows.String())
	return want
}

// result has the columns of every task.
type result struct {
	ID        int64     `parquet:"id"`
	Embedding []float32 `parquet:"embedding,list"`
	Label     string    `parquet:"label"`
	Score     float32   `parquet:"score"`
	Text      string    `parquet:"text"`
	Answer    string    `parquet:"answer"`
	Start     int       `parquet:"start"`
	End       int       `parquet:"end"`
	Indices   []int     `parquet:"indices,list"`
	Values    []float32 `parquet:"values,list"`
	Entities  []struct {
		Label string  `parquet:"label"`
		Text  string  `parquet:"text"`
		Start int     `parquet:"start"`
		End   int     `parquet:"end"`
		Score float32 `parquet:"score"`
	} `parquet:"entities,list"`
}

// results runs a job to JSON Lines and to Parquet, which must agree.
func (d jobDir) results(line string, count int) (rows []result) {
	assert.Regexp(d, fmt.Sprintf(`wrote %d rows at [\d.]+ rows a second; \d+ cut, 0 skipped\n$`, count), d.run(0, line+" -o y.jsonl"))
	for text := range strings.Lines(d.read("y.jsonl")) {
		rows = append(rows, result{})
		require.NoError(d, json.Unmarshal([]byte(text), &rows[len(rows)-1]))
	}
	require.Len(d, rows, count)
	d.run(0, line+" -o y.parquet")
	stored, err := parquet.ReadFile[result]("y.parquet")
	require.NoError(d, err)
	assert.Equal(d, fmt.Sprint(rows), fmt.Sprint(stored))
	return rows
}

func (d jobDir) table(name string) [][]string {
	records, err := csv.NewReader(strings.NewReader(d.read(name))).ReadAll()
	require.NoError(d, err)
	return records
}

func TestRunEmbeds(t *testing.T) {
	d := newTaskDir(t)
	want := d.want("bert")
	var all []float32
	for i, row := range d.results("bert -i x.jsonl", len(want.Texts)) {
		assert.EqualValues(t, 10+i, row.ID)
		assert.InDeltaSlice(t, want.Vectors[i], row.Embedding, 1e-5)
		all = append(all, row.Embedding...)
	}
	for _, out := range []string{"y.npy", "y.npz", "y.csv"} {
		d.run(0, "bert -i x.jsonl -o "+out)
	}
	vectors := ndarray.FromSlice(d.m, all, len(want.Texts), len(want.Vectors[0]))
	ndtest.AssertEqual(t, vectors, d.load("y.npy")[""])
	ndtest.AssertEqual(t, vectors, d.load("y.npz")["embedding"])
	assert.Equal(t, []string{"id", "embedding_0"}, d.table("y.csv")[0][:2])

	want = d.want("static_model2vec")
	for i, row := range d.results("static_model2vec -i x.jsonl", len(want.Texts)) {
		assert.InDeltaSlice(t, want.Vectors[i], row.Embedding, 1e-5)
	}

	want = d.want("mpnet")
	for i, row := range d.results("mpnet -i x.jsonl --prefix query:", len(want.Texts)) {
		assert.InDeltaSlice(t, want.Queries[i], row.Embedding, 1e-5)
	}
}

func TestRunClassifiesAndReranks(t *testing.T) {
	d := newTaskDir(t)
	want := d.want("xlmr_classifier")
	rows := d.results("xlmr_classifier -i x.jsonl", len(want.Texts))
	d.run(0, "xlmr_classifier -i x.jsonl -o y.csv")
	for i, row := range rows {
		assert.Equal(t, want.Labels[i][0].Name, row.Label)
		assert.InDelta(t, want.Labels[i][0].Score, row.Score, 1e-5)
		assert.Equal(t, []string{fmt.Sprint(10 + i), row.Label, fmt.Sprint(row.Score)}, d.table("y.csv")[1+i])
	}

	want = d.want("bert_reranker")
	rows = d.results("bert_reranker -i x.jsonl", len(want.Texts))
	for i, row := range rows {
		assert.InDelta(t, want.Scores[i], row.Score, 1e-5)
	}
	d.write("x.csv", "q,text\nfox,the dog\ndog,the dog\nfox,the dog\n")
	mixed, one := d.results("bert_reranker -i x.csv --query-column q --batch-size 3", 3), d.results("bert_reranker -i x.csv --query fox", 3)
	assert.Equal(t, []result{one[0], one[2]}, []result{mixed[0], mixed[2]})
	assert.NotEqual(t, one[1], mixed[1])
}

func TestRunTagsWithPlacesInCharacters(t *testing.T) {
	d := newTaskDir(t)
	want := d.want("bert_tagger")
	for i, row := range d.results("bert_tagger -i x.jsonl", len(want.Texts)) {
		require.Len(t, row.Entities, len(want.Entities[i]))
		for k, e := range row.Entities {
			assert.Equal(t, want.Entities[i][k].Label, e.Label)
			assert.InDelta(t, want.Entities[i][k].Score, e.Score, 1e-5)
			assert.Equal(t, []string{want.Entities[i][k].Text, e.Text}, []string{e.Text, string([]rune(want.Texts[i])[e.Start:e.End])})
		}
	}
	d.run(0, "bert_tagger -i x.jsonl -o y.csv")
	assert.Contains(t, d.read("y.jsonl"), `{"id":10,"entities":`+d.table("y.csv")[1][1]+"}\n")
}

func TestRunClassifiesByTheLabelsThatItIsGiven(t *testing.T) {
	d := newTaskDir(t)
	want := d.want("bert_entailment")
	// They are in one argument, with spaces.
	for flags, labels := range map[string][][]pipeline.Label{"": want.ZeroShot.Together, "--multi-label": want.ZeroShot.Apart} {
		args := []string{"run", filepath.Join(d.models, "bert_entailment"), "-i", "x.jsonl", "-o", "-", "--labels", strings.Join(want.ZeroShot.Candidates, ", ")}
		if flags != "" {
			args = append(args, flags, "--hypothesis", want.ZeroShot.Hypothesis)
		}
		rows := json.NewDecoder(strings.NewReader(succeed(t, args...)))
		for _, all := range labels {
			var row result
			require.NoError(t, rows.Decode(&row))
			assert.Equal(t, all[0].Name, row.Label)
			assert.InDelta(t, all[0].Score, row.Score, 1e-5)
		}
	}
	assert.Equal(t, want.Labels[0][0].Name, d.results("bert_entailment -i x.jsonl", len(want.Texts))[0].Label)

	assert.Contains(t, d.run(0, "bert_entailment -i x.jsonl -o z.npz --labels a,b --resume"), "2 cut")
	assert.Contains(t, d.run(0, "bert_entailment -i x.jsonl -o z.npz --labels a,b --resume"), "already the result")
	assert.NotContains(t, d.run(0, "bert_entailment -i x.jsonl -o z.npz --labels a,c --resume"), "already the result")
	assert.Contains(t, d.run(1, "bert_entailment -i x.jsonl -o y.csv --skip-bad-rows --labels a,"+strings.Repeat("b.", 99)), "--task zero-shot: pipeline: the hypothesis of label 1")
}

func TestRunAnswersWithPlacesInCharacters(t *testing.T) {
	d := newTaskDir(t)
	want := d.want("bert_answers")
	for flags, answers := range map[string][]pipeline.Answer{"": want.Answers, " --empty-answers": want.AnswersOrNone} {
		for i, row := range d.results("bert_answers -i x.jsonl"+flags, len(want.Texts)) {
			assert.InDelta(t, answers[i].Score, row.Score, 1e-5)
			assert.Equal(t, []string{answers[i].Text, row.Answer}, []string{row.Answer, string([]rune(want.Texts[i])[row.Start:row.End])})
		}
	}
	d.write("x.txt", "東京の天気は晴れです\n")
	row := d.results("bert_answers -i x.txt --query where", 1)[0]
	d.run(0, "bert_answers -i x.txt --query where -o y.csv")
	assert.Equal(t, [][]string{{"id", "answer", "start", "end", "score"}, strings.Fields(fmt.Sprintln(0, row.Answer, row.Start, row.End, row.Score))}, d.table("y.csv"))
	d.run(0, "bert_answers -i x.txt --query where -o y.npz")
}

func TestRunEmbedsSparsely(t *testing.T) {
	d := newTaskDir(t)
	want := d.want("distilbert_sparse")
	for i, row := range d.results("distilbert_sparse -i x.jsonl", len(want.Texts)) {
		assert.Equal(t, want.Sparse[i].Indices, row.Indices)
		assert.InDeltaSlice(t, want.Sparse[i].Values, row.Values, 1e-4)
	}
	d.run(0, "distilbert_sparse -i x.jsonl -o y.csv")
	cells := d.table("y.csv")[1]
	assert.Contains(t, d.read("y.jsonl"), `{"id":10,"indices":`+cells[1]+`,"values":`+cells[2]+"}\n")
	assert.NotEmpty(t, d.results("bert_words -i x.jsonl --task embed-sparse", len(want.Texts))[0].Indices)
}

func TestRunClassifiesImages(t *testing.T) {
	d := newTaskDir(t)
	want := d.want("vit_classifier")
	for _, name := range want.Images {
		d.write("photos/"+name, d.read(filepath.Join(d.models, "vit_classifier", name)))
	}
	d.write("photos/image0.jpg", "<html>")
	assert.Regexp(t, `skipped photos/image0.jpg: .*not a JPEG.*\n.*1 skipped`, d.run(0, "vit_classifier -i photos -o y.csv --skip-bad-rows"))
	rows := d.table("y.csv")
	require.Len(t, rows, 1+len(want.Images))
	for i, name := range want.Images {
		assert.Equal(t, []string{name, want.Labels[i][0].Name}, rows[1+i][:2])
	}
}

func TestRunDetects(t *testing.T) {
	type row struct {
		File    string `parquet:"file"`
		Objects []struct {
			Label string    `parquet:"label"`
			Score float32   `parquet:"score"`
			Box   []float32 `parquet:"box,list"`
		} `parquet:"objects,list"`
	}
	const detector = "exported/sigmoid_detector"
	d := newTaskDir(t)
	want := d.want(detector)
	for _, name := range want.Images {
		d.write("photos/"+name, d.read(filepath.Join(d.models, detector, name)))
	}
	detect := func(threshold float64) (rows []row) {
		for _, output := range []string{"y.jsonl", "y.parquet"} {
			d.run(0, fmt.Sprint(detector, " -i photos -o ", output, " --threshold ", threshold))
		}
		for line := range strings.Lines(d.read("y.jsonl")) {
			rows = append(rows, row{})
			require.NoError(t, json.Unmarshal([]byte(line), &rows[len(rows)-1]))
		}
		stored, err := parquet.ReadFile[row]("y.parquet")
		require.NoError(t, err)
		assert.Equal(t, fmt.Sprint(rows), fmt.Sprint(stored))
		require.Len(t, rows, len(want.Images))
		return rows
	}
	assert.Empty(t, detect(1)[0].Objects)
	for i, got := range detect(want.Threshold) {
		assert.Equal(t, want.Images[i], got.File)
		require.Len(t, got.Objects, len(want.Objects[i]))
		best := want.Objects[i][0]
		assert.Equal(t, best.Label, got.Objects[0].Label)
		assert.InDelta(t, best.Score, got.Objects[0].Score, 1e-5)
		assert.InDeltaSlice(t, best.Box[:], got.Objects[0].Box, 1e-3)
	}
	assert.Contains(t, d.run(exitUsage, detector+" -i photos -o z.jsonl --threshold 2"), "from 0 to 1")
}

func TestRunGenerates(t *testing.T) {
	d := newJobDir(t)
	d.models = filepath.Join(testenv.Root(), "generate", "testdata", "checkpoints")
	texts := []string{"One", "Two, three", "One"}
	d.write("x.txt", strings.Join(texts, "\n"))
	for line, request := range map[string]func(string) generate.Request{
		"gpt2":        func(text string) generate.Request { return generate.Request{Prompt: text} },
		"llama --raw": func(text string) generate.Request { return generate.Request{Prompt: text} },
		"llama --system Hi": func(text string) generate.Request {
			return generate.Request{Messages: []generate.Message{{Role: "system", Content: "Hi"}, {Role: "user", Content: text}}}
		},
	} {
		g, err := generate.Load(filepath.Join(d.models, strings.Fields(line)[0]))
		require.NoError(t, err)
		for i, row := range d.results(line+" -i x.txt --max-tokens 6", len(texts)) {
			r := request(texts[i])
			r.MaxTokens = 6
			want, err := g.Generate(t.Context(), r)
			require.NoError(t, err)
			assert.Equal(t, want.Text, row.Text, line)
		}
		require.NoError(t, g.Close())
	}
	const sampled = "gpt2 -i x.txt --max-tokens 6 --temperature 2 --seed 1"
	whole := d.results(sampled, 3)
	assert.NotEqual(t, whole[0].Text, whole[2].Text)
	assert.Equal(t, whole[2:], d.results(sampled+" --shard 2/3", 1))
	assert.Contains(t, d.run(0, sampled+" -o y.csv"), "3 cut")
	assert.Contains(t, d.run(1, "gpt2 -i x.txt -o y.csv --system Hi"), "--system needs a chat template")
}

func TestRunKeepsAModelsTextAsTextInCSV(t *testing.T) {
	d := newTaskDir(t)
	require.NoError(t, os.CopyFS("model", os.DirFS(filepath.Join(d.models, "xlmr_classifier"))))
	d.models = "."
	d.write("model/config.json", strings.ReplaceAll(d.read("model/config.json"), `"glad"`, `"=SUM(A1,\n\"2\")"`))
	d.write("x.txt", "hi\n")
	d.run(0, "model -i x.txt -o y.csv --select label")
	assert.Equal(t, [][]string{{"id", "label"}, {"0", "'=SUM(A1,\n\"2\")"}}, d.table("y.csv"))
}

func TestRunCountsTextsThatAreCutOrSkipped(t *testing.T) {
	d := newTaskDir(t)
	d.write("x.txt", "a\n"+strings.Repeat("the fox ", 500)+"\ncaf\xe9\nb\n")
	assert.Contains(t, d.run(1, "bert -i x.txt -o y.csv"), `x.txt line 3: the text "caf\xe9" is not UTF-8`)
	assert.Regexp(t, `^skipped x.txt line 3: .*\nwrote 3 rows .*; 1 cut, 1 skipped\n$`, d.run(0, "bert -i x.txt -o y.npz --skip-bad-rows"))
	ndtest.AssertValues(t, []int64{0, 1, 3}, d.load("y.npz")["id"], 0)

	d.write("x.txt", "a\n"+strings.Repeat("a", 3<<20)+"\nb\n")
	assert.Regexp(t, `^skipped x.txt line 2: it has more than \d+ bytes.*\nwrote 2 rows`, d.run(0, "bert_tagger -i x.txt -o y.csv --skip-bad-rows --batch-size 9"))
}

func TestRunShardsOfTextsJoinToTheWhole(t *testing.T) {
	d := newTaskDir(t)
	d.write("x.txt", "a\nthe fox\n\ndog\n")
	for _, out := range []string{"y.csv", "y.jsonl"} {
		d.run(0, "xlmr_classifier -i x.txt -o "+out)
		whole, joined := d.read(out), ""
		for i := range 6 {
			d.run(0, fmt.Sprintf("xlmr_classifier -i x.txt -o %s --shard %d/6", out, i))
			joined += d.read(out)
		}
		assert.Equal(t, whole, joined)
	}
	assert.Empty(t, d.results("bert -i x.txt --shard 0/6", 0))
}

func TestRunGivesArraysToACheckpointsNetwork(t *testing.T) {
	d := newTaskDir(t)
	d.save("x.npz", named{"input_ids": ndarray.FromSlice(d.m, []int64{1, 2, 3, 4, 5, 6}, 2, 3)})
	assert.Empty(t, d.run(0, "xlmr_classifier -i x.npz -o y.npy --select logits"))
	assert.Equal(t, []int{2, 3}, d.load("y.npy")[""].Shape())
}

func TestRunTaskMistakes(t *testing.T) {
	d := newTaskDir(t)
	d.write("x.csv", "key,body\n1,a\n")
	d.write("x.txt", "a\n")
	d.write("ids.jsonl", `{"id":1,"text":"a"}`+"\n"+`{"id":"b","text":"a"}`)
	d.write("x.xlsx", "PK")
	for line, want := range map[string]string{
		"bert -i x.csv -o y.csv":                                        `no column "text"; its columns are "key", "body"; name the one with the texts with --text-column`,
		"bert -i x.txt -o y.csv --id-column key":                        `named "key"`,
		"bert -i x.txt -i x.txt -o y.csv":                               "reads one --input",
		"bert -i x.xlsx -o y.csv":                                       "the model takes text",
		"bert -i . -o y.csv":                                            "no Parquet files",
		"bert -i ids.jsonl -o y.parquet":                                `line 2: the id "b" is not an int64`,
		"bert -i x.txt -o y.csv --task tag":                             "--task tag: pipeline: load",
		"bert -i x.txt -o y.csv --select label":                         "it returns embedding",
		"bert_reranker -i x.txt -o y.csv":                               "or give one --query",
		"bert_tagger -i x.txt -o y.npz":                                 "an array cannot hold a list of entities",
		"xlmr_classifier -i x.txt -o y.npy":                             "holds one array of numbers",
		"bert_answers -i x.txt -o y.csv":                                "or give one --query",
		"bert_sparse -i x.txt -o y.npz":                                 "an array cannot hold a list of indices",
		"bert_sparse -i x.txt -o y.csv --task embed":                    "is for pipeline.LoadSparseEmbedder (--task embed-sparse)",
		"bert_entailment -i x.txt -o y.csv --task zero-shot --labels ,": "name the labels to choose from",
		"vit_classifier -i x.txt -o y.csv":                              "name the folder that holds the images",
		"sentence-transformers -i x.txt -o y.csv":                       "hf://OWNER/NAME",
	} {
		assert.Contains(t, d.run(1, line), want)
	}
	_, stderr, _ := ndtorch(t, "run", headless(t), "-i", "x.txt", "-o", "y.csv")
	assert.Contains(t, stderr, "name one with --task")
	for flags, want := range map[string]string{
		"--task sing": "--task is embed", "--crop 9": "--crop does not apply to the task embed", "--seed 1": "--seed does not apply",
		"--batch-size 0": "is for the task predict", "--query a --query-column b": "not both", "--task predict --text-column a": "this model takes numbers",
	} {
		assert.Contains(t, d.run(2, "bert -i x.txt -o y.csv "+flags), want)
	}
	assert.NoFileExists(t, "y.csv")
}

func TestRunNumbersThroughParquet(t *testing.T) {
	d := newJobDir(t)
	d.write("x.jsonl", `{"id":-7,"tokens":[1,2],"scale":1}`+"\n"+`{"id":8,"tokens":[1,2,3],"scale":0.5}`)
	d.run(0, "lookup.pt2 -i x.jsonl -o y.parquet")
	assert.Contains(t, d.run(1, "lookup.pt2 -i y.parquet -o z.jsonl"), `nothing supplies the model's input "scale"`)
	d.write("scale.csv", "1\n2\n")
	d.run(0, "lookup.pt2 -i tokens=y.parquet -i scale.csv -o z.jsonl")
	assert.Equal(t, `{"id":-7,"worth":50,"next":[3,4]}`+"\n"+`{"id":8,"worth":180,"next":[3,4,5]}`+"\n", d.read("z.jsonl"))

	// Every type and rank comes back as it went.
	for _, dtype := range []ndarray.DType{ndarray.Int8, ndarray.Uint8, ndarray.Int16, ndarray.Int32, ndarray.Int64, ndarray.Float16, ndarray.Float32, ndarray.Float64} {
		x := d.m.Arange(ndarray.Float32, -6, 6, 1).Reshape(2, 3, 2).To(ndarray.Int64).To(dtype)
		d.save("x.npy", named{"": x})
		d.run(0, "times.pt -i x.npy -o y.parquet")
		d.run(0, "times.pt -i y.parquet -o y.npy --dtype float64")
		ndtest.AssertEqual(t, x.Add(x).To(ndarray.Float64).MulScalar(2), d.load("y.npy")[""])
	}
}

func TestRunMergesAnAdapter(t *testing.T) {
	const adapter = "../../model/testdata/adapters/new_head"
	d := newTaskDir(t)
	want := d.want(adapter)
	for i, row := range d.results("bert -i x.jsonl --task classify --adapter "+filepath.Join(d.models, adapter), len(want.Texts)) {
		assert.Equal(t, want.Labels[i][0].Name, row.Label)
		assert.InDelta(t, want.Labels[i][0].Score, row.Score, 1e-5)
	}
	assert.Contains(t, d.run(1, adapter+" -i x.jsonl -o y.jsonl"), `load its base model, "pipeline/testdata/bert", and give this folder to WithAdapter or --adapter`)
}

func TestTheInputSaysWhichTowerEmbeds(t *testing.T) {
	d := newTaskDir(t)
	want := d.want("clip")
	for i, row := range d.results("clip -i x.jsonl", len(want.Texts)) {
		assert.InDeltaSlice(t, want.Vectors[i], row.Embedding, 1e-5)
	}
	for _, name := range []string{"clip", "dinov2"} {
		want := reference.PipelineResults(t, filepath.Join(d.models, name))
		require.NoError(t, os.CopyFS("photos_"+name, os.DirFS(filepath.Join(d.models, name))))
		for i, row := range d.results(name+" -i photos_"+name, len(want.Images)) {
			assert.InDeltaSlice(t, want.ImageVectors[i], row.Embedding, 1e-5)
		}
	}
}
