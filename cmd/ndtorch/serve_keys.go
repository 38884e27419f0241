package main

import (
	"os"
	"strings"
	"unicode"

	"github.com/pkg/errors"
)

const keysVariable = "NDTORCH_API_KEYS"

// readKeys refuses a source that has no key, so that an emptied file never opens the server to all.
func (s *service) readKeys() (keys []string, _ error) {
	if list, set := os.LookupEnv(keysVariable); set {
		keys = strings.FieldsFunc(list, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
		if len(keys) == 0 {
			return nil, errors.Errorf("%s is set, and has no key; give it one, or unset it", keysVariable)
		}
	}
	if s.keysFile == "" {
		return keys, nil
	}
	text, err := os.ReadFile(s.keysFile)
	if err != nil {
		return nil, errors.Wrap(err, "--api-keys-file")
	}
	before := len(keys)
	for line := range strings.Lines(strings.TrimPrefix(string(text), "\ufeff")) {
		if key := strings.TrimSpace(line); key != "" && key[0] != '#' {
			keys = append(keys, key)
		}
	}
	if len(keys) == before {
		return nil, errors.Errorf("--api-keys-file: %q has no key; put one on each line", s.keysFile)
	}
	return keys, nil
}
