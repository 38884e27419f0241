package main

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/setup/home"
	"github.com/ndtorch/ndtorch/internal/tools/loadgen"
)

// theirs ends the name of an entrant on the other checkout's worker.
const theirs = " (other checkout)"

// checkout is another copy of ndtorch, to race against.
type checkout struct {
	root    string
	scratch string // holds its bench program, and what its workers write
}

// buildCheckout installs the runtime of the checkout in root, and builds its bench program in a new folder under parent.
func buildCheckout(ctx context.Context, root, parent string) (*checkout, error) {
	if _, err := os.Stat(filepath.Join(root, "bench", "go.mod")); err != nil {
		return nil, errors.Wrap(err, "-against needs the top folder of a checkout of ndtorch; a relative path starts from the working folder")
	}
	if err := os.MkdirAll(parent, 0o755); err != nil {
		return nil, errors.WithStack(err)
	}
	scratch, err := os.MkdirTemp(parent, "bench-against-")
	if err != nil {
		return nil, errors.WithStack(err)
	}
	other := &checkout{root, scratch}
	fmt.Fprintln(os.Stderr, "Building", root)
	for _, args := range [][]string{
		other.within("go", "run", "./cmd/ndtorch", "setup"),
		other.within("go", "build", "-C", "bench", "-o", other.program(), "."),
	} {
		out, err := exec.CommandContext(ctx, args[0], args[1:]...).CombinedOutput()
		if err != nil {
			other.close()
			return nil, errors.Wrapf(err, "build %s:\n%s", root, out)
		}
	}
	return other, nil
}

func (other *checkout) program() string { return filepath.Join(other.scratch, "bench") }

func (other *checkout) close() { _ = os.RemoveAll(other.scratch) }

// within makes a command run in the checkout's folder, and on the runtime of its own sources.
func (other *checkout) within(command ...string) []string {
	return append([]string{"env", "-u", home.Env, "-C", other.root}, command...)
}

// command returns the command line of one of its workers.
func (other *checkout) command(j job) ([]string, error) {
	// A worker builds `ndtorch run` beside its inputs. In a shared folder, both checkouts would time the one built last.
	dir, err := os.MkdirTemp(other.scratch, "inputs-")
	if err != nil {
		return nil, errors.WithStack(err)
	}
	link := filepath.Join(dir, filepath.Base(j.Inputs))
	if err := os.Symlink(j.Inputs, link); err != nil {
		return nil, errors.WithStack(err)
	}
	j.Inputs = link
	text, err := json.Marshal(j)
	return other.within(other.program(), workerArg, string(text)), errors.WithStack(err)
}

// runsInAnyCheckout is false for the peers, and for an entrant that needs one flavor of this checkout's runtime, or a folder that its command wrote.
func (e entrant) runsInAnyCheckout() bool {
	return e.host == inGo && e.job.Flavor == "" && e.form != quantizedFolder
}

// enter follows each entrant with its twin on the other checkout's worker.
func (other *checkout) enter(contests []*contest) {
	for _, c := range contests {
		var pairs []entrant
		for _, e := range c.entrants {
			twin := e
			twin.name, twin.checkout = e.name+theirs, other
			pairs = append(pairs, e, twin)
		}
		c.entrants = pairs
	}
}

// comparison gives each entrant's speed and peak RSS over its twin's, and their geometric means.
func comparison(contests []*contest, all records) table {
	t := table{{"This checkout over the other", "Entrant", "Speed", "Peak RSS"}}
	var speeds, sizes []float64
	for _, c := range contests {
		rec := all[c.key]
		for pair := range slices.Chunk(rec.Figures, 2) {
			ours, twin := pair[0], pair[1]
			speed, size := speedOver(ours, twin), rec.ratio(peakRSS, ours.Name, twin.Name)
			t = append(t, []string{c.key, ours.Name, times(speed), times(size)})
			speeds, sizes = append(speeds, speed), append(sizes, size)
		}
	}
	return append(t, []string{"Geometric mean", "", times(geometricMean(speeds)), times(geometricMean(sizes))})
}

// speedOver is the median ratio of two entrants' turns in the same round, which meet the same noise. It is NaN if either failed.
func speedOver(a, b figure) float64 {
	if a.Failure != "" || b.Failure != "" {
		return math.NaN()
	}
	ratios := make([]float64, len(a.rates))
	for i := range ratios {
		ratios[i] = a.rates[i] / b.rates[i]
	}
	return loadgen.Percentile(ratios, 50)
}
