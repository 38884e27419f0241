package pattern

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func matches(p Pattern, b []byte) (all [][2]int) {
	p.Each(b, func(start, end int) { all = append(all, [2]int{start, end}) })
	return all
}

func TestScannersMatchTheirExpressions(t *testing.T) {
	alphabet := []rune("   '''\r\n\t\u00a0\u3000stTrevmMlLdaé今1２½.!\u0301🙂")
	for source, fast := range scanners {
		slow, err := compileRegex(source)
		require.NoError(t, err)
		random := rand.New(rand.NewPCG(1, 2))
		for range 3000 {
			runes := make([]rune, random.IntN(16))
			for i := range runes {
				runes[i] = alphabet[random.IntN(len(alphabet))]
			}
			b := []byte(string(runes))
			require.Equal(t, matches(slow, b), matches(fast, b), "%s on %q", source, b)
		}
	}
}
