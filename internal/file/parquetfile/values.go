package parquetfile

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
	"github.com/x448/float16"

	"github.com/ndtorch/ndtorch/internal/tensor"
)

// An appender adds a value to an array's bytes, or to a text.
type appender func([]byte, parquet.Value) []byte

var little = binary.LittleEndian

// maxDecimalDigits is the most that Arrow's widest decimal has.
const maxDecimalDigits = 76

func (c *Column) chooseAppenders() {
	kind := c.leaf.Type().Kind()
	switch t := logicalType(c.leaf).(type) {
	case nil:
		c.choosePlain(kind)
	case *format.StringType, *format.EnumType, *format.JsonType:
		c.choosePlain(parquet.ByteArray)
	case *format.NullType: // as pyarrow saves a column that holds only None
		c.choosePlain(parquet.Float)
		c.Text = true
	case *format.IntType:
		switch {
		case t.IsSigned:
			c.choosePlain(kind)
		case kind == parquet.Int32:
			c.readIntegers(func(v parquet.Value) int64 { return int64(v.Uint32()) })
		default:
			c.readIntegers(parquet.Value.Int64)
			c.DType, c.text = tensor.Uint64, func(b []byte, v parquet.Value) []byte { return strconv.AppendUint(b, v.Uint64(), 10) }
		}
	case *format.Float16Type:
		c.readFloats(func(v parquet.Value) float64 {
			return float64(float16.Frombits(little.Uint16(v.ByteArray())).Float32())
		})
	case *format.DecimalType:
		if 0 <= t.Scale && t.Scale <= maxDecimalDigits {
			c.readDecimals(int(t.Scale))
		}
	case *format.UUIDType:
		c.text = func(b []byte, v parquet.Value) []byte {
			id := v.ByteArray()
			return fmt.Appendf(b, "%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
		}
	case *format.DateType:
		c.text = func(b []byte, v parquet.Value) []byte {
			return time.Unix(0, 0).UTC().AddDate(0, 0, int(v.Int32())).AppendFormat(b, time.DateOnly)
		}
	case *format.TimestampType:
		c.readTimestamps(t)
	}
}

func (c *Column) choosePlain(kind parquet.Kind) {
	switch kind {
	case parquet.Boolean:
		c.DType, c.number = tensor.Bool, func(b []byte, v parquet.Value) []byte { return append(b, v.Byte()) }
	case parquet.Int32:
		c.readIntegers(func(v parquet.Value) int64 { return int64(v.Int32()) })
	case parquet.Int64:
		c.readIntegers(parquet.Value.Int64)
	case parquet.Float:
		c.readFloats(func(v parquet.Value) float64 { return float64(v.Float()) })
		c.DType, c.number = tensor.Float32, func(b []byte, v parquet.Value) []byte { return little.AppendUint32(b, math.Float32bits(v.Float())) }
	case parquet.Double:
		c.readFloats(parquet.Value.Double)
	case parquet.ByteArray:
		c.Text, c.text = true, func(b []byte, v parquet.Value) []byte { return append(b, v.ByteArray()...) }
	case parquet.FixedLenByteArray:
		c.text = appendHex
	}
}

func (c *Column) readIntegers(load func(parquet.Value) int64) {
	c.DType = tensor.Int64
	c.number = func(b []byte, v parquet.Value) []byte { return little.AppendUint64(b, uint64(load(v))) }
	c.text = func(b []byte, v parquet.Value) []byte { return strconv.AppendInt(b, load(v), 10) }
}

func (c *Column) readFloats(load func(parquet.Value) float64) {
	c.DType = tensor.Float64
	c.number = func(b []byte, v parquet.Value) []byte { return little.AppendUint64(b, math.Float64bits(load(v))) }
	c.text = func(b []byte, v parquet.Value) []byte { return strconv.AppendFloat(b, load(v), 'f', -1, 64) }
}

func (c *Column) readDecimals(scale int) {
	unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)
	load := func(v parquet.Value) *big.Rat {
		n := new(big.Int)
		switch v.Kind() {
		case parquet.Int32:
			n.SetInt64(int64(v.Int32()))
		case parquet.Int64:
			n.SetInt64(v.Int64())
		default: // two's complement, with the high byte first
			digits := v.ByteArray()
			if n.SetBytes(digits); len(digits) > 0 && digits[0] >= 0x80 {
				n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(digits))))
			}
		}
		return new(big.Rat).SetFrac(n, unit)
	}
	c.readFloats(func(v parquet.Value) float64 {
		f, _ := load(v).Float64()
		return f
	})
	c.Decimal, c.text = true, func(b []byte, v parquet.Value) []byte { return append(b, load(v).FloatString(scale)...) }
}

func (c *Column) readTimestamps(t *format.TimestampType) {
	at, layout := func(n int64) time.Time { return time.Unix(0, n) }, "2006-01-02T15:04:05.999999999"
	switch t.Unit.Value.(type) {
	case *format.MilliSeconds:
		at = time.UnixMilli
	case *format.MicroSeconds:
		at = time.UnixMicro
	}
	if t.IsAdjustedToUTC {
		layout = time.RFC3339Nano
	}
	c.text = func(b []byte, v parquet.Value) []byte { return at(v.Int64()).UTC().AppendFormat(b, layout) }
}
