package tokenizer_test

import (
	"fmt"
	"log"

	"github.com/ndtorch/ndtorch/tokenizer"
)

func Example() {
	tok, err := tokenizer.Load("testdata/bert")
	if err != nil {
		log.Fatal(err)
	}
	text := "Thé harbour"
	encoding, err := tok.Encode(text)
	if err != nil {
		log.Fatal(err)
	}
	for i, id := range encoding.IDs {
		token, _ := tok.Token(id)
		span := encoding.Offsets[i]
		fmt.Printf("%s %q\n", token, text[span.Start:span.End])
	}
	fmt.Println(tok.Decode(encoding.IDs))
	// Output:
	// <s> ""
	// the "Thé"
	// harb "harb"
	// ##our "our"
	// </s> ""
	// the harbour <nil>
}

func ExampleWithMaxTokens() {
	tok, err := tokenizer.Load("testdata/bert")
	if err != nil {
		log.Fatal(err)
	}
	encoding, err := tok.EncodePair("the year", "The harbour froze early that year.", tokenizer.WithMaxTokens(10))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(encoding.IDs), encoding.Truncated)
	// Output: 10 true
}
