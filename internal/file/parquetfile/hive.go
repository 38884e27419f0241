package parquetfile

import (
	"math"
	"net/url"
	"path"
	"strconv"
	"strings"

	"github.com/parquet-go/parquet-go"

	"github.com/ndtorch/ndtorch/internal/tensor"
)

const nullPartition = "__HIVE_DEFAULT_PARTITION__"

// Partitions returns, for each of a folder's parts, the columns that its path gives, as "day=1/0.parquet" does.
// All can be read as text. One holds integers only if no part's value would lose by that, as "007" would.
func Partitions(paths []string) [][]*Column {
	columns, types := make([][]*Column, len(paths)), map[string]tensor.DType{}
	for _, p := range paths {
		eachPartition(p, func(key, value string) {
			if t, seen := types[key]; value != nullPartition && (!seen || t != 0) {
				types[key] = widened(t, value)
			}
		})
	}
	for i, p := range paths {
		eachPartition(p, func(key, value string) { columns[i] = append(columns[i], partitionColumn(key, value, types[key])) })
	}
	return columns
}

func eachPartition(part string, visit func(key, value string)) {
	for folder := range strings.SplitSeq(path.Dir(part), "/") {
		if key, value, ok := strings.Cut(folder, "="); ok && key != "" {
			visit(unescaped(key), unescaped(value))
		}
	}
}

// unescaped leaves a name such as "100%" as it is, as Hive does.
func unescaped(name string) string {
	if plain, err := url.PathUnescape(name); err == nil {
		return plain
	}
	return name
}

// widened returns the type that holds both a value and those of type t, or 0 if it is not a number.
func widened(t tensor.DType, value string) tensor.DType {
	if n, err := strconv.ParseInt(value, 10, 64); err == nil && strconv.FormatInt(n, 10) == value && t != tensor.Float64 {
		return tensor.Int64
	} else if _, err := strconv.ParseFloat(value, 64); err == nil && !strings.Contains(value, "_") {
		return tensor.Float64
	}
	return 0
}

func partitionColumn(key, text string, t tensor.DType) *Column {
	value := parquet.ByteArrayValue([]byte(text))
	if text == nullPartition {
		value = parquet.NullValue()
	}
	c := &Column{Name: key, Type: "a partition's name", Partition: true, made: func(int) parquet.Value { return value }}
	c.choosePlain(parquet.ByteArray)
	whole, _ := strconv.ParseInt(text, 10, 64) // widened has checked whichever is used
	bits := uint64(whole)
	if t == tensor.Float64 {
		number, _ := strconv.ParseFloat(text, 64)
		bits = math.Float64bits(number)
	}
	c.DType, c.number = t, func(b []byte, _ parquet.Value) []byte { return little.AppendUint64(b, bits) }
	return c
}
