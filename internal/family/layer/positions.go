package layer

import (
	"math"

	"github.com/ndtorch/ndtorch/internal/compile/build"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// mostPlaces bounds the tables that a config's numbers make.
const mostPlaces = 1 << 20

// Sinusoids is the first transformer's table of positions, with all the sines of a row before its cosines.
type Sinusoids struct {
	Rows, Width int
	// Steps is after how many of its frequencies they have fallen to a ten-thousandth.
	Steps int
	// Blank, unless nil, is a row of zeros.
	Blank *int
}

// Apply gives the row of each position.
func (s Sinusoids) Apply(m Module, positions Value) Value {
	if min(s.Rows, s.Steps) < 1 || s.Width%2 != 0 || max(s.Rows, s.Width) > mostPlaces {
		m.Fail("there can be no sinusoids of %d features for %d positions", s.Width, s.Rows)
		return positions
	}
	half := s.Width / 2
	table := m.Computed(m.path+"sinusoids", func(i int) float32 {
		row, column := i/s.Width, i%s.Width
		if s.Blank != nil && row == *s.Blank {
			return 0
		}
		angle := float64(row) * math.Exp(-math.Log(10000)*float64(column%half)/float64(s.Steps))
		if column < half {
			return float32(math.Sin(angle))
		}
		return float32(math.Cos(angle))
	}, s.Rows, s.Width)
	return build.Embedding{Weight: table}.Apply(positions)
}

// Distances is T5's learned score for the distance from a query to a key. Near keys have a bucket each, and far ones
// share them by the logarithm, up to Reach. Unless it is Causal, half of the buckets are for each direction.
type Distances struct {
	Heads, Buckets, Reach int
	Rows                  int // of the table, if it has more than Buckets
	Causal                bool
}

// Scores returns an [Attention]'s ByDistance.
func (d Distances) Scores(m Module) Value {
	side := d.Buckets / 2
	if d.Causal {
		side = d.Buckets
	}
	exact := side / 2
	if exact < 1 || d.Reach <= exact || d.Reach > mostPlaces {
		m.Fail("%d buckets cannot share the distances up to %d", d.Buckets, d.Reach)
		return Value{}
	}
	buckets := m.Computed(m.path+"buckets", func(i int) float32 {
		distance := i - d.Reach
		bucket := max(distance, -distance)
		if bucket >= exact { // Python rounds to float32 at each step, which decides the distances at a bucket's edge.
			far := float32(math.Log(float64(float32(bucket)/float32(exact)))) / float32(math.Log(float64(d.Reach)/float64(exact)))
			bucket = min(side-1, exact+int(far*float32(side-exact)))
		}
		switch {
		case distance > 0 && d.Causal:
			return 0
		case distance > 0:
			return float32(bucket + side)
		}
		return float32(bucket)
	}, 2*d.Reach+1)
	return Embedding{Rows: max(d.Rows, d.Buckets), Width: d.Heads}.Apply(m, buckets.To(tensor.Int64)).Transpose(0, 1).Contiguous()
}
