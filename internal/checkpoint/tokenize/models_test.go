//go:build models

package tokenize_test

import (
	"testing"

	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

func TestManyMoreFoldersLoadAsByAutoTokenizer(t *testing.T) {
	matchAutoTokenizer(t, testenv.Models(t, "fixtures/auto_tokenizers", "100"))
}
