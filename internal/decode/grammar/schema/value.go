package schema

import (
	"cmp"
	"math/big"
	"slices"
	"strings"
	"unicode"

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

// Object is objects in which no property comes before a required one that is listed ahead of it. Others count as listed last.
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
	// Counts is how many names each state of Names accepts. It is nil if none can run out.
	Counts []int

	listed    []string // the names, in order and by key, that Names has but that belong to listed properties
	automaton *pattern.Automaton
	values    []*Value // by label, from 1
	spare     int      // how many names there are
}

// Value returns what a property may hold, given the state of Names that its name led to.
func (o *Others) Value(state int32) *Value { return o.values[o.Names.Label(state)-1] }

// Fold is the same for names that differ only in case.
func Fold(name string) string {
	return strings.Map(func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }, name)
}

// key is how a name is compared with the listed ones. encoding/json reads "Total" into the field for "total",
// so case does not count, unless the schema itself says which names there may be.
func (o *Others) key(name string) string {
	if o.Names.Automaton == pattern.Any {
		return Fold(name)
	}
	return name
}

// IsListed reports whether a name belongs to a listed property.
func (o *Others) IsListed(name string) bool {
	_, found := slices.BinarySearch(o.listed, o.key(name))
	return found
}

// ListedAfter returns the rest of each listed name that has a prefix.
func (o *Others) ListedAfter(prefix string) (rests []string) {
	prefix = o.key(prefix)
	i, _ := slices.BinarySearch(o.listed, prefix)
	for ; i < len(o.listed) && strings.HasPrefix(o.listed[i], prefix); i++ {
		rests = append(rests, o.listed[i][len(prefix):])
	}
	return rests
}

// Progress is how far an object has got. It is immutable.
type Progress struct {
	next          int32    // Of the listed properties before this one, only optional ones may still come.
	count, others int32    // how many properties have come, and how many of those are Others
	written       *big.Int // has a bit for each listed property that has come; nil if none has
}

// required returns the first required property from an index on, and how many there are.
func (o *Object) required(from int) (first, count int) {
	if from == len(o.properties) {
		return from, 0
	}
	return o.properties[from].firstRequired, o.properties[from].numRequired
}

// MayList reports whether the property with one of the Keys may come next.
func (o *Object) MayList(p Progress, key int32) bool {
	index := o.order[key]
	first, required := o.required(int(p.next))
	if index > first || p.written != nil && p.written.Bit(index) == 1 {
		return false
	}
	return index == first || int(p.count)+required < o.size.max
}

// List returns what the property with one of the Keys may hold, and the progress after it.
func (o *Object) List(p Progress, key int32) (*Value, Progress) {
	index := o.order[key]
	p.written = new(big.Int).SetBit(cmp.Or(p.written, new(big.Int)), index, 1)
	p.next, p.count = max(p.next, int32(index)+1), p.count+1
	return o.properties[index].value, p
}

// MayAdd reports whether one of the Others may come next.
func (o *Object) MayAdd(p Progress) bool {
	_, required := o.required(int(p.next))
	return required == 0 && o.Others != nil && int(p.others) < o.Others.spare && int(p.count) < o.size.max
}

// Add returns the progress after one of the Others.
func (o *Object) Add(p Progress) Progress {
	p.count, p.others = p.count+1, p.others+1
	return p
}

// MayGoOn reports whether any property may come next.
func (o *Object) MayGoOn(p Progress) bool {
	return int(p.count) < o.size.max && int(p.count-p.others) < len(o.properties) || o.MayAdd(p)
}

// MayEnd reports whether the object is whole.
func (o *Object) MayEnd(p Progress) bool {
	_, required := o.required(int(p.next))
	return required == 0 && int(p.count) >= o.size.min
}
