package source

import (
	"encoding/csv"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func columns(names ...string) (all []TextColumn) {
	for _, name := range names {
		all = append(all, TextColumn{name, "advice"})
	}
	return all
}

func asTexts(start func(*text, []TextColumn, Options) (Source, error), names ...string) opener {
	return func(t *text, opts Options) (Source, error) { return start(t, columns(names...), opts) }
}

const cleanTexts = `a "x, y; z"|b "say \"hi\"\nnow"`

var textTables = map[string]textCase{
	"clean":         {content: "id,text\na,\"x, y; z\"\nb,\"say \"\"hi\"\"\nnow\"\n"},
	"from Excel":    {content: "\ufeffsep=;\r\nID;Text;\r\na;\"x, y; z\";\r\n;;\r\nb;\"say \"\"hi\"\"\r\nnow\";\r\n"},
	"tabs":          {content: "text\tid\nx, y; z\ta\n\"say \"\"hi\"\"\nnow\"\tb"},
	"titles":        {content: "Text\nExported,2024\n\nid|text\na|x, y; z\n\nb|\"say \"\"hi\"\"\nnow\"\n"},
	"padded":        {content: "id, text\na, \"x, y; z\"\nb, \"say \"\"hi\"\"\nnow\"\n"},
	"pandas index":  {content: ",text\na,\"x, y; z\"\nb,\"say \"\"hi\"\"\nnow\"\n"},
	"bare CR":       {content: "id,text\ra,\"x, y; z\"\rb,\"say \"\"hi\"\"\nnow\"\r"},
	"CR, CR and LF": {content: "id,text\r\r\na,\"x, y; z\"\r\r\nb,\"say \"\"hi\"\"\r\nnow\"\r\r\n"},
	"no header": {
		content: "a\tx, y; z\nb\t\"say \"\"hi\"\"\nnow\"\n", open: asTexts(newTextTable, "2"), opts: Options{Header: "no", IDColumn: "1"},
	},

	"one column":         {content: "Notes\n\ntext\na, b\n\"c\nd\"\n1;2\ntext\n", want: ` "a, b"| "c\nd"| "1;2"| "text"`},
	"spaces and empty":   {content: "id,text\na, b \nc,\n", want: `a " b "|c ""`},
	"two columns":        {content: "query,text\nq,t\n", open: asTexts(newTextTable, "text", "query"), want: ` "t" "q"`},
	"quotes as text":     {content: "id\ttext\na\t5\" nail\nb\t\"Hi\" she said\nc\t\"open\n", want: `a "5\" nail"|b "\"Hi\" she said"|c "\"open"`},
	"a stray CR":         {content: "id,text\na,b\rc\rd\re\n", want: `a "b\rc\rd\re"`},
	"empty texts":        {content: "\"\"\ntext\n\"\"\na\n\n\" \"\n \n\"\"\n", want: ` ""| "a"| " "| ""`},
	"only an empty text": {content: "text\n\"\"\n", want: ` ""`},
	"empty, no header":   {content: "\"\"\na\n", open: asTexts(newTextTable, "1"), opts: Options{Header: "no"}, want: ` ""| "a"`},
	"empty pairs":        {content: "query,text\n\"\",\"\"\n,\n,\"\"\nq,t\n", want: ` ""| ""| "t"`},
	"a stray NUL":        {content: "id,text\na,some words\x00\n", want: `a "some words\x00"`},
	"a value like text":  {content: "kind,body\ntext,b\nimage,c\n", want: `error: it has no column "text"; its columns are "kind", "body"; advice`},
	"bad rows": {
		content: "id,text\na,b,c\nd\ne,\"f\"g\nid,text\nh,i\"j\n",
		want: `f line 2: the row has 3 columns, and the table has 2; a text that holds a ',' must be in quotes|` +
			`f line 3: the row has 1 columns, and the table has 2|` +
			`f line 4: extraneous or missing " in quoted-field; quote the cell whole, and double each quote within it|` +
			`f line 5: the header is repeated here|h "i\"j"`,
	},
	"open quote":  {content: "id,text\na,\"b\nc,d\ne,f\n", want: "error: line 2: a quote is not closed"},
	"named twice": {content: "text,text\na,b\n", want: `error: two of its columns are named "text"`},
	"header only": {content: "id,text\n", want: "error: no rows"},
}

func TestTextTables(t *testing.T) { check(t, asTexts(newTextTable, "text"), cleanTexts, textTables) }

func TestAnyTextSurvivesATable(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		var file strings.Builder
		w := csv.NewWriter(&file)
		w.Comma = rapid.SampledFrom([]rune(",;\t|")).Draw(r, "separator")
		var want []string
		records := [][]string{{"id", "text"}}
		for i, text := range rapid.SliceOfN(rapid.StringOf(rapid.RuneFrom([]rune("a1é ,;|\t\"\n"))), 1, 8).Draw(r, "texts") {
			records, want = append(records, []string{fmt.Sprint(i), text}), append(want, fmt.Sprintf("%d %q", i, text))
		}
		require.NoError(r, w.WriteAll(records))
		got, err := readAll(t, asTexts(newTextTable, "text"), file.String(), Options{})
		if err != nil {
			require.ErrorContains(r, err, "are ambiguous")
			got, err = readAll(t, asTexts(newTextTable, "text"), file.String(), Options{Quotes: "yes"})
		}
		require.NoError(r, err)
		assert.Equal(r, want, got)
	})
}

var jsonTextFiles = map[string]textCase{
	"clean":      {content: `{"id":"a","text":"x, y; z"}` + "\n" + `{"text":"say \"hi\"\nnow","id":"b","more":[1]}`},
	"other case": {content: "\ufeff" + `{"ID":"a","Text":"x, y; z"}` + "\r\n\r\n" + `{"ID":"b","Text":"say \"hi\"\nnow"}`},
	"strings":    {content: `"a"` + "\n" + `"\ud83d\ude42"` + "\n1", want: ` "a"| "🙂"|f line 3: the row is a JSON number, not a string`},
	"bad rows": {
		content: `{"id":1}` + "\n" + `{"id":2,"text":null}` + "\n" + `{"id":3,"text":""}`, opts: Options{SkipBadRows: true},
		want: `f line 1: key "text" is missing|f line 2: key "text" is a JSON null, not a string|3 ""`,
	},
	"no such key":        {content: `{"id":1,"body":"b"}`, want: `error: it has no column "text"; its columns are "id", "body"; advice`},
	"arrays":             {content: `[1,"a"]`, want: "error: write each row as an object"},
	"bare CR":            {content: `{"text":"a"}` + "\r" + `{"text":"b"}` + "\r", want: ` "a"| "b"`},
	"a stray first line": {content: "[INFO] done\n" + `{"text":"a"}`, want: `f line 1: the line is not valid JSON: "[INFO] done"| "a"`},

	"one array":            {content: "\ufeff [\r\n" + ` {"id": "a",` + "\n" + `"text": "x, y; z"},{"id":"b","n":NaN,"text":"say \"hi\"\nnow"}` + "\n]\n"},
	"one array of strings": {content: `["],\\", "\"{", null]`, want: ` "],\\"| "\"{"|f row 2: the row is a JSON null, not a string`},
	"an empty array":       {content: "[ ]", want: "error: no rows"},
	"an array cut short":   {content: `[{"text":"a"},{"text":"b"}`, want: "error: row 1 of its array: the file ends before the array does"},
	"a last comma":         {content: `["a",]`, want: "error: remove the extra comma"},
	"a comment":            {content: "// rows\n" + `[{"text":"a"}]`, want: "error: line 1: the line is not valid JSON"},
	"two arrays":           {content: `["a"]` + "\n" + `["b"]`, want: "error: more follows the end of the array"},
	"stray quotes":         {content: `[{"text":"a"},{"text":"5" b"},{"text":"7" c"}]`, opts: Options{SkipBadRows: true}, want: "error: row 1 of its array: it is not valid JSON"},
}

func TestJSONTexts(t *testing.T) { check(t, asTexts(newJSONTexts, "text"), cleanTexts, jsonTextFiles) }

var plainFiles = map[string]textCase{
	"clean":       {content: "a, \"b\n c"},
	"from a PC":   {content: "\ufeffa, \"b\r\n c\r\n\r\n \r\n"},
	"from a Mac":  {content: "a, \"b\r c\r"},
	"a stray CR":  {content: "a\rb\nc\nd\n", want: ` "a\rb"| "c"| "d"`},
	"mostly CR":   {content: "a\nb\r\rc\rd\r\ne", want: ` "a"| "b"| ""| "c"| "d"| "e"`},
	"blank lines": {content: "\na\n \n\nb\n", want: ` ""| "a"| ""| ""| "b"`},
	"no query":    {content: "a", open: asTexts(newPlainLines, "text", "query"), want: `error: no column "query"; advice`},
	"empty":       {content: " \n", want: "error: no rows"},
}

func TestPlainLines(t *testing.T) {
	check(t, asTexts(newPlainLines, "text"), ` "a, \"b"| " c"`, plainFiles)
}

func TestALongTextIsRefusedAndManyAreReadInParts(t *testing.T) {
	_, err := readAll(t, asTexts(newTextTable, "text"), "id,text\n1,\""+strings.Repeat(strings.Repeat("a", 4095)+"\n", MaxRowBytes/4096+300), Options{})
	assert.ErrorContains(t, err, "line 2: the row is past the limit of 16 MiB")

	s, err := openString(asTexts(newPlainLines, "text"), strings.Repeat(strings.Repeat("a", chunkTextBytes/2)+"\n", 5), Options{})
	require.NoError(t, err)
	var c Chunk
	require.NoError(t, s.Read(&c, 100))
	assert.Len(t, c.Rows, 2)
}

func FuzzTextTable(f *testing.F)  { fuzzText(f, textTables, asTexts(newTextTable, "text")) }
func FuzzJSONTexts(f *testing.F)  { fuzzText(f, jsonTextFiles, asTexts(newJSONTexts, "text")) }
func FuzzPlainLines(f *testing.F) { fuzzText(f, plainFiles, asTexts(newPlainLines, "text")) }
