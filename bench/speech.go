package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/audio"
	"github.com/ndtorch/ndtorch/internal/testing/reference"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/pipeline"
	"github.com/ndtorch/ndtorch/threads"
)

// The seconds in the recordings that peers/speech.py writes. A row is one of them.
const fiveMinutes, oneClip = 300, 5

const fasterWhisper, ourWhisper = "faster-whisper", "ndtorch"

// speechSection goes from samples to text on all cores, in int8. Each runtime is greedy, and is told the language.
func speechSection(cores int) section {
	contests := []*contest{
		speechContest("base", fiveMinutes, cores, 2, 3, 1, 4, 8, 16),
		speechContest("small", fiveMinutes, cores, 2, 3, 4, 16),
		speechContest("base", oneClip, cores, 1.5, 2, 1),
		longSpeechContest(),
	}
	return section{name: "speech", contests: contests, tables: tableForEach(contests, func(c *contest, rec *record) table {
		errorRate := func(f *figure) string { return fmt.Sprintf("%.1f%%", 100*f.WordErrors) }
		return tableOf(rec.all(), []string{c.title, "Time", "Times real time", "Word errors", "Peak RSS"}, medianTime, throughput, errorRate, megabytes)
	}), verdicts: func(all records) (list []verdict) {
		for _, c := range contests[:2] {
			if rec := all[c.key]; rec != nil {
				list = append(list, target{what: "word errors, in points above faster-whisper's fewest", atMost: 1}.judge(c.title, extraWordErrors(rec)))
			}
		}
		return list
	}}
}

func extraWordErrors(rec *record) float64 {
	ours, fewest := math.NaN(), math.Inf(1)
	for _, f := range rec.all() {
		switch {
		case f.Failure != "":
			return math.NaN()
		case f.Name == ourWhisper:
			ours = f.WordErrors
		default:
			fewest = min(fewest, f.WordErrors)
		}
	}
	return math.Ceil(1000*(ours-fewest)) / 10
}

func hearing(key, size string, seconds int) *contest {
	net := &network{name: "whisper-" + size, script: "speech.py", inputsFile: fmt.Sprint("speech", seconds, ".wav"), packages: []string{"speech"}}
	return &contest{key: "speech/" + key, title: fmt.Sprintf("%s, %d s", net.name, seconds), net: net, rows: seconds, pace: slow}
}

// speechContest enters the peer with each size of batch. With 1 it takes the windows in turn, and does not look for pauses.
func speechContest(size string, seconds, cores int, atLeast, aim float64, batches ...int) *contest {
	c := hearing(fmt.Sprint(size, "-", seconds), size, seconds)
	c.entrants = []entrant{{name: ourWhisper, job: job{Kind: "transcribe", File: checkpointFolder, Precision: model.Int8}}}
	var peers []string
	for _, windows := range batches {
		j := job{Kind: "transcribe", File: "ctranslate2", Precision: model.Int8, BatchRows: windows, Threads: threads.Config{IntraOp: cores}}
		peers = append(peers, fmt.Sprintf("%s, batches of %d", fasterWhisper, windows))
		c.entrants = append(c.entrants, entrant{name: peers[len(peers)-1], team: fasterWhisper, host: inPython, job: j})
	}
	c.targets = []target{{what: "against faster-whisper", measure: rate, of: ourWhisper, against: peers, atLeast: atLeast, aim: aim}}
	return c
}

func longSpeechContest() *contest {
	const once, longer = "`ndtorch run`", "`ndtorch run`, for each tenth of ten times the sound"
	c := hearing("run", "base", fiveMinutes)
	c.title += " from a file"
	command := job{Kind: "transcribe-file", File: checkpointFolder, Precision: model.Int8, Repeat: 1}
	c.entrants = []entrant{{name: once, job: command}, {name: longer, job: command}}
	c.entrants[1].job.Repeat = 10
	c.targets = []target{
		{what: "time for each second, for ten times the sound", measure: median, of: longer, against: []string{once}, atMost: 1.1},
		{what: "peak RSS, for ten times the sound", measure: peakRSS, of: longer, against: []string{once}, atMost: 1.1},
	}
	return c
}

// A text is passed as its code points.
func codePoints(text string) (points []float32) {
	for _, r := range text {
		points = append(points, float32(r))
	}
	return points
}

func spelled(points []float64) string {
	runes := make([]rune, len(points))
	for i, point := range points {
		runes[i] = rune(point)
	}
	return string(runes)
}

// checkWords refuses a transcript that is too far from what was said to be one.
func (r *runner) checkWords(got, want []float64) error {
	const mostErrors = 0.3
	if r.WordErrors = reference.WordErrorRate(strings.Repeat(spelled(want), max(r.job.Repeat, 1)), spelled(got)); r.WordErrors > mostErrors {
		return errors.Errorf("wrong result: %.0f%% of the words", 100*r.WordErrors)
	}
	return nil
}

func transcribe(j job) (subject, error) {
	clip, err := audio.Open(j.Inputs)
	if err != nil {
		return nil, err
	}
	transcriber, err := pipeline.LoadTranscriber(j.File, pipeline.WithPrecision(j.Precision))
	return func() ([]float32, error) {
		transcripts, err := transcriber.Transcribe(context.Background(), []audio.Clip{clip}, pipeline.InLanguage("en"))
		if err != nil {
			return nil, err
		}
		return codePoints(transcripts[0].Text), nil
	}, err
}

func transcribeFile(j job) (subject, error) {
	dir := filepath.Join(filepath.Dir(j.Inputs), fmt.Sprint("job", j.Repeat))
	input, output := filepath.Join(dir, "speech.wav"), filepath.Join(dir, "speech.jsonl")
	clip, err := audio.Open(j.Inputs)
	run, buildErr := buildCommand(dir)
	if err := cmp.Or(err, buildErr); err != nil {
		return nil, err
	}
	return func() ([]float32, error) {
		if err := run("run", j.File, "--input", input, "--output", output, "--language", "en", "--precision", string(j.Precision)); err != nil {
			return nil, err
		}
		var row struct{ Text string }
		line, err := os.ReadFile(output)
		err = cmp.Or(err, json.Unmarshal(line, &row))
		return codePoints(row.Text), errors.WithStack(err)
	}, errors.WithStack(os.WriteFile(input, reference.WAV(slices.Repeat(clip.Samples, j.Repeat)), 0o644))
}
