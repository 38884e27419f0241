package parquetfile

import (
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/ndtorch/ndtorch/internal/tensor"
)

// Field is a column to write: numbers, text, or structs of other fields.
type Field struct {
	Name   string
	DType  tensor.DType // 0 for text and structs
	Lists  int          // how many lists its values lie within
	Fields []Field
}

// node makes every level optional, as pyarrow does, so that the types equal those that users write there.
func (f Field) node() parquet.Node {
	var n parquet.Node
	switch bits := 8 * f.DType.Size(); {
	case f.Fields != nil:
		n = groupOf(f.Fields)
	case f.DType == 0:
		n = parquet.String()
	case f.DType == tensor.Bool:
		n = parquet.Leaf(parquet.BooleanType)
	case f.DType == tensor.Float32:
		n = parquet.Leaf(parquet.FloatType)
	case f.DType == tensor.Float64:
		n = parquet.Leaf(parquet.DoubleType)
	case f.DType.Kind() == tensor.Signed:
		n = parquet.Int(bits)
	default:
		n = parquet.Uint(bits)
	}
	for range f.Lists {
		n = parquet.List(parquet.Optional(n))
	}
	return parquet.Optional(n)
}

// group keeps its fields in order, where a parquet.Group sorts them by name.
type group struct {
	parquet.Group
	fields []parquet.Field
}

func (g group) Fields() []parquet.Field { return g.fields }

func groupOf(fields []Field) group {
	g := group{Group: parquet.Group{}}
	for _, f := range fields {
		g.Group[f.Name] = f.node()
		g.fields = append(g.fields, parquet.Group{f.Name: g.Group[f.Name]}.Fields()...)
	}
	return g
}

// leaf is a column of the file.
type leaf struct {
	path  []string
	dtype tensor.DType
	lists int
	// structAt is how many of the lists lie around the struct that it is a member of, or -1 if there is none.
	structAt int
}

func leavesOf(fields []Field) (leaves []leaf) {
	for _, f := range fields {
		path := append([]string{f.Name}, slices.Repeat([]string{"list", "element"}, f.Lists)...)
		if f.Fields == nil {
			leaves = append(leaves, leaf{path, f.DType, f.Lists, -1})
		}
		for _, member := range f.Fields {
			within := slices.Concat(path, []string{member.Name}, slices.Repeat([]string{"list", "element"}, member.Lists))
			leaves = append(leaves, leaf{within, member.DType, f.Lists + member.Lists, f.Lists})
		}
	}
	return leaves
}
