package sym

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func at(e *Expr, value float64) float64 {
	return e.Substitute(func(name string) *Expr { return Variable(name, 0) }).Eval([]float64{value})
}

func TestExpressionsFollowPython(t *testing.T) {
	const s = "Symbol('s0', positive=True, integer=True)"
	for text, want := range map[string]float64{ // with every symbol 7
		"Add(Mul(Integer(2), " + s + "), Integer(-1))":           13,
		"FloorDiv(Mul(Integer(-1), " + s + "), Integer(2))":      -4,
		"PythonMod(Integer(-1), " + s + ")":                      6,
		"Max(Integer(1), " + s + ", Integer(3))":                 7,
		"TruncToInt(Mul(Float('1.5', precision=53), " + s + "))": 10,
		"Mul(Rational(1, 2), Pow(" + s + ", Integer(2)))":        24.5,
		"StrictLessThan(" + s + ", int_oo)":                      1,
		"L['x'].size()[0] == (1 + 2*L['y'][0].size()[1] - 8)":    1,
		"(-1) + 10 - 3 - 2":                                      4,
		"2 ** 3 ** 2":                                            512,
		"-2 ** 2":                                                -4,
		"1 < L['k'] < 5":                                         0,
		"not L['k'] % 2 == 0 and 3 // 2 == 1":                    1,
		"math.ceil(torch.sym_float(L['k']) / 2) + 1e-1*10":       5,
		"(1 if L['k'] > 7 else 2 if L['k'] > 6 else 3) * 2":      4,
		"max(0 if L['k'] else math.nan, -1)":                     0,
		"round(2.675, 2) + round(2.5) + round(150, -2)":          204.67,
		"math.cos(L['k'] - 7)":                                   1,
		"min(L['k'], 3) << 2 | 1":                                13,
	} {
		e, err := Parse(text)
		require.NoError(t, err, text)
		assert.InDelta(t, want, at(e, 7), 0, text)
	}
}

func TestMalformedExpressionsAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"":                                "ends early",
		"Add(Integer(1), ":                "ends early",
		"1 2":                             "unexpected",
		"Gamma(3)":                        `unknown function "Gamma"`,
		"floor(1, 2)":                     "wrong number",
		"Symbol('s0":                      "expected",
		strings.Repeat("(", 1000):         "too deeply",
		strings.Repeat("1+1-", 999) + "1": "too deeply",
		strings.Repeat("1", 1<<21):        "limit",
	} {
		_, err := Parse(text)
		assert.ErrorContains(t, err, want, "%.30s", text)
	}
}

func TestLinear(t *testing.T) {
	e, err := Parse("3*(2*s + 1) + 4")
	require.NoError(t, err)
	a, b, ok := e.Linear()
	assert.Equal(t, []any{6.0, 7.0, true}, []any{a, b, ok})
	assert.Equal(t, "(n - 7) // 6", Solve(Symbol("n"), 6, 7).String())

	for _, text := range []string{"s*s", "s // 2"} {
		e, err = Parse(text)
		require.NoError(t, err)
		_, _, ok = e.Linear()
		assert.False(t, ok, text)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("Add(Mul(Integer(2), Symbol('s0', integer=True)), Float('1.5', precision=53))")
	f.Add("not L['x'].size()[0] % 2 == 0 or max(1, -3 ** 2) < 4")
	f.Fuzz(func(t *testing.T, text string) {
		e, err := Parse(text)
		if err != nil {
			return
		}
		at(e, 3)
		e.Linear()
		assert.NotEmpty(t, e.String())
	})
}
