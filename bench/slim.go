package main

import (
	"context"
	"os"
	"path/filepath"

	"github.com/ndtorch/ndtorch/internal/setup/home"
	"github.com/ndtorch/ndtorch/internal/setup/install"
	"github.com/ndtorch/ndtorch/threads"
)

// slimContest sets the runtime without MKL against the full one, on one model of the suite.
func slimContest(net *network) *contest {
	c := &contest{section: "slim", key: "slim/" + net.name, title: net.title, net: net, batch: 1, table: operationTable}
	for _, setting := range []string{oneThread, allCores} {
		for _, flavor := range []install.Flavor{install.Full, install.Slim} {
			j := job{Kind: "predict", File: exportedFile, Flavor: flavor}
			if setting == oneThread {
				j.Threads = threads.Config{Workers: 1, IntraOp: 1}
			}
			c.entrants = append(c.entrants, entrant{string(flavor) + setting, &worker{job: j}, 1})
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
				return target{measure: quickness, of: string(install.Slim) + setting, against: []string{string(install.Full) + setting}, atLeast: 1}.value(rec)
			}
			list = append(list, standing{net: net, oneThread: ratio(oneThread), allCores: ratio(allCores)})
		}
	}
	return list
}

func slimTable(list []standing) table {
	t := table{{"Model", "One thread", "All cores"}}
	for _, s := range list {
		t = append(t, []string{s.net.title, times(s.oneThread), times(s.allCores)})
	}
	return t
}

func slimTargets(list []standing) table {
	return append(
		judge("slim against full"+oneThread, list, func(s standing) float64 { return s.oneThread }, 0.95, 0),
		judge("slim against full"+allCores, list, func(s standing) float64 { return s.allCores }, 0.95, 0)...)
}
