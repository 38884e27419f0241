// Command bench measures ndtorch beside ONNX Runtime, OpenVINO, Python and plain C++, and
// rewrites the figures of docs/performance.md. That page gives the method and the flags.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/threads"
)

type options struct {
	sections, models, batches string
	only                      string
	write, prepare            bool
	schedule
}

func main() {
	if err := command(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func command() error {
	if len(os.Args) == 3 && os.Args[1] == workerArg {
		return work(os.Args[2], os.Stdin, os.Stdout)
	}
	var o options
	flag.StringVar(&o.sections, "sections", "", "a `list` of suite, slim, generation, embedding, jobs, speed, serving, policy, batching, arrays (default all)")
	flag.StringVar(&o.models, "models", "", "a `list` of mlp, paragraphs, smollm2, "+suiteNames()+" (default all)")
	flag.StringVar(&o.batches, "batches", "", "a `list` of 1, 16 (default both)")
	flag.StringVar(&o.only, "only", "", "run only the entrants whose names match a `regexp`, such as '(fp32|eager|ONNX).*one thread'")
	flag.DurationVar(&o.each, "time", 0, "the time for each entrant (default 3s, or 1s in the suite and at batch 16)")
	flag.DurationVar(&o.turn, "turn", 150*time.Millisecond, "the length of a turn")
	flag.IntVar(&o.rounds, "rounds", 5, "the fewest turns for each entrant")
	flag.BoolVar(&o.write, "write", false, "rewrite the figures of "+pagePath)
	flag.BoolVar(&o.prepare, "prepare", false, "only install, export and compile what the run needs")
	flag.Parse()
	if flag.NArg() > 0 {
		return errors.Errorf("unexpected argument %q; see -help", flag.Arg(0))
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return o.run(ctx, testenv.Root(), os.Stdout)
}

func (o *options) run(ctx context.Context, root string, out io.Writer) error {
	contests, err := o.choose(allContests(threads.Budget()))
	if err != nil {
		return err
	}
	if !strings.Contains(newRecord().CPU, "avx512_bf16") && dropPrecision(contests, model.BFloat16) {
		fmt.Fprint(out, "This CPU lacks AVX-512 BF16, so the bf16 rows are left out.\n\n")
	}
	s, err := newSupplies(ctx, root)
	if err != nil {
		return err
	}
	for _, c := range contests {
		for _, e := range c.entrants {
			if _, err := s.command(ctx, c, e.worker); err != nil {
				return err
			}
		}
	}
	if o.prepare {
		return nil
	}

	fresh, failures := records{}, 0
	for _, c := range contests {
		start := time.Now()
		rec, err := c.run(ctx, s, o.scheduleFor(c))
		if err != nil {
			return err
		}
		fresh[c.key] = rec
		fmt.Fprintf(out, "%s: %s (%.0f s)\n%s\n", c.key, c.title, time.Since(start).Seconds(), c.table(rec).text())
		for _, f := range rec.Figures {
			if f.Failure != "" {
				failures++
				fmt.Fprintf(out, "%s failed: %s\n\n", f.Name, f.Failure)
			}
		}
		if o.write { // at once, so that an interrupted run keeps what it has
			if err := publish(root, fresh); err != nil {
				return err
			}
		}
	}
	if list := standings(fresh); list != nil {
		fmt.Fprintln(out, suiteTable(list).text())
	}
	if list := slimStandings(fresh); list != nil {
		fmt.Fprintln(out, slimTable(list).text())
	}
	if verdicts := targetTable(contests, fresh); len(verdicts) > 1 {
		fmt.Fprint(out, verdicts.text())
	}
	if failures > 0 {
		return errors.Errorf("%d entrants failed", failures)
	}
	return nil
}

// dropPrecision removes the entrants that need a precision, and reports whether there were any.
func dropPrecision(contests []*contest, p model.Precision) (dropped bool) {
	for _, c := range contests {
		before := len(c.entrants)
		c.entrants = slices.DeleteFunc(c.entrants, func(e entrant) bool { return e.worker.job.Precision == p })
		dropped = dropped || len(c.entrants) < before
	}
	return dropped
}

func (o *options) scheduleFor(c *contest) schedule {
	plan := o.schedule
	if plan.each == 0 {
		plan.each = 3 * time.Second
		if len(c.targets) == 0 { // these have many entrants, and no verdict rests on one alone
			plan.each = time.Second
		}
	}
	return plan
}

// choose narrows the contests, and their entrants, to those that the flags name.
func (o *options) choose(contests []*contest) ([]*contest, error) {
	only, err := regexp.Compile(o.only)
	switch {
	case err != nil:
		return nil, errors.Wrap(err, "-only")
	case o.only != "" && o.write:
		return nil, errors.New("-only cannot go with -write: a table's figures must all come from one run")
	case o.rounds < 1 || o.turn <= 0:
		return nil, errors.New("-rounds and -turn must be positive")
	}
	chosen := slices.Clone(contests)
	for _, filter := range []struct {
		flag, list string
		value      func(*contest) string
	}{
		{"-sections", o.sections, func(c *contest) string { return c.section }},
		{"-models", o.models, (*contest).modelName},
		{"-batches", o.batches, func(c *contest) string { return strconv.Itoa(c.batch) }},
	} {
		if filter.list == "" {
			continue
		}
		names := strings.Split(filter.list, ",")
		for _, name := range names {
			if !slices.ContainsFunc(contests, func(c *contest) bool { return filter.value(c) == name }) {
				return nil, errors.Errorf("%s has no %q; see -help", filter.flag, name)
			}
		}
		chosen = slices.DeleteFunc(chosen, func(c *contest) bool { return !slices.Contains(names, filter.value(c)) })
	}
	chosen = slices.DeleteFunc(chosen, func(c *contest) bool {
		c.entrants = slices.DeleteFunc(c.entrants, func(e entrant) bool { return !only.MatchString(e.name) })
		return len(c.entrants) == 0
	})
	if len(chosen) == 0 {
		return nil, errors.New("the flags leave nothing to run")
	}
	return chosen, nil
}

func suiteNames() string {
	names := make([]string, len(suite))
	for i, net := range suite {
		names[i] = net.name
	}
	return strings.Join(names, ", ")
}
