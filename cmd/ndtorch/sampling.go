package main

import (
	"github.com/pkg/errors"
	"github.com/spf13/cobra"

	"github.com/ndtorch/ndtorch/generate"
	sampler "github.com/ndtorch/ndtorch/internal/decode/search"
)

// samplingFlags say how a language model answers.
type samplingFlags struct {
	settings  sampler.Settings
	maxTokens int
	stop      []string
	schema    string // a file's name
	from, to  string
}

func (f *samplingFlags) addTo(cmd *cobra.Command) {
	flags, s := cmd.Flags(), &f.settings
	flags.StringVar(&f.schema, "schema", "", "answer in JSON that fits the JSON Schema in `FILE`")
	flags.StringVar(&f.from, "from", "", "translate from the language `CODE`, such as eng_Latn (default the checkpoint's)")
	flags.StringVar(&f.to, "to", "", "translate into the language `CODE`, such as fra_Latn, with a model that writes many")
	flags.IntVar(&f.maxTokens, "max-tokens", 0, "end an answer after `N` tokens (default the checkpoint's limit, or when the context is full)")
	flags.StringArrayVar(&f.stop, "stop", nil, "end an answer before `TEXT`; repeat it for several")
	flags.IntVar(&s.Beams, "beams", 0, "search for a likely answer with `N` beams, or with 1 take the likeliest token (default the checkpoint's number)")
	flags.Float64Var(&s.Temperature, "temperature", 0, "sample at temperature `T` (default no sampling)")
	flags.IntVar(&s.TopK, "top-k", 0, "sample from the `N` likeliest tokens")
	flags.Float64Var(&s.TopP, "top-p", 0, "sample from the fewest tokens whose probabilities add up to `P`")
	flags.Float64Var(&s.MinP, "min-p", 0, "sample from the tokens that are at least `P` times as likely as the likeliest")
	flags.Float64Var(&s.RepetitionPenalty, "repetition-penalty", 0, "make tokens that were seen less likely, by a `FACTOR` such as 1.1 (default the checkpoint's)")
	flags.Int64Var(&s.Seed, "seed", 0, "sample repeatably, from seed `N` (default a random one)")
}

// request returns a request that lacks only its prompt.
func (f *samplingFlags) request() (generate.Request, error) {
	s := f.settings
	if err := s.Check(); err != nil {
		return generate.Request{}, usageError{err}
	} else if f.maxTokens < 0 {
		return generate.Request{}, usagef("--max-tokens cannot be negative")
	}
	schema, err := readSchema(f.schema)
	if err != nil {
		return generate.Request{}, printableError{errors.WithMessagef(err, "--schema %s", f.schema)}
	}
	return generate.Request{
		CacheKey:  "ndtorch", // All the texts of one command are one user's.
		MaxTokens: f.maxTokens, Stop: f.stop, Beams: s.Beams, Schema: schema, SourceLanguage: f.from, TargetLanguage: f.to,
		Temperature: s.Temperature, TopK: s.TopK, TopP: s.TopP, MinP: s.MinP, RepetitionPenalty: s.RepetitionPenalty, Seed: s.Seed,
	}, nil
}
