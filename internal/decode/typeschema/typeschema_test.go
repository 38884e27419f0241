package typeschema_test

import (
	"encoding/json"
	"fmt"
	"math/big"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/decode/grammar"
	"github.com/ndtorch/ndtorch/internal/decode/typeschema"
)

type (
	inner struct {
		Shared, Hidden, Twice string
		Tagged                int `json:"Won"`
	}
	Other struct{ Twice, Won bool }
	Label string
	outer struct {
		Z string `json:"z" jsonschema:"the last"`
		inner
		*Other
		Label
		Hidden  bool   `json:",omitempty"`
		Skipped string `json:"-"`
		_       int
	}
	named struct {
		Other `json:"other"`
	}
	list struct {
		Next *list `json:"next"`
	}
	forest []forest
	mixed  struct {
		When    time.Time
		Maybe   *time.Time
		I8      int8
		U8      uint8
		I32     int32
		U       uint
		U64     uint64
		I       int
		F32     float32
		F64     float64
		Bytes   []byte
		Pair    [2]uint8
		ByName  map[string]int16
		ByID    map[int]bool
		ID      int64    `json:",string"`
		Price   *float64 `json:",string"`
		Any     any
		Raw     json.RawMessage
		Number  json.Number
		Big     *big.Int
		Lists   []list `json:",omitzero"`
		Forest  forest
		Outer   outer
		Timeout time.Duration
	}
)

func TestASchemaHasWhatEncodingJSONReads(t *testing.T) {
	const closed = `"additionalProperties":false`
	for want, value := range map[string]any{
		`{"type":"string"}`: netip.Addr{},
		`{"type":"array","items":{"type":["boolean","null"]}}`: []*bool{},
		`{"type":"string","format":"date-time"}`:               &time.Time{},
		`{"type":"integer","minimum":-128,"maximum":127}`:      int8(0),
		`{"type":"object","properties":{"z":{"type":"string"},"Shared":{"type":"string"},"Won":{"type":"integer"},` +
			`"Label":{"type":"string"},"Hidden":{"type":"boolean"}},"required":["z","Shared","Won","Label"],` + closed + `}`: outer{},
		`{"type":"object","properties":{"other":{"type":"object","properties":{"Twice":{"type":"boolean"},"Won":{"type":"boolean"}},` +
			`"required":["Twice","Won"],` + closed + `}},"required":["other"],` + closed + `}`: named{},
		`{"$ref":"#/$defs/type1","$defs":{"type1":{"type":"object","properties":{"next":{"anyOf":[{"$ref":"#/$defs/type1"},{"type":"null"}]}},` +
			`"required":["next"],` + closed + `}}}`: list{},
	} {
		got, _, err := typeschema.Of(reflect.TypeOf(value))
		require.NoError(t, err)
		assert.Equal(t, want, string(got))
	}
}

func TestANameThatEncodingJSONIgnoresIsNotAskedFor(t *testing.T) {
	type weather struct {
		Heat int `json:"heat in °C"`
		Wind int `json:"wind (km/h) en été"`
	}
	schema, _, err := typeschema.Of(reflect.TypeFor[weather]())
	require.NoError(t, err)
	var asked struct{ Required []string }
	require.NoError(t, json.Unmarshal(schema, &asked))
	var got weather
	require.NoError(t, json.Unmarshal(fmt.Appendf(nil, `{%q: 1, %q: 2}`, asked.Required[0], asked.Required[1]), &got))
	assert.Equal(t, weather{1, 2}, got)
}

// day has no field that encoding/json sees, and checked has one.
type (
	day     time.Time
	checked struct{ N int }
)

func (d *day) UnmarshalJSON(data []byte) error { return (*time.Time)(d).UnmarshalJSON(data) }
func (c *checked) UnmarshalJSON(data []byte) error {
	return json.Unmarshal(data, &struct{ N *int }{&c.N})
}

func TestATypeThatReadsItselfIsHeldOnlyToFieldsThatItHas(t *testing.T) {
	for want, value := range map[string]any{
		`{"type":"array","items":true}`: []day{},
		`{"type":"object","properties":{"N":{"type":"integer"}},"required":["N"],"additionalProperties":false}`: checked{},
	} {
		got, _, err := typeschema.Of(reflect.TypeOf(value))
		require.NoError(t, err)
		assert.Equal(t, want, string(got))
	}
}

func TestATypeThatCannotBeReadIsNamed(t *testing.T) {
	for want, value := range map[string]any{
		"field C: JSON cannot be read into chan int": struct{ C chan int }{},
		"the interface fmt.Stringer":                 []fmt.Stringer{},
		"the keys of map[float64]int":                map[float64]int{},
		`the option "string" is not supported for int8`: struct {
			N int8 `json:",string"`
		}{},
	} {
		_, _, err := typeschema.Of(reflect.TypeOf(value))
		assert.ErrorContains(t, err, want)
	}
}

func TestEveryTextThatFitsCanBeRead(t *testing.T) {
	tokens := make([][]byte, 128)
	for b := range tokens {
		tokens[b] = []byte{byte(b)}
	}
	schema, meanings, err := typeschema.Of(reflect.TypeFor[mixed]())
	require.NoError(t, err)
	assert.Equal(t, []string{"Outer.z: the last"}, meanings)
	start, err := grammar.NewVocabulary(tokens).Compile(grammar.Schema(schema))
	require.NoError(t, err)

	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		var text strings.Builder
		for state := start; !state.MustEnd(); {
			b := random.IntN(len(tokens))
			if random.IntN(16) == 0 { // Without help, a text would seldom end.
				b = int(`"]}n`[random.IntN(4)])
			}
			if next, ok := state.Next(b); ok {
				state = next
				text.WriteByte(byte(b))
			}
		}
		d := json.NewDecoder(strings.NewReader(text.String()))
		d.DisallowUnknownFields()
		require.NoError(t, d.Decode(new(mixed)), text.String())
	}
}
