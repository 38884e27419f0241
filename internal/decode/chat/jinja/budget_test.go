package jinja

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRenderingEndsAtTheLimitOnTime(t *testing.T) {
	variables := &Dict{}
	variables.Set("slow", function(func(call) Value {
		time.Sleep(3 * time.Second)
		return nil
	}))
	for _, source := range []string{
		`{% for i in range(99) %}{{ slow() }}{% endfor %}`,
		`{% set a = slow() %}{% set a = slow() %}{% if a %}{% endif %}`,
	} {
		synctest.Test(t, func(t *testing.T) {
			template, err := Parse(source)
			require.NoError(t, err)
			start := time.Now()
			_, err = template.Render(t.Context(), variables)
			assert.ErrorContains(t, err, "ran for more than 5s", source)
			assert.Equal(t, 6*time.Second, time.Since(start), source)
		})
	}
}
