// Command bench measures ndtorch beside other runtimes, or beside another checkout of itself, and
// rewrites the figures of docs/performance.md. That page gives the method and the flags.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/threads"
)

type options struct {
	sections, models, only string
	against                string
	write, prepare, report bool
	bfloat16               bool // The CPU can multiply it.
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
	o := options{bfloat16: cpuHas("avx512_bf16")}
	sections := allSections(1)
	flag.StringVar(&o.sections, "sections", "", "a `list` of "+strings.Join(sectionNames(sections), ", ")+", or of their parts, such as generation/1.7b (default all)")
	flag.StringVar(&o.models, "models", "", "a `list` of "+strings.Join(modelNames(sections), ", ")+" (default all)")
	flag.StringVar(&o.only, "only", "", "run only the entrants whose names match a `regexp`, such as '(fp32|ONNX).*one thread'")
	flag.StringVar(&o.against, "against", "", "race ndtorch against the checkout in this `folder`, in place of the peers")
	flag.DurationVar(&o.each, "time", 0, "the time for each entrant (default 3s, or 1s in the sections suite, reduced and slim)")
	flag.DurationVar(&o.turn, "turn", 150*time.Millisecond, "the length of a turn")
	flag.IntVar(&o.rounds, "rounds", 5, "the fewest turns for each entrant")
	flag.BoolVar(&o.write, "write", false, "rewrite the figures of "+pagePath)
	flag.BoolVar(&o.prepare, "prepare", false, "only install, export and compile what the run needs")
	flag.BoolVar(&o.report, "report", false, "measure nothing, and report the figures that "+recordsPath+" keeps")
	flag.Parse()
	if flag.NArg() > 0 {
		return errors.Errorf("unexpected argument %q; see -help", flag.Arg(0))
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return o.run(ctx, testenv.Root(), os.Stdout)
}

func (o *options) run(ctx context.Context, root string, out io.Writer) error {
	sections, err := o.choose(allSections(threads.Budget()))
	if err != nil {
		return err
	}
	if o.report {
		return o.reportKept(root, sections, out)
	}
	s, err := newSupplies(ctx, root)
	if err != nil {
		return err
	}
	contests := contestsOf(sections)
	if o.against != "" {
		other, err := buildCheckout(ctx, o.against, s.models.Dir)
		if err != nil {
			return err
		}
		defer other.close()
		other.enter(contests)
	}
	for _, c := range contests {
		if err := s.prepare(ctx, c); err != nil {
			return err
		}
	}
	if o.prepare {
		return nil
	}
	fresh, err := o.hold(ctx, contests, root, out)
	if err != nil {
		return err
	}
	if o.against != "" {
		fmt.Fprint(out, comparison(contests, fresh).text())
	} else {
		report(sections, fresh, out)
	}
	if n := fresh.failures(); n > 0 {
		return errors.Errorf("%d entrants failed", n)
	}
	return nil
}

// hold runs the contests, and prints each as it ends.
func (o *options) hold(ctx context.Context, contests []*contest, root string, out io.Writer) (records, error) {
	fresh := records{}
	for _, c := range contests {
		start := time.Now()
		rec, err := c.run(ctx, o.scheduleFor(c))
		if err != nil {
			return nil, err
		}
		fresh[c.key] = rec
		fmt.Fprintf(out, "%s: %s (%.0f s)\n%s\n", c.key, c.title, time.Since(start).Seconds(), entrantTable(rec).text())
		for _, f := range rec.Figures {
			if f.Failure != "" {
				fmt.Fprintf(out, "%s does not count: %s\n\n", f.Name, f.Failure)
			}
		}
		if o.write { // at once, so that an interrupted run keeps what it has
			if err := publish(root, fresh); err != nil {
				return nil, err
			}
		}
	}
	return fresh, nil
}

func (o *options) reportKept(root string, sections []section, out io.Writer) error {
	kept, err := readRecords(filepath.Join(root, recordsPath))
	if err != nil {
		return err
	}
	report(sections, kept, out)
	if o.write {
		return publish(root, nil)
	}
	return nil
}

// report prints the sections' tables, and every target's verdict.
func report(sections []section, all records, out io.Writer) {
	for _, s := range sections {
		if text := s.show(all, table.text); text != "" {
			fmt.Fprintln(out, text)
		}
	}
	if list := verdicts(sections, all); list != nil {
		fmt.Fprint(out, verdictTable(list).text())
	}
}

func (o *options) scheduleFor(c *contest) schedule {
	plan := o.schedule
	plan.trial = max(plan.each, 2*time.Second)
	if plan.each == 0 {
		plan.each = 3 * time.Second
		if len(c.targets) == 0 { // these have many entrants, and no verdict rests on one alone
			plan.each = time.Second
		}
	}
	return plan
}

// choose narrows the sections, their contests and their entrants to those that the flags name.
func (o *options) choose(sections []section) (chosen []section, _ error) {
	only, err := regexp.Compile(o.only)
	switch {
	case err != nil:
		return nil, errors.Wrap(err, "-only")
	case o.only != "" && o.write:
		return nil, errors.New("-only cannot go with -write: a table's figures must all come from one run")
	case o.against != "" && (o.write || o.report):
		return nil, errors.New("-against cannot go with -write or -report: its figures are not kept")
	case o.rounds < 1 || o.turn <= 0:
		return nil, errors.New("-rounds and -turn must be positive")
	}
	var parts []string
	for _, c := range contestsOf(sections) {
		parts = append(parts, c.paths()...)
	}
	names, err := listed("-sections", o.sections, parts)
	if err != nil {
		return nil, err
	}
	models, err := listed("-models", o.models, modelNames(sections))
	if err != nil {
		return nil, err
	}
	for _, s := range sections {
		for _, c := range s.contests {
			c.entrants = slices.DeleteFunc(c.entrants, func(e entrant) bool {
				return !only.MatchString(e.name) || o.against != "" && !e.runsInAnyCheckout() || e.needsBFloat16() && !o.bfloat16
			})
		}
		s.contests = slices.DeleteFunc(slices.Clone(s.contests), func(c *contest) bool {
			named := slices.ContainsFunc(c.paths(), func(name string) bool { return slices.Contains(names, name) })
			return !named || len(c.entrants) == 0 || !slices.Contains(models, c.net.name) || o.against != "" && c.pace == untimed
		})
		if len(s.contests) > 0 {
			chosen = append(chosen, s)
		}
	}
	if chosen == nil {
		return nil, errors.New("the flags leave nothing to run")
	}
	return chosen, nil
}

// listed returns the names in a flag's list, or all the known ones if it is empty.
func listed(flag, list string, known []string) ([]string, error) {
	if list == "" {
		return known, nil
	}
	names := strings.Split(list, ",")
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, errors.Errorf("%s has no %q; see -help", flag, name)
		}
	}
	return names, nil
}
