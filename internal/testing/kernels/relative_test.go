package kernels

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ndtorch/ndtorch/internal/compile/build"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

const bucketCount = 9

// relative has a key and a query for each head and bucket, and the bucket of each distance.
type relative struct {
	keys, queries []float32
	buckets       []int
}

func randomRelative(r *rand.Rand) *relative {
	small := func() []float32 { // Their products are not scaled.
		numbers := uniform(r, heads*bucketCount*features)
		for i := range numbers {
			numbers[i] /= 8
		}
		return numbers
	}
	buckets := make([]int, 2*70+1)
	for i := range buckets {
		buckets[i] = r.IntN(bucketCount)
	}
	return &relative{small(), small(), buckets}
}

func (r *relative) in(b *build.Builder) *build.Relative {
	var buckets []float32
	for _, bucket := range r.buckets {
		buckets = append(buckets, float32(bucket))
	}
	return &build.Relative{
		Keys:    b.Constant("keys", r.keys, heads, bucketCount, features),
		Queries: b.Constant("queries", r.queries, heads, bucketCount, features),
		Buckets: b.Constant("buckets", buckets, len(buckets)).To(tensor.Int64),
	}
}

func (r *relative) score(head, distance int, query, key []float32) (score float64) {
	at := (head*bucketCount + r.buckets[min(max(len(r.buckets)/2+distance, 0), len(r.buckets)-1)]) * features
	for i := range features {
		score += float64(query[i])*float64(r.keys[at+i]) + float64(key[i])*float64(r.queries[at+i])
	}
	return score
}

func TestRelativePositionsThatDoNotFitAreRefused(t *testing.T) {
	for want, buckets := range map[string][]int{"have the shapes": {0, 0}, "in none of the 9 buckets": {0, bucketCount, 0}, "in none of": {-1}} {
		r, c := randomRelative(rand.New(rand.NewPCG(1, 1))), newCall(t)
		r.buckets = buckets
		x := c.rows(slices.Repeat([]float32{1}, width), width)
		_, err := c.run(scoring{relative: r}.in(c.Builder).Apply(x, x, x, build.Texts{IDs: x, Lengths: c.ints([]int{1})}))
		assert.ErrorContains(t, err, want)
	}
}
