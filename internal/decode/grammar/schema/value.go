package schema

import (
	"slices"
	"strings"

	"github.com/ndtorch/ndtorch/internal/decode/grammar/number"
	"github.com/ndtorch/ndtorch/internal/decode/grammar/pattern"
)

// Value is the JSON values that may stand in one place: those of any of its parts. Each part has at least one.
type Value struct {
	Words   pattern.Words // spellings, such as null, 12 and "red"
	Numbers []*number.Range
	Strings []*pattern.Strings
	Arrays  []*Array
	Objects []*Object

	number  int // in the order made
	schemas []*node
	texts   []string // of the strings among Words
	exists  bool     // some value fits
}

// Array is the arrays of Min to Max items.
type Array struct {
	Min, Max int
	items    []*Value // The last also stands for all after it.
}

// Item returns what may stand at an index below Max.
func (a *Array) Item(index int) *Value { return a.items[min(index, len(a.items)-1)] }

// Object is objects whose listed properties come in order, before any others.
type Object struct {
	Keys   pattern.Words // of the listed properties, spelled with their quotes
	Others *Others       // nil if there may be none

	order      []int // the property that each key names
	properties []property
	size       counts
}

type property struct {
	name     string
	value    *Value
	required bool

	// Of this property and those after it:
	firstRequired, numRequired int
}

// Others is the properties that an object may have beside the listed ones.
type Others struct {
	Names *pattern.Strings
	// Listed is the names, in order, that Names has but that belong to listed properties.
	Listed []string
	// Counts is how many names each state of Names accepts. It is nil if none can run out.
	Counts []int

	automaton *pattern.Automaton
	values    []*Value // by label, from 1
	spare     int      // how many names there are
}

// Value returns what a property may hold, given the state of Names that its name led to.
func (o *Others) Value(state int32) *Value { return o.values[o.Names.Label(state)-1] }

// IsListed reports whether a name belongs to a listed property.
func (o *Others) IsListed(name string) bool {
	_, found := slices.BinarySearch(o.Listed, name)
	return found
}

// ListedFrom returns the listed names that have a prefix.
func (o *Others) ListedFrom(prefix string) []string {
	from, _ := slices.BinarySearch(o.Listed, prefix)
	to := from
	for to < len(o.Listed) && strings.HasPrefix(o.Listed[to], prefix) {
		to++
	}
	return o.Listed[from:to:to]
}

// Progress is how far an object has got.
type Progress struct {
	next, count, others int32 // the first listed property that may still come, and how many have come
}

// required returns the first required property from an index on, and how many there are.
func (o *Object) required(from int) (first, count int) {
	if from == len(o.properties) {
		return from, 0
	}
	return o.properties[from].firstRequired, o.properties[from].numRequired
}

func (o *Object) spare() int {
	if o.Others == nil {
		return 0
	}
	return o.Others.spare
}

// MayList reports whether the property with one of the Keys may come next.
func (o *Object) MayList(p Progress, key int32) bool {
	index, count := o.order[key], int(p.count)+1
	first, _ := o.required(int(p.next))
	if index < int(p.next) || index > first {
		return false
	}
	_, required := o.required(index + 1)
	return count+required <= o.size.max && count+len(o.properties)-index-1+o.spare() >= o.size.min
}

// List returns what the property with one of the Keys may hold, and the progress after it.
func (o *Object) List(p Progress, key int32) (*Value, Progress) {
	return o.properties[o.order[key]].value, Progress{next: int32(o.order[key]) + 1, count: p.count + 1}
}

// MayAdd reports whether one of the Others may come next.
func (o *Object) MayAdd(p Progress) bool {
	_, required := o.required(int(p.next))
	left := o.spare() - int(p.others)
	return required == 0 && left > 0 && int(p.count) < o.size.max && int(p.count)+left >= o.size.min
}

// Add returns the progress after one of the Others.
func (o *Object) Add(p Progress) Progress {
	return Progress{next: int32(len(o.properties)), count: p.count + 1, others: p.others + 1}
}

// MayGoOn reports whether any property may come next.
func (o *Object) MayGoOn(p Progress) bool {
	return int(p.count) < o.size.max && int(p.next) < len(o.properties) || o.MayAdd(p)
}

// MayEnd reports whether the object is whole.
func (o *Object) MayEnd(p Progress) bool {
	_, required := o.required(int(p.next))
	return required == 0 && int(p.count) >= o.size.min
}
