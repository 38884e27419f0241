package arrayfile

import (
	"fmt"
	"strings"

	"github.com/ndtorch/ndtorch/internal/file/pickle"
)

// maxKeyParts bounds the values in a key that is spelled out.
const maxKeyParts = 32

// extend adds a dict's key to a path, which it cuts just past the longest name allowed.
// A key that cannot be spelled, such as a tensor, is named by its position: "#2".
func extend(path []byte, key any, position int) []byte {
	if len(path) > 0 {
		path = append(path, '.')
	}
	s := speller{text: path, partsLeft: maxKeyParts}
	if !s.spell(key, "") {
		s.text = fmt.Append(path, "#", position)
	}
	return s.text[:min(len(s.text), MaxNameBytes+1)]
}

// speller writes a key much as Python prints it.
type speller struct {
	text      []byte
	partsLeft int
}

func (s *speller) spell(key any, quote string) bool {
	if s.partsLeft--; s.partsLeft < 0 {
		return false
	}
	switch key := key.(type) {
	case nil:
		s.text = append(s.text, "None"...)
	case int64, float64, bool:
		s.text = fmt.Append(s.text, key)
	case string:
		s.text = fmt.Append(s.text, quote, key[:min(len(key), MaxNameBytes+1)], quote)
	case []byte:
		return s.spell(string(key[:min(len(key), MaxNameBytes+1)]), quote)
	case *pickle.List:
		return s.tuple(key.Items)
	case *pickle.Object:
		if value, ok := numPyScalar(key); ok {
			return s.spell(value, quote)
		}
		// An enum's member or a named tuple is told from others by its arguments.
		class := key.Class[strings.LastIndexByte(key.Class, '.')+1:]
		return key.State == nil && len(key.Args) > 0 && s.spell(class, "") && s.tuple(key.Args)
	default:
		return false
	}
	return true
}

func (s *speller) tuple(items []any) bool {
	s.text = append(s.text, '(')
	for i, item := range items {
		if i > 0 {
			s.text = append(s.text, ", "...)
		}
		if !s.spell(item, "'") {
			return false
		}
	}
	s.text = append(s.text, ')')
	return true
}
