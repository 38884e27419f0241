//go:build models

package stress_test

import (
	"path/filepath"
	"testing"

	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

func TestFaultsInACompiledPackage(t *testing.T) {
	compiled := recorded(t, filepath.Join(testenv.Models(t, "export/aoti"), "scorer.pt2"))
	t.Run("allocation", func(t *testing.T) { failEachAllocation(t, compiled) })
	t.Run("damage", func(t *testing.T) { damage(t, compiled) })
}
