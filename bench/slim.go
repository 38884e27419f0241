package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/ndtorch/ndtorch/internal/setup/home"
	"github.com/ndtorch/ndtorch/internal/setup/install"
)

func slimSection() section {
	s := section{name: "slim", tables: slimTables, verdicts: slimVerdicts}
	for _, net := range suite {
		s.contests = append(s.contests, slimContest(net))
	}
	return s
}

// slimContest sets the runtime without MKL against the full one, on one model of the suite.
func slimContest(net *network) *contest {
	c := &contest{key: "slim/" + net.name, title: net.title, net: net, rows: 1}
	for _, setting := range []string{oneThread, allCores} {
		for _, flavor := range []install.Flavor{install.Full, install.Slim} {
			e := entrant{name: string(flavor), job: job{Kind: "predict", File: exportedFile, Flavor: flavor}}
			c.entrants = append(c.entrants, e.on(setting, 0))
		}
	}
	return c
}

// slimHome installs a slim runtime beside the usual one.
func slimHome(ctx context.Context) (string, error) {
	cache, err := home.CacheRoot()
	if err != nil {
		return "", err
	}
	runtime, err := install.Setup(ctx, install.Options{Home: filepath.Join(cache, "slim"), Flavor: install.Slim, Progress: os.Stderr})
	return runtime.Home, err
}

// slimStandings has the slim runtime's speed over the full one's, for each model that has a record.
func slimStandings(all records) (list []standing) {
	for _, net := range suite {
		if rec := all[slimContest(net).key]; rec != nil {
			ratio := func(setting string) float64 {
				return rec.ratio(quickness, string(install.Slim)+setting, string(install.Full)+setting)
			}
			list = append(list, standing{net: net, oneThread: ratio(oneThread), allCores: ratio(allCores)})
		}
	}
	return list
}

func slimTables(all records) []table {
	list := slimStandings(all)
	return []table{{
		{"Slim over full", "One thread", "All cores"},
		{fmt.Sprintf("Geometric mean of %d models", len(list)), times(meanOf(list, atOneThread)), times(meanOf(list, onAllCores))},
	}}
}

func slimVerdicts(all records) []verdict {
	list := slimStandings(all)
	return append(
		judgeSuite("slim against full"+oneThread, list, atOneThread, target{atLeast: 0.95}, target{}),
		judgeSuite("slim against full"+allCores, list, onAllCores, target{atLeast: 0.95}, target{})...)
}
