package serve

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestFullBuffersCutOffTheSlowestClient(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var all buffers
		var cut []string
		add := func(name string, bytes int64) (*buffer, bool) {
			b := &buffer{cutOff: func() { cut = append(cut, name) }}
			return b, all.grow(b, bytes, 100)
		}
		working, _ := add("working", 30)
		assert.True(t, all.settle(working))
		oldest, _ := add("oldest", 30)
		time.Sleep(grace / 2)
		add("older", 30)
		early, fits := add("early", 30)
		assert.False(t, fits, "nobody has had the time to be slow")
		all.shrink(early, 30)

		time.Sleep(2 * grace)
		_, fits = add("new", 30)
		assert.True(t, fits)
		assert.Equal(t, []string{"oldest"}, cut)
		assert.False(t, all.grow(oldest, 1, 100))
		assert.False(t, all.settle(oldest))
		all.shrink(oldest, 30)
		assert.EqualValues(t, 90, all.size())
	})
}
