package sink

import (
	"regexp"
	"strings"
)

// guard goes before a cell that a spreadsheet would otherwise run.
const guard = "'"

var signedNumber = regexp.MustCompile(`^ *[-+](\d+([.,]\d{3})*([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)? *$`)

func isFormula(text string) bool {
	start := strings.TrimLeft(text, " \t\r\n")
	return strings.IndexAny(start, "=+-@") == 0 && !signedNumber.MatchString(text) || strings.IndexAny(text, "\t\r") == 0
}
