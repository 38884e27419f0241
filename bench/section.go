package main

import (
	"path"
	"slices"
	"strings"
)

// A section is some contests, with the tables that the page makes of them.
type section struct {
	name     string
	contests []*contest
	// tables is called once any of the contests has a record. The others may have none.
	tables func(records) []table
	// verdicts judges the targets that span contests. It may be nil.
	verdicts func(records) []verdict
}

// allSections lists the sections for a machine with so many cores. The page has a "<!-- bench:NAME -->" block for each.
func allSections(cores int) []section {
	return []section{
		suiteSection(cores),
		reducedSection(cores),
		slimSection(),
		embeddingSection(cores),
		encodersSection(cores),
		generationSection(cores),
		decodersSection(cores),
		speculationSection(cores),
		translationSection(cores),
		startSection(cores),
		perplexitySection(cores),
		speechSection(cores),
		jobsSection(),
		servingSection(cores),
		serverSection(cores),
	}
}

// measured returns the contests that have a record.
func (s section) measured(all records) []*contest {
	return slices.DeleteFunc(slices.Clone(s.contests), func(c *contest) bool { return all[c.key] == nil })
}

// show returns the section's tables in a format, or "" if nothing in it was measured.
func (s section) show(all records, format func(table) string) string {
	if len(s.measured(all)) == 0 {
		return ""
	}
	var texts []string
	for _, t := range s.tables(all) {
		texts = append(texts, format(t))
	}
	return strings.Join(texts, "\n")
}

// tableForEach gives a section a table for each of its contests that has a record.
func tableForEach(contests []*contest, of func(*contest, *record) table) func(records) []table {
	return func(all records) (tables []table) {
		for _, c := range contests {
			if rec := all[c.key]; rec != nil {
				tables = append(tables, of(c, rec))
			}
		}
		return tables
	}
}

func contestsOf(sections []section) (contests []*contest) {
	for _, s := range sections {
		contests = append(contests, s.contests...)
	}
	return contests
}

func sectionNames(sections []section) (names []string) {
	for _, s := range sections {
		names = append(names, s.name)
	}
	return names
}

// paths lists the names that choose a contest: its key, and what stands before each slash in that.
func (c *contest) paths() (names []string) {
	for name := c.key; name != "."; name = path.Dir(name) {
		names = append(names, name)
	}
	return names
}

func modelNames(sections []section) (names []string) {
	for _, c := range contestsOf(sections) {
		names = append(names, c.net.name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
