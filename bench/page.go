package main

import (
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/pkg/errors"
)

// The files that a run rewrites, under the repository's root.
const (
	recordsPath = "bench/results.json"
	pagePath    = "docs/performance.md"
)

// publish adds fresh records to the kept ones, and rewrites the page from them all.
// It drops the records of contests that no longer exist.
func publish(root string, fresh records) error {
	all, err := readRecords(filepath.Join(root, recordsPath))
	if err != nil {
		return err
	}
	maps.Copy(all, fresh)
	contests := contestsOf(allSections(1))
	maps.DeleteFunc(all, func(key string, _ *record) bool {
		return !slices.ContainsFunc(contests, func(c *contest) bool { return c.key == key })
	})
	kept, err := json.MarshalIndent(all, "", "\t")
	if err != nil {
		return errors.WithStack(err)
	}
	if err := renameio.WriteFile(filepath.Join(root, recordsPath), append(kept, '\n'), 0o644); err != nil {
		return errors.WithStack(err)
	}
	old, err := os.ReadFile(filepath.Join(root, pagePath))
	if err != nil {
		return errors.WithStack(err)
	}
	page, err := fillPage(string(old), all)
	if err != nil {
		return err
	}
	return errors.WithStack(renameio.WriteFile(filepath.Join(root, pagePath), []byte(page), 0o644))
}

// fillPage replaces what stands between each "<!-- bench:NAME -->" and the next "<!-- /bench -->".
func fillPage(page string, all records) (string, error) {
	sections := allSections(1)
	blocks := map[string]string{"machine": machineTable(sections, all).markdown(), "targets": shortfalls(verdicts(sections, all))}
	for _, s := range sections {
		blocks[s.name] = cmp.Or(s.show(all, table.markdown), "Not measured yet.\n")
	}
	for name, block := range blocks {
		begin, end := "<!-- bench:"+name+" -->\n", "<!-- /bench -->"
		before, rest, _ := strings.Cut(page, begin)
		old, after, found := strings.Cut(rest, end)
		if !found || strings.Contains(old, "<!-- bench:") {
			return "", errors.Errorf("%s needs the lines %s and %s", pagePath, strings.TrimSpace(begin), end)
		}
		page = before + begin + "\n" + block + "\n" + end + after
	}
	return page, nil
}

// machineTable says where and when the contests ran, with a row for each machine and day.
func machineTable(sections []section, all records) table {
	type sitting struct {
		*record
		keys []string
	}
	var sittings []*sitting
	for _, s := range sections {
		contests := s.measured(all)
		for _, c := range contests {
			rec := all[c.key]
			i := slices.IndexFunc(sittings, func(s *sitting) bool { return s.ranWith(rec) })
			if i < 0 {
				i, sittings = len(sittings), append(sittings, &sitting{record: &record{Date: rec.Date, CPU: rec.CPU, Cores: rec.Cores}})
			}
			key := c.key
			if !slices.ContainsFunc(contests, func(o *contest) bool { return !all[o.key].ranWith(rec) }) {
				key = s.name // It ran whole.
			}
			sittings[i].keys = slices.Compact(append(sittings[i].keys, key))
			for _, version := range rec.Software {
				sittings[i].addVersion(version)
			}
		}
	}
	t := table{{"Figures", "Date", "Machine", "Software"}}
	for _, s := range sittings {
		which := strings.Join(s.keys, ", ")
		if len(sittings) == 1 {
			which = "all"
		}
		t = append(t, []string{which, s.Date, s.machine(), strings.Join(s.Software, ", ")})
	}
	return t
}
