package parquetfile

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"strings"

	"github.com/parquet-go/parquet-go"
)

// Range is an index of evenly spaced integers, of which pandas saves only the ends.
type Range struct {
	Name        string // "" if it has none
	Start, Step int64
	// Rows is not the file's number if the file has only some of the frame's rows.
	Rows int
}

// Column returns the range as a column.
func (r Range) Column() *Column {
	c := &Column{Name: r.Name, Type: "INT64", made: func(row int) parquet.Value { return parquet.Int64Value(r.Start + r.Step*int64(row)) }}
	c.choosePlain(parquet.Int64)
	return c
}

// The rest of pandas' note may hold NaN, which is not JSON.
var indexKey = regexp.MustCompile(`"index_columns"\s*:`)

// readIndex takes what pandas noted of a frame's index. A range becomes a column if it has a name, or is one of several levels.
func (f *File) readIndex(note string) {
	key := indexKey.FindStringIndex(note)
	var levels []json.RawMessage
	if key == nil || json.NewDecoder(strings.NewReader(note[key[1]:])).Decode(&levels) != nil {
		return
	}
	for i, level := range levels {
		var stored string
		if json.Unmarshal(level, &stored) == nil {
			f.Index = append(f.Index, stored)
		} else if r := parseRange(level); r != nil && len(levels) == 1 {
			f.Range = r
			f.addLevel(*r)
		} else if r != nil {
			r.Name = cmp.Or(r.Name, fmt.Sprintf("__index_level_%d__", i))
			f.addLevel(*r)
		}
	}
}

func (f *File) addLevel(r Range) {
	if r.Name == "" || r.Rows != f.Rows {
		return
	}
	if f.Add(r.Column()) {
		f.Index = append(f.Index, r.Name)
	}
}

func parseRange(level json.RawMessage) *Range {
	var saved struct {
		Kind              string
		Name              any
		Start, Stop, Step int64
	}
	if json.Unmarshal(level, &saved) != nil || saved.Kind != "range" || saved.Step == 0 {
		return nil
	}
	r := &Range{Start: saved.Start, Step: saved.Step, Rows: int(math.Ceil(float64(saved.Stop-saved.Start) / float64(saved.Step)))}
	if saved.Name != nil {
		r.Name = fmt.Sprint(saved.Name)
	}
	return r
}
