package source

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/element"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

type opener func(*text, Options) (Source, error)

func row(t tensor.DType, shape ...int) tensor.Type { return tensor.Type{DType: t, Shape: shape} }

var pair = Input{Name: "x", Row: row(tensor.Float32, 2)}

func asTable(in Input) opener {
	return func(t *text, opts Options) (Source, error) { return newTable(t, in, opts) }
}

func asJSON(inputs ...Input) opener {
	return func(t *text, opts Options) (Source, error) { return newJSONLines(t, inputs, opts) }
}

func openString(open opener, content string, opts Options) (Source, error) {
	opts.Note = func(string, ...any) {}
	return open(newText("f", io.NopCloser(strings.NewReader(content)), opts), opts)
}

// readAll shows each row as "id[shape]values" or as its error, and then any error that ends the file.
func readAll(t *testing.T, open opener, content string, opts Options) ([]string, error) {
	s, err := openString(open, content, opts)
	if err != nil {
		return nil, err
	}
	return show(t, s)
}

func show(t *testing.T, s Source) (rows []string, _ error) {
	defer s.Close()
	var c Chunk
	for {
		if err := s.Read(&c, 2); err != nil || len(c.Rows) == 0 {
			return rows, err
		}
		s.Decode(&c)
		for i, row := range c.Rows {
			if row.Err != nil {
				rows = append(rows, fmt.Sprint(s.Locate(row), ": ", row.Err))
				continue
			}
			b := []byte(row.ID.Text)
			for f, field := range s.About().Fields {
				value, size := c.Values[f][i], field.DType.Size()
				for _, n := range value.Shape {
					size *= n
				}
				require.Len(t, value.Data, size)
				b = fmt.Append(b, value.Shape)
				for data := value.Data; len(data) > 0; data = data[field.DType.Size():] {
					b = element.Format(append(b, ' '), data, field.DType)
				}
			}
			for _, texts := range c.Texts {
				b = fmt.Appendf(b, " %q", texts[i])
			}
			rows = append(rows, string(b))
		}
	}
}

type textCase struct {
	content, want string
	opts          Options
	open          opener
}

// check expects the clean rows of a case that has no want.
func check(t *testing.T, open opener, clean string, cases map[string]textCase) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			if c.open == nil {
				c.open = open
			}
			rows, err := readAll(t, c.open, c.content, c.opts)
			if want, fails := strings.CutPrefix(c.want, "error: "); fails {
				assert.ErrorContains(t, err, want)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, cmp.Or(c.want, clean), strings.Join(rows, "|"))
		})
	}
}

const cleanPairs = "a[2] 1.5 -2|b[2] 0.25 4"

var tables = map[string]textCase{
	"clean":                 {content: "id,p,q\na,1.5,-2\nb,0.25,4\n"},
	"no last line end":      {content: "id,p,q\na,1.5,-2\nb,0.25,4"},
	"BOM and CRLF":          {content: "\ufeffid,p,q\r\na,1.5,-2\r\nb,0.25,4\r\n"},
	"UTF-16":                {content: "\xff\xfe" + strings.Join(strings.Split("id\tp\tq\na\t1.5\t-2\nb\t0.25\t4\n", ""), "\x00") + "\x00"},
	"bare CR":               {content: "id,p,q\ra,1.5,-2\rb,0.25,4\r"},
	"semicolons":            {content: "sep=;\nid;p;q\na;1.5;-2\nb;0.25;4\n"},
	"bars":                  {content: "id|p|q\na|1.5|-2\nb|0.25|4\n"},
	"spaces":                {content: "id  p q\na 1.5  -2\nb .25 4e0\n"},
	"decimal commas":        {content: "id;p;q\na;1,5;-2\nb;0,25;4,000\n"},
	"quoted decimal commas": {content: "id,p,q\na,\"1,5\",-2\nb,\"0,25\",4\n"},
	"padded cells":          {content: "ID , p, q,\n a , 1.5, \"-2\",\nb,0.25 ,+4,\n"},
	"blank rows":            {content: "\n,,\nid,p,q\n\na,1.5,-2\n,,\n  \nb,0.25,4\n\n"},
	"title rows":            {content: "Scores,,\nExported,2024\n\nid,p,q\na,1.5,-2\nb,0.25,4\n"},
	"id last":               {content: "p,q,id\n1.5,-2,a\n0.25,4,b\n"},
	"labels first":          {content: "name,p,q\na,1.5,-2\nb,0.25,4\n"},
	"labels, no header":     {content: "a,1.5,-2\nb,0.25,4\n"},
	"pandas index":          {content: ",0,1\na,1.5,-2\nb,0.25,4\n"},
	"index and id":          {content: ",id,p,q\n0,a,1.5,-2\n1,b,0.25,4\n"},
	"chosen columns":        {content: "q,key,y,p\n-2,a,cat,1.5\n4,b,,0.25\n", opts: Options{IDColumn: "key", Columns: []string{"p", "q"}}},

	"no header":      {content: "1,2\n3,4\n", want: "[2] 1 2|[2] 3 4"},
	"told of header": {content: "0,1\n3,4\n", opts: Options{Header: "yes"}, want: "[2] 3 4"},
	"told of commas": {content: "1,234;2\n", opts: Options{Decimal: "comma"}, want: "[2] 1.234 2"},
	"one column":     {content: "p\n1\n2\n", open: asTable(Input{Row: tensor.Type{Shape: []int{}}}), want: "[] 1|[] 2"},
	"folded":         {content: "1,2,3,4\n", open: asTable(Input{Row: tensor.Type{Shape: []int{-1, 2}}}), want: "[2 2] 1 2 3 4"},
	"integers": {
		content: "9007199254740993,2.0\n1,2.5\n", open: asTable(Input{Row: row(tensor.Int64)}),
		want: `[2] 9007199254740993 2|f line 2: column "2": 2.5 does not fit int64`,
	},
	"bad rows": {
		content: "p,q\n1,2\n\n1,x\n,2\n1\n1,2,3\n1,1e40\n1,2\"\np,q\n3,4\n",
		want: `[2] 1 2|f line 4: column "q": "x" is not a number|f line 5: column "p": the value is missing|` +
			`f line 6: the row has 1 columns, and the table has 2|f line 7: the row has 3 columns, and the table has 2|` +
			`f line 8: column "q": 1e+40 does not fit float32|f line 9: bare " in non-quoted-field|f line 10: the header is repeated here|[2] 3 4`,
	},
	"quoted gap":      {content: "p\n1\n\"\"\n2\n", open: asTable(Input{}), want: `[1] 1|f line 3: column "p": the value is missing|[1] 2`},
	"short first row": {content: "1\n1,2\n3,4\n", want: "f line 1: the row has 1 columns, and the table has 2|[2] 1 2|[2] 3 4"},
	"thousands": {
		content: "p;q\n1,234;2\n",
		want:    `f line 2: column "p": "1,234" is ambiguous; pass --decimal comma if that is what it is, or else remove the thousands separators`,
	},

	"header or data": {content: "0,1\n3,4\n", want: "error: could be a header or data"},
	"extra column":   {content: "p,q,label\n1,2,3\n", want: `error: takes 2 numbers in a row, not 3; its columns are "p", "q", "label"`},
	"texts":          {content: "id,text\n1,some words\n", want: `error: column "text": this is text, and the model takes numbers`},
	"prose":          {content: "It was 1 fine day.\nThe end came, at last.\nOr so.\n", want: "error: this is text, and the model takes numbers"},
	"open quote":     {content: "p,q\n1,2\n\"3,4\n5,6\n7,8\n", want: "error: line 3: a quote is not closed"},
	"stray quotes":   {content: "id,p,q\n\"a1,1,2\nb2,3,4\nc3\",5,6\n", want: "error: lines 2 to 4 are ambiguous"},
	"binary":         {content: "PK\x03\x04\x00\x00", want: "error: not UTF-8 text"},
	"header only":    {content: "p,q\n", want: "error: no rows"},
	"empty":          {content: "", want: "error: no rows"},
}

func TestTables(t *testing.T) { check(t, asTable(pair), cleanPairs, tables) }

var tokens = []Input{{Name: "ids", Row: row(tensor.Int64, -1)}, {Name: "mask", Row: row(tensor.Bool, -1)}}

var jsonFiles = map[string]textCase{
	"by name":     {content: `{"id":"a","x":[1.5,-2],"y":[0]}` + "\n" + `{"x":[0.25,4],"id":"\u0062"}`},
	"other name":  {content: "\ufeff" + `{"id":"a","v":[1.5,-2],"note":"n"}` + "\r\n\r\n" + `{"id":"b","v":[0.25,4]}` + "\r\n"},
	"records":     {content: `{"id":"a","x":1.5,"y":-2}` + "\n" + `{"y":4,"id":"b","x":"0.25"}`},
	"bare arrays": {content: "[1,2]\n[3,NaN]\n", want: "[2] 1 2|[2] 3 NaN"},
	"nested":      {content: "[[1.5],[2]]", open: asJSON(Input{}), want: "[2 1] 1.5 2"},
	"long id":     {content: `{"id":12345678901234567890,"x":[1,2]}`, want: "12345678901234567890[2] 1 2"},
	"two inputs": {
		content: `{"ids":[7],"mask":[1]}` + "\n" + `{"mask":[true,false],"ids":[8,9]}`, open: asJSON(tokens...),
		want: "[1] 7[1] true|[2] 8 9[2] true false",
	},
	"guessed type": {
		content: "[1]\n[1.5]", open: asJSON(Input{}),
		want: "[1] 1|f line 2: 1.5 does not fit int64, the type of the first row; name another with --dtype",
	},
	"bad rows": {
		content: "oops\n[1,2]\n\n[1]\n[1,null]\n[1,[2]]\n{}\n",
		want: `f line 1: the line is not valid JSON: "oops"|[2] 1 2|f line 4: the model's input "x" takes 2 numbers in a row, not 1|` +
			`f line 5: "null" is not a number|f line 6: its arrays differ in length or depth|f line 7: the row is a JSON object, unlike the first`,
	},
	"texts":                {content: `{"text":"hi"}`, want: `f line 1: key "text": "hi": ` + errText.Error()},
	"late id":              {content: `{"x":[1,2]}` + "\n" + `{"id":1,"x":[1,2]}`, want: `[2] 1 2|f line 2: the row has the key "id", which the first row lacks`},
	"one array":            {content: "[\n[1,2],\n[3,NaN]\n]\n", want: "[2] 1 2|[2] 3 NaN"},
	"one array, on a line": {content: "[[1,2],[3,4]]", want: "[2] 1 2|[2] 3 4"},
	"one array, any shape": {content: "[[1,2],\n [3,4]]", open: asJSON(Input{}), want: "[2] 1 2|[2] 3 4"},
	"one array of objects": {content: `[{"id":"a","x":[1.5,-2]},{"id":"b","x":[0.25,4]}]`},
	"one object":           {content: "{\n\"x\": [1,2]\n}\n", want: "error: neither JSON Lines"},
	"which key":            {content: `{"a":[1,2],"b":[3,4]}`, want: `error: none of the first row's keys ("a", "b")`},
	"too deep":             {content: strings.Repeat("[", 1e5) + strings.Repeat("]", 1e5), want: "error: not valid JSON"},
	"empty":                {content: "\n", want: "error: no rows"},
}

func TestJSONLines(t *testing.T) { check(t, asJSON(pair), cleanPairs, jsonFiles) }

func TestALongLineIsRefused(t *testing.T) {
	long := strings.Repeat("1", MaxRowBytes+1<<16)
	_, err := readAll(t, asTable(pair), "1,2\n3,4\n"+long, Options{})
	assert.ErrorContains(t, err, "line 3: the row is past the limit")
	_, err = readAll(t, asJSON(pair), "[1,2]\n"+long, Options{})
	assert.ErrorContains(t, err, "line 2: the row is past the limit")
	_, err = readAll(t, asJSON(pair), "[[1,2],"+long, Options{})
	assert.ErrorContains(t, err, "row 1 of its array: the row is past the limit")
}

// fuzzText checks that values fit their shapes, and that a shard's count is of the rows that are read.
func fuzzText(f *testing.F, seeds map[string]textCase, openers ...opener) {
	for _, c := range seeds {
		f.Add(c.content[:min(len(c.content), 1000)])
	}
	f.Fuzz(func(t *testing.T, content string) {
		for _, open := range openers {
			rows, err := readAll(t, open, content, Options{})
			if err != nil {
				continue
			}
			s, err := openString(open, content, Options{})
			require.NoError(t, err)
			n, err := s.Skip(len(content))
			require.NoError(t, err)
			require.Len(t, rows, n)
		}
	})
}

func FuzzTable(f *testing.F) {
	fuzzText(f, tables, asTable(pair), asTable(Input{Row: row(tensor.Int16)}))
}
func FuzzJSONLines(f *testing.F) {
	fuzzText(f, jsonFiles, asJSON(pair), asJSON(tokens...), asJSON(Input{}))
}
