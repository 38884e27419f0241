package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/parquet-go/parquet-go"
	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

// jobsSection is "ndtorch run" from Parquet to Parquet, each call a process of its own.
func jobsSection() section {
	const (
		copies             = 20
		inMemory, command  = "`Embedder.Embed`, in memory", "`ndtorch run`"
		resumable, shorter = "`ndtorch run --resume`", "`ndtorch run --resume`, a tenth of the rows"
	)
	ours := func(name, kind string, repeat int, flags ...string) entrant {
		return entrant{name: name, job: job{Kind: kind, File: checkpointFolder, Repeat: repeat, Flags: flags}}
	}
	c := &contest{
		key: "jobs/minilm", title: fmt.Sprintf("MiniLM-L6, a job of %d paragraphs", copies*paragraphCount), net: paragraphs, rows: paragraphCount,
		entrants: []entrant{
			ours(inMemory, "embed", copies), ours(resumable, "run", copies, "--resume"), ours(command, "run", copies), ours(shorter, "run", copies/10, "--resume"),
		},
		targets: []target{
			{what: "the command against `Embed`", measure: rate, of: resumable, against: []string{inMemory}, atLeast: 0.9},
			{what: "time for each row, for ten times the rows", measure: median, of: resumable, against: []string{shorter}, atMost: 1.1},
			{what: "peak RSS, for ten times the rows", measure: peakRSS, of: resumable, against: []string{shorter}, atMost: 1.1},
			{what: "time with `--resume`", measure: median, of: resumable, against: []string{command}, atMost: 1.05},
		},
	}
	return section{name: "jobs", contests: []*contest{c}, tables: func(all records) []table {
		return []table{embeddingTable(all[c.key].all()...)}
	}}
}

// commandRSS is the peak of the commands that this worker has run, in bytes.
var commandRSS int64

// buildCommand builds ndtorch into a folder, and returns the function that runs it.
func buildCommand(dir string) (run func(args ...string) error, _ error) {
	ndtorch := filepath.Join(dir, "ndtorch")
	out, err := exec.Command("go", "build", "-C", testenv.Root(), "-o", ndtorch, "./cmd/ndtorch").CombinedOutput()
	return func(args ...string) error {
		cmd := exec.Command(ndtorch, args...)
		if out, err := cmd.CombinedOutput(); err != nil {
			return errors.Wrapf(err, "%s", out)
		}
		commandRSS = max(commandRSS, cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss<<10)
		return nil
	}, errors.Wrapf(err, "%s", out)
}

// runCommand keeps its files beside the model, since a temporary folder may be in memory, where a sync is free.
func runCommand(j job) (subject, error) {
	dir := filepath.Join(filepath.Dir(j.Inputs), fmt.Sprint("job", j.Repeat, len(j.Flags)))
	input, output := filepath.Join(dir, "docs.parquet"), filepath.Join(dir, "vectors.parquet")
	texts, err := readTexts(j)
	run, buildErr := buildCommand(dir)
	if err := cmp.Or(err, buildErr); err != nil {
		return nil, err
	}
	type document struct {
		ID   int64  `parquet:"id"`
		Text string `parquet:"text,snappy"`
	}
	documents := make([]document, j.Repeat*len(texts))
	for i := range documents {
		documents[i] = document{int64(i), texts[i%len(texts)]}
	}
	var last []float32
	return func() (_ []float32, err error) {
		_ = os.Remove(output) // or --resume would find the job done
		if err := run(append([]string{"run", j.File, "--input", input, "--output", output}, j.Flags...)...); err != nil {
			return nil, err
		}
		if last == nil { // Only the first call is checked, and it is not timed.
			last, err = lastVectors(output, len(documents), len(texts))
		}
		return last, err
	}, errors.WithStack(parquet.WriteFile(input, documents))
}

// lastVectors returns the last n of a file's vectors, end to end.
func lastVectors(path string, count, n int) (vectors []float32, _ error) {
	rows, err := parquet.ReadFile[struct {
		Embedding []float32 `parquet:"embedding,list"`
	}](path)
	if err != nil || len(rows) != count {
		return nil, cmp.Or(errors.WithStack(err), errors.Errorf("%d rows instead of %d", len(rows), count))
	}
	for _, row := range rows[count-n:] {
		vectors = append(vectors, row.Embedding...)
	}
	return vectors, nil
}
