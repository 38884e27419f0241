package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/pkg/errors"
	"golang.org/x/sys/unix"

	"github.com/ndtorch/ndtorch/internal/decode/grammar"
)

// A record is a line from peer.py.
type record struct {
	Name, Schema string
	Instances    []instance
	Peer         *trial // only in the sample
}

type instance struct {
	Valid  bool
	Text   string
	Tokens []int
}

// A trial is what one engine did with one schema.
type trial struct {
	Passed  bool
	Compile time.Duration
	Masks   []time.Duration // each with the step to the next token
}

// times adds up one engine's trials.
type times struct {
	passed          int
	compiles, masks []time.Duration
}

type tally struct {
	vocabulary *grammar.Vocabulary

	schemas, passed, refused, strict, unsound, invalid int
	slowest                                            time.Duration // to compile

	sampled int
	// Of the sample: all that we compile, and for both engines, the schemas that both pass.
	all, ours, peer times
}

func cpuTime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &now) // Linux always has this clock
	return time.Duration(now.Nano())
}

func note(r record, format string, args ...any) {
	if *verbose {
		fmt.Printf("%s: %s\n", r.Name, fmt.Sprintf(format, args...))
	}
}

func (t *tally) add(r record) error {
	t.schemas++
	before := cpuTime()
	start, refusal := t.vocabulary.Compile(grammar.Schema([]byte(r.Schema)))
	ours := trial{Compile: cpuTime() - before}
	t.slowest = max(t.slowest, ours.Compile)
	if refusal != nil {
		t.refused++
		note(r, "refused: %v", refusal)
	} else {
		ours.Passed = t.check(r, start)
	}
	if r.Peer == nil {
		return nil
	}

	t.sampled++
	if r.Peer.Passed {
		t.peer.passed++
	}
	if refusal != nil {
		return nil
	}
	var err error
	ours.Masks, err = t.time(r, start)
	t.all.add(ours)
	if ours.Passed {
		t.ours.passed++
	}
	if ours.Passed && r.Peer.Passed {
		t.ours.add(ours)
		t.peer.add(*r.Peer)
	}
	return err
}

// check reports whether just the valid instances are accepted.
func (t *tally) check(r record, start grammar.State) bool {
	strict, unsound := false, false
	for _, in := range r.Instances {
		end, accepted := start.Feed(in.Text)
		accepted = accepted && end.MayEnd()
		switch {
		case in.Valid && !accepted:
			strict = true
			note(r, "valid, but not accepted: %s", failure(start, in.Text))
		case !in.Valid && accepted:
			unsound = true
			fmt.Printf("%s: INVALID, BUT ACCEPTED: %.300s\n", r.Name, in.Text)
		}
		if !in.Valid {
			t.invalid++
		}
	}
	switch {
	case unsound:
		t.unsound++
	case strict:
		t.strict++
	default:
		t.passed++
	}
	return !unsound && !strict
}

// failure shows where a text stops being accepted.
func failure(s grammar.State, text string) string {
	at := 0
	for ok := true; ok && at < len(text); at++ {
		s, ok = s.Feed(text[at : at+1])
	}
	return fmt.Sprintf("%s<-- %.30s", text[max(0, at-60):at], text[at:])
}

func (t *tally) time(r record, start grammar.State) (masks []time.Duration, err error) {
	mask := t.vocabulary.NewMask()
	for _, in := range r.Instances {
		s, ok := start, true
		for i := 0; ok && i < len(in.Tokens); i++ {
			before := cpuTime()
			s.Mask(mask)
			s, ok = s.Next(in.Tokens[i])
			masks = append(masks, cpuTime()-before)
			if ok != mask.Has(in.Tokens[i]) {
				return nil, errors.Errorf("Mask and Next disagree on token %d of %.300s", i, in.Text)
			}
		}
	}
	if total := sum(masks); total > 50*time.Millisecond {
		note(r, "slow: %d masks in %v", len(masks), total)
	}
	return masks, nil
}

func (t *times) add(one trial) {
	t.compiles = append(t.compiles, one.Compile)
	t.masks = append(t.masks, one.Masks...)
}

func sum(durations []time.Duration) (total time.Duration) {
	for _, d := range durations {
		total += d
	}
	return total
}

func (t *times) print(name string) {
	if len(t.masks) == 0 {
		return
	}
	slices.Sort(t.masks)
	slices.Sort(t.compiles)
	micro := func(sorted []time.Duration, percent int) int64 {
		return sorted[(len(sorted)-1)*percent/100].Microseconds()
	}
	fmt.Printf("| %s | %d | %.1f | %d | %d | %d | %d | %d |\n", name, len(t.masks), sum(t.masks).Seconds()*1e6/float64(len(t.masks)),
		micro(t.masks, 50), micro(t.masks, 99), micro(t.masks, 100), micro(t.compiles, 50), micro(t.compiles, 99))
}

func (t *tally) print() {
	fmt.Printf("Of %d schemas, %d pass (%.1f%%), %d are refused, %d reject a valid instance, and %d accept an invalid one, of %d tried.\n",
		t.schemas, t.passed, 100*float64(t.passed)/float64(t.schemas), t.refused, t.strict, t.unsound, t.invalid)
	fmt.Printf("The slowest took %v to compile or refuse.\n", t.slowest.Round(time.Millisecond))
	if t.sampled == 0 {
		return
	}
	fmt.Printf("Of a sample of %d, we pass %d and llguidance passes %d.\n\n", t.sampled, t.ours.passed, t.peer.passed)
	fmt.Println("| CPU time in µs | Masks | Mean | Median | p99 | Most | Compile, median | p99 |")
	fmt.Println("| --- | --- | --- | --- | --- | --- | --- | --- |")
	t.ours.print("ndtorch, where both pass")
	t.peer.print("llguidance, where both pass")
	t.all.print("ndtorch, all that compile")
}
