// Command masks measures constrained decoding on a folder of schemas with valid and invalid instances: maskbench/data of
// guidance-ai/jsonschemabench, or a draft's folder of json-schema-org/JSON-Schema-Test-Suite.
//
//	go run -C bench ./masks -tokenizer CHECKPOINT DATA
//
// Every schema is checked. A seeded sample is also timed, beside llguidance. It fails if an invalid instance is accepted.
package main

import (
	_ "embed"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"runtime"
	"strconv"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/decode/grammar"
)

//go:embed peer.py
var peerScript string

var (
	tokenizer = flag.String("tokenizer", "", "a folder with a tokenizer.json, such as Qwen3's")
	python    = flag.String("python", "python3", "an interpreter that has llguidance and numpy")
	sample    = flag.Int("sample", 1500, "how many files to time")
	verbose   = flag.Bool("v", false, "say why each schema that does not pass fails, and which are slow")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	if flag.NArg() != 1 || *tokenizer == "" {
		log.Fatal("usage: masks -tokenizer CHECKPOINT [-python PATH] [-sample N] [-v] DATA")
	}
	// With one thread, the process's CPU time charges the garbage collector to the masks that it interrupts.
	runtime.GOMAXPROCS(1)
	if err := run(flag.Arg(0)); err != nil {
		log.Fatal(err)
	}
}

func run(data string) error {
	// The peer writes to a file, so that it is done before our turn.
	records, err := os.CreateTemp("", "masks")
	if err != nil {
		return errors.WithStack(err)
	}
	defer os.Remove(records.Name())
	defer records.Close()
	peer := exec.Command(*python, "-c", peerScript, data, *tokenizer, strconv.Itoa(*sample))
	peer.Env = append(os.Environ(), "OMP_NUM_THREADS=1", "RAYON_NUM_THREADS=1")
	peer.Stdout, peer.Stderr = records, os.Stderr
	if err := peer.Run(); err != nil {
		return errors.Wrap(err, "run llguidance")
	}
	if _, err := records.Seek(0, io.SeekStart); err != nil {
		return errors.WithStack(err)
	}
	return measure(json.NewDecoder(records))
}

func measure(records *json.Decoder) error {
	var tokens [][]byte
	if err := records.Decode(&tokens); err != nil {
		return errors.WithStack(err)
	}
	t := &tally{vocabulary: grammar.NewVocabulary(tokens)}
	for records.More() {
		var r record
		if err := records.Decode(&r); err != nil {
			return errors.WithStack(err)
		}
		if err := t.add(r); err != nil {
			return errors.WithMessage(err, r.Name)
		}
	}
	fmt.Printf("A vocabulary of %d tokens.\n", len(tokens))
	t.print()
	if t.unsound > 0 {
		return errors.New("an invalid instance was accepted")
	}
	return nil
}
