package source

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestStrayQuotesAreAmbiguous(t *testing.T) {
	for name, content := range map[string]string{
		"tabs":                 "id\ttext\n1\t\"Best ever, he said\n2\tawful\n3\tmy screen is 27\"\n",
		"commas in the texts":  "id,text\n1,\"Best ever, he said\n2,awful, really\n3, my screen is 27\"\n",
		"neighbours":           "id,text\r\ndoc-1,\"Best\r\ndoc-2,27\"\r\n",
		"words for ids":        "title;text\nDune;\"Best\nStar Wars;awful\n\nUp;27\"\n",
		"text first":           "text,stars\n\"Best,5\nawful,\nfine,3\n27\",1\n",
		"other quoted cells":   "id,text,by\n\"1,a\",\"Best,me\n2,27\",\"you, too\"\n",
		"different columns":    "id\ttitle\ttext\n1\t\"Best\tfine\n2\tUp\t27\"\n",
		"a damaged row too":    "id,text\n1,\"Best\n2,a\nlost\n4,b\n5,27\"\n",
		"padded":               "text, kind\n\"Best, film\n27\", screen\n",
		"one column":           "text\nfine\n\"Best ever, he said\nawful\nmy screen is 27\"\n",
		"a wide row too":       "id,text\n1,\"Best\n2,costs 1,000\n3,27\"\n",
		"names for ids":        "user,text\nbob42,\"Best\nalice,awful\ncarol,27\"\n",
		"a quotation before":   "text\n\"Nice\"\n\"Best\nawful\n27\"\n",
		"only a header quoted": "\"id\",\"text\"\n0,fine\n1,\"Best\n2,27\"\n",
		"a file that quotes":   "id,text\n" + strings.Repeat("1,\"one\ntwo\"\n2,\"a, b\"\n", 8) + "3,\"Best\n4,27\"\n",
		"past the sample":      "id,text\n" + strings.Repeat("1,"+strings.Repeat("a", 9999)+"\n", 110) + "2,\"Best\n3,27\"\n",
	} {
		_, err := readAll(t, asTexts(newTextTable, "text"), content, Options{SkipBadRows: true})
		assert.ErrorContains(t, err, "are ambiguous", name)
	}
}

func TestTheUserSettlesWhatQuotesMean(t *testing.T) {
	const content = "id\ttext\n1\t\"Best\n\n2\t\"\"\n3\t27\"\n"
	check(t, asTexts(newTextTable, "text"), "", map[string]textCase{
		"untold": {content: content, want: "error: lines 2 to 5 are ambiguous"},
		"yes":    {content: content, opts: Options{Quotes: "yes"}, want: `1 "Best\n\n2\t\"\n3\t27"`},
		"no":     {content: content, opts: Options{Quotes: "no"}, want: `1 "\"Best"|2 "\"\""|3 "27\""`},
	})
}

func TestLineBreaksInProseAreNotAmbiguous(t *testing.T) {
	for _, c := range []struct{ row, text string }{
		{"id,text\n1,%s\n", "Hello, Bob\nthanks, Al"},
		{"id,text\nab,%s\n", "Hello, Bob\nyes, we can\nthanks, Al"},
		{"id,text\n1,%s\n", "Colours\nred,green\nblue,black"},
		{"id,text\n1,%s\n", "Prices\n3,50 each\nor less"},
		{"id,text\n1,%s\n", "a,b,c\n1,2,3\n4,5,6"},
		{"id,text\n1,%s,\n", "Hello\nworld"},
		{"id;text;\na;%s;\n", "Hello\nworld"},
		{"text,stars\n%s,5\n", "Hello\nworld"},
		{"id\ttext\n1\t%s\n", "def f():\n\tx = 1\n\treturn x"},
		{"text\n%s\n", "Hello\n\nworld"},
		{"text\n%s\nrain\n", "Dear Ada,\n\nIt rains.\nBob"},
		{"text\n%s\n\"and\nanother\"\n", "one\ntwo\nthree"},
		{"text\r\n%s\r\n", "one\ntwo\nthree"},
		{"id,text\r\n1,%s\r\n", "Mr Holmes\n221b, Baker Street"},
		{"\"id\",\"text\"\n1,%s\n", "n,colour\n2,red\n3,blue"},
		{"title,text\nOde,%s\n", "Roses are red,\nViolets are blue,\nSugar is sweet,"},
		{"text\n%s\nrain\n", "Jo Smith\n12 Main St, Apt 4\nSpringfield, IL"},
		{"name,text\nAl,%s\n" + strings.Repeat("Bo,\"one\ntwo\"\nCy,\"a, b\"\n", 8), "f(a,b)\ng(c,d)"},
		{"id,text\n1,%s\n", "Steps\n1,mix\n2,bake\nDone"},
		{"text\n%s\n\"so, it quotes\"\n", "one\ntwo\nthree"},
	} {
		rows, err := readAll(t, asTexts(newTextTable, "text"), fmt.Sprintf(c.row, `"`+c.text+`"`), Options{})
		require.NoError(t, err, c.text)
		assert.Contains(t, rows[0], fmt.Sprintf("%q", c.text))
	}
}

func TestNoRowVanishesFromATableThatDoesNotEscapeQuotes(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		separator := rapid.SampledFrom([]string{",", ";", "\t", "|"}).Draw(r, "separator")
		layout := rapid.SampledFrom([]string{"ID,TEXT", "TEXT,ID", "ID,TEXT,MORE", "ID,MORE,TEXT"}).Draw(r, "layout")
		cell := rapid.StringMatching(`([ab"][ab "]{0,2})?`) // After a word, a separator and a space are taken for prose.
		file, count := strings.ToLower(strings.ReplaceAll(layout, ",", separator))+"\n", rapid.IntRange(1, 6).Draw(r, "rows")
		for i := range count {
			file += strings.NewReplacer(",", separator, "ID", fmt.Sprint(i), "TEXT", cell.Draw(r, "text"), "MORE", cell.Draw(r, "more")).Replace(layout) + "\n"
		}
		if rows, err := readAll(t, asTexts(newTextTable, "text"), file, Options{}); err == nil {
			require.Len(r, rows, count, file)
		}
		rows, err := readAll(t, asTexts(newTextTable, "text"), file, Options{Quotes: "no"})
		require.NoError(r, err)
		require.Len(r, rows, count, file)
	})
}
