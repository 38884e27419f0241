package checkpoint

import (
	"encoding/json"
	"regexp"

	"github.com/pkg/errors"
)

// Unmarshal decodes JSON as Python writes it, which may have Infinity and NaN. Infinity becomes the largest
// float64. NaN becomes a string, so it is an error only in a setting that is read as a number.
func Unmarshal(text []byte, into any) error {
	err := json.Unmarshal(text, into)
	if errors.As(err, new(*json.SyntaxError)) {
		err = json.Unmarshal(stringOrConstant.ReplaceAllFunc(text, standard), into)
	}
	return errors.WithStack(err)
}

var stringOrConstant = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|\bInfinity\b|\bNaN\b`)

func standard(token []byte) []byte {
	switch string(token) {
	case "Infinity":
		return []byte("1.7976931348623157e308")
	case "NaN":
		return []byte(`"NaN"`)
	}
	return token
}
