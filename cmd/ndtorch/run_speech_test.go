package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/testing/reference"
)

type transcribed struct {
	File     string `parquet:"file"`
	Text     string `parquet:"text"`
	Language string `parquet:"language"`
	Segments []struct {
		Start float64 `parquet:"start"`
		End   float64 `parquet:"end"`
		Text  string  `parquet:"text"`
	} `parquet:"segments,list"`
}

func (d jobDir) transcripts(name string) (rows []transcribed) {
	for line := range strings.Lines(d.read(name)) {
		rows = append(rows, transcribed{})
		require.NoError(d, json.Unmarshal([]byte(line), &rows[len(rows)-1]))
	}
	return rows
}

func babbleFile(samples int) string { return string(reference.WAV(reference.Babble(samples))) }

func TestRunTranscribesAFolderAndGoesOnPastABadFile(t *testing.T) {
	d := newTaskDir(t)
	want := reference.HeardIn(t, filepath.Join(d.models, "whisper"))
	require.NoError(t, os.MkdirAll("calls/old", 0o755))
	d.write("calls/a.WAV", babbleFile(want[0].Samples))
	d.write("calls/b.wav", babbleFile(want[1].Samples)[:5000])
	d.write("calls/notes.txt", "")
	d.write("calls/old/c.wav", string(reference.WAV(make([]float32, 8000))))

	assert.Contains(t, d.run(0, "whisper -i calls -o y.parquet --skip-bad-rows"), "1 skipped")
	resume := func(status int, flags string) string {
		_, stderr, got := ndtorch(t, d.args("whisper -i calls -o y.jsonl --resume "+flags)...)
		require.Equal(t, status, got, stderr)
		return stderr
	}
	assert.Regexp(t, `(?s)not sound, so left out: "notes.txt".*calls/b.wav: .*cut short.*--skip-bad-rows`, resume(1, ""))
	assert.Contains(t, resume(1, "--language de"), "--language")
	resume(0, "--skip-bad-rows")

	rows := d.transcripts("y.jsonl")
	require.Len(t, rows, 2)
	assert.Equal(t, []string{"a.WAV", want[0].Text, want[0].Spoken}, []string{rows[0].File, rows[0].Text, rows[0].Language})
	assert.NotEmpty(t, rows[0].Segments)
	assert.Contains(t, d.read("y.jsonl"), `{"file":"old/c.wav","text":"","language":"","segments":[]}`)
	stored, err := parquet.ReadFile[transcribed]("y.parquet")
	require.NoError(t, err)
	assert.Equal(t, fmt.Sprint(rows), fmt.Sprint(stored))
}

func TestRunTranscribesOneFileAsItsFlagsSay(t *testing.T) {
	d := newTaskDir(t)
	cases := reference.HeardIn(t, filepath.Join(d.models, "whisper"))
	want := cases[len(cases)-1]
	d.write("talk", babbleFile(want.Samples))
	line := fmt.Sprintf("whisper -i talk --translate --language %s --hint %s -o ", want.Language, want.Hint)
	for _, format := range []string{"jsonl", "srt", "vtt"} {
		d.run(0, line+"y."+format)
	}
	row := d.transcripts("y.jsonl")[0]
	assert.Equal(t, []string{"talk", want.Text, want.Spoken}, []string{row.File, row.Text, row.Language})
	require.Len(t, row.Segments, 1)
	cue := fmt.Sprintf("00:00:%06.3f --> 00:00:%06.3f\n", row.Segments[0].Start, row.Segments[0].End)
	assert.Equal(t, "WEBVTT\n\n"+cue+want.Text+"\n\n", d.read("y.vtt"))
	assert.Equal(t, "1\n"+strings.ReplaceAll(cue, ".", ",")+want.Text+"\n\n", d.read("y.srt"))

	for line, message := range map[string]string{
		"whisper -i . -o z.srt":                  "subtitles are for the task transcribe on one file",
		"bert -i talk -o z.vtt":                  "subtitles are for the task transcribe on one file",
		"bert -i talk -o z.csv --language en":    "--language does not apply",
		"whisper -i talk -o z.csv --prefix word": "--prefix does not apply",
	} {
		assert.Contains(t, d.run(2, line), message)
	}
	assert.Contains(t, d.run(1, "whisper -i talk -o z.csv --language xx --skip-bad-rows"), `no language "xx"`)
}

func TestRunTranscribesAPipe(t *testing.T) {
	becomeCommand(t)
	d := newTaskDir(t)
	want := reference.HeardIn(t, filepath.Join(d.models, "wav2vec2"))[0]
	p := d.pipe("wav2vec2 -i - -o - --select text")
	go func() {
		_, _ = io.WriteString(p.in, babbleFile(want.Samples))
		_ = p.in.Close()
	}()
	var row transcribed
	require.NoError(t, json.NewDecoder(p.out).Decode(&row), &p.stderr)
	require.NoError(t, p.Wait(), &p.stderr)
	assert.Equal(t, want.Text, row.Text)
}
