package main

import (
	"context"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/model"
)

// A question is a prompt whose answer is timed. The prompt itself is in the cache.
type question struct {
	Prompt string
	Expect string          // is in any sound answer
	Schema json.RawMessage `json:",omitempty"`
	// Draft is a draft model's file, as the job's is the large one's.
	Draft string
	// Mode is how llama.cpp guesses, as peers/llama_guess.cpp takes it.
	Mode []string
}

const (
	// answerTokens is less than any of the answers has. Plain decoding has one speed, and needs fewer to show it.
	answerTokens, plainTokens = 96, 24

	oursDrafted, oursBound = "ndtorch int8 with the draft", "ndtorch int8 with a schema"
	llamaPlain             = "llama.cpp, plain"
	llamaLookup            = "llama.cpp's lookup"
	llamaDrafted           = "llama.cpp with the draft"
)

var (
	editing = question{Expect: "def ", Prompt: userTurn("Rename the variable count to seen in this code. Answer with the code alone.\n\n```python\n" +
		`def most_common_words(path, limit=10):
    count = {}
    with open(path, encoding="utf-8") as file:
        for line in file:
            for word in line.lower().split():
                word = word.strip(".,;:!?")
                if word:
                    count[word] = count.get(word, 0) + 1
    ranked = sorted(count.items(), key=lambda pair: pair[1], reverse=True)
    return ranked[:limit]` + "\n```")}

	extracting = question{Expect: "Northfield", Prompt: userTurn(`Copy this letter's sender, address, reference, recipient, problem and request into a flat JSON object of six strings, word for word.

From Northfield Garden Machinery Ltd, Unit 7, Millbrook Trading Estate, Swindon SN2 8XW. Our reference is NGM-2291-B.
To Mrs Eleanor Whitcombe. The replacement drive belt for your ride-on mower was damaged on its way from the maker's warehouse, and cannot be fitted.
Please telephone our service desk before Friday to choose between a full refund and a new delivery in three weeks.`)}

	letterSchema = json.RawMessage(`{"type": "object", "additionalProperties": false,
		"required": ["sender", "address", "reference", "recipient", "problem", "request"],
		"properties": {"sender": {"type": "string"}, "address": {"type": "string"}, "reference": {"type": "string"},
			"recipient": {"type": "string"}, "problem": {"type": "string"}, "request": {"type": "string"}}}`)

	explaining = question{Expect: "yeast", Prompt: userTurn("Explain in detail what yeast does as bread is made.")}
)

// userTurn lays a message out as SmolLM2's template does.
func userTurn(text string) string {
	return "<|im_start|>system\nYou are a helpful AI assistant named SmolLM, trained by Hugging Face<|im_end|>\n" +
		"<|im_start|>user\n" + text + "<|im_end|>\n<|im_start|>assistant\n"
}

// speculationSection times answers in which tokens can be guessed, from the prompt or by a draft.
func speculationSection(cores int) section {
	edit := asking("edit", "editing code", editing, cores).quoting()
	extract := asking("extract", "extracting fields", extracting, cores).quoting()
	extract.ours(oursBound, question{Schema: letterSchema})
	extract.lead("an answer with a schema against a free one", oursBound, []string{oursInt8}, 1, 0)

	free := asking("free", "free text", explaining, cores)
	drafted := []string{free.peer(llamaDrafted, "draft", "3", "0"), free.peer(llamaDrafted, "draft", "16", "0.5")}
	free.lead("the draft against llama.cpp's plain decoding", oursDrafted, []string{llamaPlain}, 1.9, 2.5)
	free.lead("the draft against llama.cpp's with the draft", oursDrafted, drafted, 1, 0)

	contests := []*contest{edit.contest, extract.contest, free.contest}
	return section{name: "speculation", contests: contests, tables: func(all records) []table {
		t := table{{largeLM.title, "Editing code", "Extracting fields", "Free text"}}
		for _, name := range []string{oursInt8, oursDrafted, oursBound, llamaPlain, llamaLookup, llamaDrafted} {
			row := []string{name}
			for _, c := range contests {
				row = append(row, all[c.key].fastest(name).cell(throughput))
			}
			t = append(t, row)
		}
		return []table{t}
	}}
}

// A quiz is the contest of one question.
type quiz struct {
	*contest
	question
	cores int
}

func asking(key, title string, asked question, cores int) quiz {
	q := quiz{&contest{key: "speculation/" + key, title: largeLM.title + ", " + title, net: largeLM.network, rows: 1, pace: slow}, asked, cores}
	q.ours(oursInt8, question{})
	q.ours(oursDrafted, question{Draft: checkpointFolder})
	plain := eightBits.peer("Q8_0", job{Repeat: plainTokens, Question: question{Prompt: asked.Prompt, Mode: []string{"plain"}}}, cores)
	plain.name = llamaPlain
	q.entrants = append(q.entrants, plain)
	return q
}

// quoting adds the peers and the targets of an answer that quotes its prompt.
func (q quiz) quoting() quiz {
	lookups := []string{q.peer(llamaLookup, "ngram-cache", "8"), q.peer(llamaLookup, "ngram-simple", "12", "3")}
	q.lead("quoting against llama.cpp's plain decoding", oursInt8, []string{llamaPlain}, 3, 5)
	q.lead("quoting against llama.cpp's lookup", oursInt8, lookups, 1, 0)
	return q
}

// ours enters ndtorch with a draft or a schema.
func (q quiz) ours(name string, with question) {
	with.Prompt, with.Expect = q.Prompt, q.Expect
	j := job{Kind: "answer", File: checkpointFolder, Precision: model.Int8, CacheBytes: largeLM.cacheBytes, Repeat: answerTokens, Question: with}
	q.entrants = append(q.entrants, entrant{name: name, job: j})
}

// peer enters one of a team of llama.cpp's settings, and returns its name.
func (q quiz) peer(team string, mode ...string) string {
	asked := q.question
	asked.Mode = mode
	if team == llamaDrafted {
		asked.Draft = "Q8_0"
	}
	e := eightBits.peer("Q8_0", job{Repeat: answerTokens, Question: asked}, q.cores)
	e.name, e.team = team+", "+strings.Join(mode, " "), team
	q.entrants = append(q.entrants, e)
	return e.name
}

func (q quiz) lead(what, of string, against []string, atLeast, aim float64) {
	q.targets = append(q.targets, target{what: what, measure: rate, of: of, against: against, atLeast: atLeast, aim: aim})
}

// llamaGuesser returns the command line of a worker that answers a job's question with llama.cpp.
func (s *supplies) llamaGuesser(ctx context.Context, net *network, j job) ([]string, error) {
	program, err := s.llamaProgram(ctx, "llama_guess", "ngram-cache.cpp", "ngram-map.cpp")
	if err != nil {
		return nil, err
	}
	weights, err := s.gguf(ctx, net, j.File)
	if err != nil {
		return nil, err
	}
	worker := slices.Concat([]string{program, weights}, words(j.Threads.IntraOp, j.Repeat), []string{j.Question.Prompt}, j.Question.Mode)
	if j.Question.Draft == "" {
		return worker, nil
	}
	draft, err := s.gguf(ctx, smallLM.network, j.Question.Draft)
	return append(worker, draft), err
}

// findDraft gives a question's draft, if it has one, its whole path.
func (s *supplies) findDraft(ctx context.Context, q *question) error {
	if q.Draft == "" {
		return nil
	}
	dir, err := s.export(ctx, smallLM.network)
	q.Draft = filepath.Join(dir, q.Draft)
	return err
}

// check takes an answer's text as a number for each byte.
func (q question) check(got []float64) error {
	if text := textOf(got); !strings.Contains(text, q.Expect) {
		return errors.Errorf("wrong result: %q does not have %q", text, q.Expect)
	}
	return nil
}
