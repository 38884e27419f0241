package main

import (
	"encoding/json"
	"fmt"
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
	chartPath   = "docs/performance.svg"
)

// publish adds fresh records to the kept ones, and rewrites the page and the chart from them all.
func publish(root string, fresh records) error {
	all, err := readRecords(filepath.Join(root, recordsPath))
	if err != nil {
		return err
	}
	maps.Copy(all, fresh)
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
	if list := standings(all); list != nil {
		if err := renameio.WriteFile(filepath.Join(root, chartPath), []byte(chart(list)), 0o644); err != nil {
			return errors.WithStack(err)
		}
	}
	return errors.WithStack(renameio.WriteFile(filepath.Join(root, pagePath), []byte(page), 0o644))
}

// recorded returns the contests that have a record, each as it was set for the cores that it ran on.
func recorded(all records) (contests []*contest) {
	for i, c := range allContests(1) {
		if rec := all[c.key]; rec != nil {
			contests = append(contests, allContests(rec.Cores)[i])
		}
	}
	return contests
}

// fillPage replaces what stands between each "<!-- bench:NAME -->" and the next "<!-- /bench -->".
func fillPage(page string, all records) (string, error) {
	contests := recorded(all)
	blocks := map[string]string{}
	for _, c := range contests {
		blocks[c.section] += fmt.Sprintf("\n### %s\n\n%s", c.title, c.table(all[c.key]).markdown())
	}
	if len(contests) > 0 {
		blocks["machine"] = "\n" + machineTable(contests, all).markdown()
		blocks["targets"] = "\n" + targetTable(contests, all).markdown()
	}
	if list := standings(all); list != nil {
		blocks["suite"] = "\n" + suiteTable(list).markdown()
		blocks["chart"] = fmt.Sprintf("\n![%s](%s)\n", chartTitle, filepath.Base(chartPath))
	}
	if list := slimStandings(all); list != nil {
		blocks["slim"] = "\n" + slimTable(list).markdown()
	}
	for name, block := range blocks {
		begin, end := "<!-- bench:"+name+" -->\n", "<!-- /bench -->"
		before, rest, _ := strings.Cut(page, begin)
		old, after, found := strings.Cut(rest, end)
		if !found || strings.Contains(old, "<!-- bench:") {
			return "", errors.Errorf("%s needs the lines %s and %s", pagePath, strings.TrimSpace(begin), end)
		}
		page = before + begin + block + "\n" + end + after
	}
	return page, nil
}

// machineTable says where and when the contests ran, with a row for each machine and day.
func machineTable(contests []*contest, all records) table {
	type sitting struct {
		*record
		keys []string
	}
	var sittings []*sitting
	for _, c := range contests {
		rec := all[c.key]
		i := slices.IndexFunc(sittings, func(s *sitting) bool { return s.Date == rec.Date && s.machine() == rec.machine() })
		if i < 0 {
			i, sittings = len(sittings), append(sittings, &sitting{record: &record{Date: rec.Date, CPU: rec.CPU, Cores: rec.Cores}})
		}
		key := c.key
		if !slices.ContainsFunc(contests, func(o *contest) bool {
			return o.section == c.section && (all[o.key].Date != rec.Date || all[o.key].machine() != rec.machine())
		}) {
			key = c.section // It ran whole.
		}
		sittings[i].keys = slices.Compact(append(sittings[i].keys, key))
		for _, version := range rec.Software {
			sittings[i].addVersion(version)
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
