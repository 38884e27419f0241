package parquetfile

import (
	"encoding/json"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go"
)

// counter is a column of evenly spaced integers that the file does not hold.
type counter struct{ start, step int64 }

// addRangeIndex adds the column that pandas saves only as a range, as it does after
// set_index("id") if the ids are consecutive.
func (f *File) addRangeIndex(file *parquet.File) {
	var saved struct {
		Index []struct {
			Kind, Name        string
			Start, Stop, Step int64
		} `json:"index_columns"`
	}
	text, _ := file.Lookup("pandas")
	if json.Unmarshal([]byte(text), &saved) != nil || len(saved.Index) != 1 { // An index that is stored is listed as a string.
		return
	}
	index := saved.Index[0]
	// A table that was filtered in Arrow keeps the range of the whole, and pandas then ignores it too.
	fits := index.Step != 0 && math.Ceil(float64(index.Stop-index.Start)/float64(index.Step)) == float64(f.Rows)
	if index.Kind == "range" && index.Name != "" && fits && !slices.ContainsFunc(f.Columns, func(c *Column) bool { return c.Name == index.Name }) {
		c := &Column{Name: index.Name, Type: "INT64", counter: &counter{index.Start, index.Step}}
		c.choosePlain(parquet.Int64)
		f.Columns = append(f.Columns, c)
	}
}
