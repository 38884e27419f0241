package parquetfile

import (
	"bytes"
	"encoding/hex"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"
)

func appendHex(b []byte, v parquet.Value) []byte { return hex.AppendEncode(b, v.ByteArray()) }

// untyped is true of a column of bytes, in which old writers also keep strings.
func (c *Column) untyped() bool {
	return c.made == nil && c.Lists == 0 && logicalType(c.leaf) == nil && c.leaf.Type().Kind() == parquet.ByteArray
}

// HoldsRawBytes reports whether a column has no type and any value that is not text, such as a hash.
// It may have to read the column to tell.
func (c *Column) HoldsRawBytes(limit int) (bool, error) {
	if !c.untyped() {
		return false, nil
	}
	cursor := c.Cursor(0, true, limit)
	defer cursor.Close()
	var arena []byte
	for range c.file.NumRows() {
		arena = arena[:0]
		cell, err := cursor.Next(&arena)
		if err != nil {
			return false, err
		}
		if !utf8.Valid(cell.Data) || bytes.ContainsFunc(cell.Data, func(r rune) bool { return r < '\t' || '\r' < r && r < ' ' }) {
			return true, nil
		}
	}
	return false, nil
}

// InHex returns a column whose text is hexadecimal if this one has no type, and else this one.
func (c *Column) InHex() *Column {
	if !c.untyped() {
		return c
	}
	inHex := *c
	inHex.text = appendHex
	return &inHex
}
