package main

import (
	"slices"
	"strings"
)

// randomScript saves a decoder of a published size, with random weights and no tokenizer.
const randomScript = "random_decoders.py"

// decodersSection races the later families of decoders against llama.cpp, in 8 bits.
func decodersSection(cores int) section {
	var all []series
	var contests []*contest
	for _, title := range []string{"Gemma3 1B", "Qwen3.5 0.8B", "LFM2 1.2B"} {
		name := strings.ToLower(strings.ReplaceAll(title, " ", "-"))
		net := &network{name: name, title: title, script: randomScript, inputsFile: "tokens.txt"}
		s := series{languageModel: languageModel{net, name, 512 << 20}, classes: []class{eightBits}}
		s.one = s.contest("one", "decoding for one caller", load{Callers: 1, Prompt: 1, Answer: 16}, target{atLeast: 1.1}, cores)
		s.long = s.contest("prompt", "a prompt of 512 tokens", load{Callers: 1, Prompt: 512, Answer: 1}, target{atLeast: 2}, cores)
		for _, c := range s.contests() {
			c.key = strings.Replace(c.key, "generation", "decoders", 1)
		}
		all, contests = append(all, s), slices.Concat(contests, s.contests())
	}
	return section{name: "decoders", contests: contests, tables: func(kept records) []table {
		peer := llamaCPP(eightBits.weights[0])
		t := table{{"Model", "One caller, " + oursInt8, peer, "Long prompt, " + oursInt8, peer}}
		for _, s := range all {
			row := []string{s.title}
			for _, c := range s.contests() {
				row = append(row, kept[c.key].fastest(oursInt8).cell(throughput), kept[c.key].fastest(peer).cell(throughput))
			}
			t = append(t, row)
		}
		return []table{t}
	}}
}
