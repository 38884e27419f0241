package sweep_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/ops"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

// A call that is refused never reaches a kernel, so a sweep that is mostly refused shows nothing. On
// libtorch 2.14.1 the quick one has 59% of its calls accepted, by 87% of the overloads. The floors leave
// room for another seed or version.
const (
	quickCalls      = 12
	acceptedPercent = 56
	reachedPercent  = 85
)

var (
	calls  = flag.Int("calls", quickCalls, "calls of each overload in each round")
	rounds = flag.Int("rounds", 1, "rounds, each with its own seed")
	seed   = flag.Uint64("seed", 1, "the seed of the first round")
	only   = flag.String("only", "", "sweep just the overloads that match this regular expression")
)

const progressEnv = "NDTORCH_SWEEP_PROGRESS"

func TestMain(m *testing.M) { testenv.Main(m) }

// unit is one round of one overload. After a fault, the sweep goes on with the next.
type unit struct {
	op   *native.Operator
	seed uint64
}

// units lists the work. It holds no operator that Call refuses, and so none that touches files or the network.
func units(t *testing.T) (all []unit, operators, refused int) {
	_, err := engine.Get()
	require.NoError(t, err)
	wanted, err := regexp.Compile(*only)
	require.NoError(t, err)
	for _, name := range native.OperatorNames() {
		if !strings.HasPrefix(name, "aten::") {
			continue
		}
		before := len(all)
		for _, op := range native.Overloads(name) {
			if ops.Refused(op) != nil {
				refused++
			} else if wanted.MatchString(op.String()) {
				for round := range uint64(*rounds) {
					all = append(all, unit{op, *seed + round})
				}
			}
		}
		operators += min(len(all)-before, 1)
	}
	return all, operators, refused
}

func readProgress(t *testing.T, path string) (p progress) {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	line, _, _ := bytes.Cut(text, []byte("\n"))
	require.NoError(t, json.Unmarshal(line, &p))
	return p
}

var causePattern = regexp.MustCompile(`(?m)^(hang|memory exhausted|an argument changed|a result has.*|SIG[A-Z]+|panic:.*|fatal error:.*)`)

func TestWrongArgumentsDoNoHarm(t *testing.T) {
	all, operators, refused := units(t)
	require.NotEmpty(t, all)
	if testenv.InChild(t) {
		runChild(t, os.Getenv(progressEnv), all)
		return
	}

	path := filepath.Join(t.TempDir(), "progress")
	var state progress
	faults := 0
	for !state.Done {
		text, err := json.Marshal(state)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(path, text, 0o600))
		cmd := testenv.ChildCommand(t, progressEnv+"="+path, fmt.Sprint("NDTORCH_MEMORY_LIMIT=", nativeLimit),
			"NDTORCH_WORKERS=1", "NDTORCH_INTRA_OP_THREADS=1")
		cmd.Args = append(cmd.Args, "-test.timeout=0", fmt.Sprint("-calls=", *calls), fmt.Sprint("-rounds=", *rounds),
			fmt.Sprint("-seed=", *seed), "-only="+*only)
		out, err := cmd.CombinedOutput()
		before := state
		if state = readProgress(t, path); err == nil {
			require.True(t, state.Done, "the process ended in %s", state.Call)
			continue
		}
		require.Greater(t, state.Calls, before.Calls, "the child made no call:\n%s", out)
		faults++
		cause := string(causePattern.Find(out))
		if cause == "" {
			cause = fmt.Sprintf("%v: %s", err, out[max(0, len(out)-500):])
		}
		// Damage to the heap may show only in a later call.
		t.Errorf("%s, seed %d, in or before %s", cause, all[min(state.Unit, len(all)-1)].seed, state.Call)
		state.Unit++
	}
	overloads := len(all) / *rounds
	t.Logf("%d operators, %d overloads (%d more are refused): %d calls, %d accepted, by %d overloads; %d faults",
		operators, overloads, refused, state.Calls, state.Accepted, state.Reached, faults)
	require.Positive(t, state.Accepted)
	if *only == "" && *calls >= quickCalls {
		assert.GreaterOrEqual(t, state.Accepted, state.Calls*acceptedPercent/100, "calls accepted")
		assert.GreaterOrEqual(t, state.Reached, overloads*reachedPercent/100, "overloads that accepted a call")
	}
}
