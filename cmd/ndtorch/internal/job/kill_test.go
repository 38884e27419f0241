package job

import (
	"bufio"
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/progress"
	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/sink"
	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/task"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

func TestMain(m *testing.M) {
	// So that a short job has many saves and row groups, and batches between saves.
	rowGroupBytes, saveGap = 1000, func(time.Duration) time.Duration { return time.Millisecond }
	testenv.Main(m)
}

const testRows = 1000

// testJob is the middle third of rows of which some are bad. With centred.pt2, a result depends on its batch.
func testJob(dir string, name task.Name, format string) Config {
	c := Config{
		Task: name, Inputs: []Named{{Value: filepath.Join(dir, "rows.jsonl")}}, Output: filepath.Join(dir, "out."+format), Format: sink.FormatOf("." + format),
		Shard: 1, Shards: 3, BatchSize: 7, Resume: true, Progress: func(int, int) {},
	}
	c.Source.SkipBadRows, c.Source.Note = true, func(string, ...any) {}
	if name == task.Predict {
		c.Model, c.Select = filepath.Join(testenv.Root(), "cmd/ndtorch/testdata/run/centred.pt2"), []string{"output_0"}
	} else {
		c.Model = filepath.Join(testenv.Root(), "pipeline/testdata", map[task.Name]string{"embed": "bert", "classify": "xlmr_classifier", "tag": "bert_tagger", "embed-sparse": "distilbert_sparse"}[name])
	}
	return c
}

// unbroken writes the rows, and returns what the job gives without --resume.
func unbroken(t *testing.T, c Config) (string, progress.Counts) {
	var rows strings.Builder
	for i := range testRows {
		if fmt.Fprintf(&rows, `{"id":%d,"x":[%[1]d,%d],"text":"%s"}`+"\n", i, i*i%97, strings.Repeat("the fox ", i%5+99*(i%64/63))); i%50 == 49 {
			rows.WriteString("bad\n")
		}
	}
	require.NoError(t, os.WriteFile(c.Inputs[0].Value, []byte(rows.String()), 0o600))
	if c.Resume = false; c.Task != task.Predict {
		c.BatchSize = 0
	}
	summary, err := Run(t.Context(), c)
	require.NoError(t, err)
	require.Positive(t, summary.Skipped)
	want, err := os.ReadFile(c.Output)
	require.NoError(t, err)
	require.NoError(t, os.Remove(c.Output))
	return string(want), summary.Counts
}

func assertFinishes(t *testing.T, c Config, want string, counts progress.Counts) {
	summary, err := Run(t.Context(), c)
	require.NoError(t, err)
	assert.Equal(t, counts, summary.Counts)
	got, err := os.ReadFile(c.Output)
	require.NoError(t, err)
	assert.True(t, want == string(got), "the output differs from that of an unbroken run")
	assert.NoDirExists(t, progress.DirOf(c.Output))
}

func eachJob(t *testing.T, test func(t *testing.T, name task.Name, format string)) {
	for _, job := range []string{"embed parquet", "tag jsonl", "embed-sparse parquet", "classify csv", "classify npz", "predict npy", "predict parquet"} {
		name, format, _ := strings.Cut(job, " ")
		t.Run(name+"_"+format, func(t *testing.T) { test(t, task.Name(name), format) })
	}
}

func TestAJobThatIsKilledAgainAndAgainGivesTheSameBytes(t *testing.T) {
	random := rand.New(rand.NewPCG(15, 15))
	eachJob(t, func(t *testing.T, name task.Name, format string) {
		if testenv.InChild(t) {
			c := testJob(os.Getenv("JOB"), name, format)
			c.Progress = func(done, _ int) {
				fmt.Println("done", done)
				time.Sleep(time.Millisecond) // so that the job does not outrun its killer on a fast disk
			}
			_, err := Run(t.Context(), c)
			require.NoError(t, err)
			return
		}
		dir := t.TempDir()
		c := testJob(dir, name, format)
		want, counts := unbroken(t, c)
		const rounds = 6
		killed, resumed, total := 0, 0, counts.Written+counts.Skipped
		for round := range rounds {
			// The last kill falls among the steps that finish the output.
			after := min((round+1)*total/(rounds-1)-random.IntN(total/rounds), total)
			first, wasKilled := killAfter(t, dir, after, time.Duration(random.IntN(3000))*time.Microsecond)
			if first > c.BatchSize {
				resumed++
			}
			if got, err := os.ReadFile(c.Output); err == nil {
				require.True(t, want == string(got), "the output has its name before it is whole")
				break
			} else if wasKilled {
				killed++
			}
			addUnsyncedTails(t, progress.DirOf(c.Output))
		}
		assert.GreaterOrEqual(t, killed, 2)
		assert.Positive(t, resumed)
		assertFinishes(t, c, want, counts)
	})
}

// killAfter runs the job in a child until a moment after it has done some rows. It returns the rows of its first report.
func killAfter(t *testing.T, dir string, rows int, moment time.Duration) (first int, killed bool) {
	child := testenv.ChildCommand(t, "JOB="+dir)
	out, err := child.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, child.Start())
	var said []string
	for lines, done := bufio.NewScanner(out), 0; done < rows && lines.Scan(); {
		_, _ = fmt.Sscanf(lines.Text(), "done %d", &done)
		first, said = cmp.Or(first, done), append(said, lines.Text())
	}
	time.Sleep(moment)
	_ = child.Process.Kill()
	_ = child.Wait()
	require.NotContains(t, strings.Join(said, "\n"), "FAIL")
	return first, !child.ProcessState.Exited()
}

// addUnsyncedTails does what a power cut may do to the bytes that were written since the last save.
func addUnsyncedTails(t *testing.T, dir string) {
	paths, _ := filepath.Glob(filepath.Join(dir, "*"))
	for _, path := range paths {
		if filepath.Ext(path) != ".json" {
			info, err := os.Stat(path)
			require.NoError(t, err)
			require.NoError(t, os.Truncate(path, info.Size()+100))
		}
	}
}

func TestAJobGoesOnAfterAFullDisk(t *testing.T) {
	if !testenv.Child(t) {
		return
	}
	var unlimited syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &unlimited))
	eachJob(t, func(t *testing.T, name task.Name, format string) {
		c := testJob(t.TempDir(), name, format)
		want, counts := unbroken(t, c)
		// Writes fail past this size. The last is met while the output is being finished.
		for _, size := range []int{len(want) / 2, len(want) - 1} {
			require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: uint64(size), Max: unlimited.Max}))
			_, err := Run(t.Context(), c)
			require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &unlimited))
			require.ErrorContains(t, err, c.Output+": file too large")
			assert.NoFileExists(t, c.Output)
			assert.DirExists(t, progress.DirOf(c.Output))
		}
		assertFinishes(t, c, want, counts)
	})
}
