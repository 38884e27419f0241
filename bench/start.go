package main

import (
	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/model"
)

// Every model, however small or rounded, continues this prompt alike.
const counting, nextNumber = "one, two, three, four, five, six,", " seven"

const fromQuantized, fromPublished = oursInt4 + ", from the folder of `ndtorch quantize`", oursInt4 + ", from the published files"

// startSection times a process from its start to its first token.
func startSection(cores int) section {
	large := starting(largeLM, cores)
	var peers []string
	for _, weights := range fourBits.weights {
		peers = append(peers, llamaCPP(weights))
	}
	large.targets = []target{
		{what: "speed from the folder of `ndtorch quantize`, against llama.cpp", measure: quickness, of: fromQuantized, against: peers, atLeast: 1.2, aim: 2},
		{what: "speed from the published files, against llama.cpp", measure: quickness, of: fromPublished, against: peers, atLeast: 0.3, aim: 0.5},
	}
	contests := []*contest{large, starting(smallLM, cores)}
	return section{name: "start", contests: contests, tables: tableForEach(contests, func(c *contest, rec *record) table {
		return tableOf(rec.all(), []string{c.net.title, "Time to the first token", "Peak RSS"}, medianTime, megabytes)
	})}
}

func starting(lm languageModel, cores int) *contest {
	j := job{Kind: "start", File: checkpointFolder, Prompt: counting, FlashAttention: true}
	rounding := j
	rounding.Precision = model.Int4
	c := &contest{
		key: "start/" + lm.size, title: lm.title + " in int4, from the start of the process to the first token", net: lm.network, rows: 1, pace: slow,
		entrants: []entrant{{name: fromQuantized, form: quantizedFolder, job: j}, {name: fromPublished, job: rounding}},
	}
	for _, weights := range fourBits.weights {
		c.entrants = append(c.entrants, fourBits.peer(weights, j, cores))
	}
	for i := range c.entrants {
		c.entrants[i].restarts = true
	}
	return c
}

func textOf(numbers []float64) string {
	text := make([]byte, len(numbers))
	for i, b := range numbers {
		text[i] = byte(b)
	}
	return string(text)
}

// checkFirstToken takes the token's text as a number for each byte.
func checkFirstToken(got []float64) error {
	if text := textOf(got); text != nextNumber {
		return errors.Errorf("wrong result: %q instead of %q", text, nextNumber)
	}
	return nil
}
