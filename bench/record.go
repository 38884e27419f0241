package main

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/threads"
)

// record is the outcome of one contest.
type record struct {
	Date, CPU string
	Cores     int
	Software  []string
	Figures   []figure
}

// records holds the latest of each contest, by its key. It is kept in a file, so
// that a run of some contests can rewrite a page that shows them all.
type records map[string]*record

func (all records) failures() (n int) {
	for _, rec := range all {
		for _, f := range rec.Figures {
			if f.Failure != "" && !f.Inaccurate {
				n++
			}
		}
	}
	return n
}

func newRecord() *record {
	rec := &record{Date: time.Now().UTC().Format(time.DateOnly), CPU: runtime.GOARCH, Cores: threads.Budget(), Software: []string{runtime.Version()}}
	info, _ := os.ReadFile("/proc/cpuinfo")
	if name := regexp.MustCompile(`model name\s*: (.+)`).FindSubmatch(info); name != nil {
		rec.CPU = string(name[1])
	}
	for _, feature := range []string{"avx2", "avx_vnni", "avx512f", "avx512_vnni", "avx512_bf16", "amx_bf16"} {
		if regexp.MustCompile(`\b` + feature + `\b`).Match(info) {
			rec.CPU += ", " + feature
		}
	}
	return rec
}

// cpuHas reports whether this machine has a feature whose name contains the word.
func cpuHas(word string) bool { return strings.Contains(newRecord().CPU, word) }

func (rec *record) addVersion(version string) {
	if version != "" && !slices.Contains(rec.Software, version) {
		rec.Software = append(rec.Software, version)
	}
}

func (rec *record) machine() string { return fmt.Sprintf("%d cores of %s", rec.Cores, rec.CPU) }

// ranWith reports whether two contests ran on one machine and day.
func (rec *record) ranWith(other *record) bool {
	return rec.Date == other.Date && rec.machine() == other.machine()
}

// figure returns nil if there was no such entrant, or there is no record.
func (rec *record) figure(name string) *figure {
	for _, f := range rec.all() {
		if f.Name == name {
			return f
		}
	}
	return nil
}

func (rec *record) all() (figures []*figure) {
	if rec == nil {
		return nil
	}
	for i := range rec.Figures {
		figures = append(figures, &rec.Figures[i])
	}
	return figures
}

// fastest returns the best of a runtime's settings, which are named "RUNTIME" or "RUNTIME, SETTING". It is nil if there is none.
func (rec *record) fastest(runtime string) (best *figure) {
	for _, f := range rec.all() {
		if strings.HasPrefix(f.Name+",", runtime+",") && (best == nil || f.Rate > best.Rate) {
			best = f
		}
	}
	return best
}

func readRecords(path string) (records, error) {
	all := records{}
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return all, nil
	}
	if err == nil {
		err = json.Unmarshal(text, &all)
	}
	return all, errors.Wrapf(err, "read %s", path)
}
