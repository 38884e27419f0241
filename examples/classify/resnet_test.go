//go:build models

package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

func TestResNetSeesWhatTransformersSees(t *testing.T) {
	folder := t.TempDir()
	log, err := exec.CommandContext(t.Context(), testenv.Python(t), "testdata/reference.py", folder).CombinedOutput()
	require.NoError(t, err, "%s", log)
	text, err := os.ReadFile(filepath.Join(folder, "reference.json"))
	require.NoError(t, err)
	var reference map[string]map[string]float64
	require.NoError(t, json.Unmarshal(text, &reference))
	require.Len(t, reference, 2)

	for photo, want := range reference {
		var out strings.Builder
		require.NoError(t, run(&out, folder, []string{filepath.Join(folder, photo)}))
		t.Logf("%stransformers: %v", &out, want)
		got := map[string]float64{}
		for _, line := range regexp.MustCompile(`([\d.]+)%  (.+)`).FindAllStringSubmatch(out.String(), -1) {
			percent, err := strconv.ParseFloat(line[1], 64)
			require.NoError(t, err)
			got[line[2]] = percent / 100
		}
		assert.InDeltaMapValues(t, want, got, 0.0001, photo) // The last digit that is printed.
	}
}
