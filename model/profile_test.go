package model_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/testing/reference"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndtest"
)

func profile(t *testing.T, name string, options ...model.Option) model.Profile {
	t.Helper()
	m, path := ndtest.NewManager(t), exportedPath(name)
	p, err := open(t, path, options...).Profile(t.Context(), m, reference.Cases(t, path)[0].Inputs(m)...)
	require.NoError(t, err)
	return p
}

func TestProfileTimesEachOperator(t *testing.T) {
	balanced(t)
	p := profile(t, "mlp", model.WithoutOptimization())
	assert.Equal(t, []string{"linear", "aten::linear", "aten::relu"}, []string{p[0].Name, p[0].Operator, p[1].Operator})
	for _, step := range p {
		assert.Positive(t, step.Time, step.Name)
	}
}

func TestProfileCountsNestedTimeOnce(t *testing.T) {
	start := time.Now()
	p := profile(t, "control")
	var total time.Duration
	for _, step := range p {
		assert.GreaterOrEqual(t, step.Time, time.Duration(0), step.Name)
		total += step.Time
	}
	assert.Less(t, total, time.Since(start))
	assert.Contains(t, p.String(), "plan::if")
}

func TestProfileAdvancesState(t *testing.T) {
	m, path := ndtest.NewManager(t), exportedPath("counter")
	net, cases := open(t, path), reference.Cases(t, path)
	_, err := net.Profile(t.Context(), m, cases[0].Inputs(m)...)
	require.NoError(t, err)
	cases[1].Want.Match(t, "output", predict(t, net, m, cases[1].Inputs(m)...), 1e-5)
}

func TestProfileErrors(t *testing.T) {
	m := ndtest.NewManager(t)
	_, err := open(t, scriptPath("mlp")).Profile(t.Context(), m)
	require.ErrorIs(t, err, errors.ErrUnsupported)

	net := open(t, exportedPath("mlp"))
	_, err = net.Profile(t.Context(), m)
	require.Error(t, err)
	_, err = net.Profile(t.Context(), nil)
	require.Error(t, err)
	require.NoError(t, net.Close())
	_, err = net.Profile(t.Context(), m)
	require.ErrorIs(t, err, model.ErrClosed)
}

func TestProfilePrintsOperatorsSlowestFirst(t *testing.T) {
	p := model.Profile{{Operator: "aten::relu", Time: time.Millisecond}, {Operator: "aten::mm", Time: time.Millisecond}, {Operator: "aten::mm", Time: 2 * time.Millisecond}}
	assert.Equal(t, `operator    steps         ms  share
aten::mm        2      3.000  75.0%
aten::relu      1      1.000  25.0%
total           3      4.000 100.0%
`, p.String())
}
