// Package work bounds the time and memory that compiling one grammar takes.
package work

import "github.com/pkg/errors"

// Limit is the work that one grammar may take. A unit stands for a byte of memory or a few
// nanoseconds. Work is counted, not timed, so a busy machine refuses nothing that an idle one takes.
const Limit = 128 << 20

// ErrLimit reports that a budget ran out.
var ErrLimit = errors.New("it is too complex to compile; use fewer alternatives, or simpler patterns with smaller counts")

// Budget counts work. Its zero value has spent nothing. It is not safe to share.
type Budget struct{ spent int }

// Spend counts some work, and returns [ErrLimit] if the total is past the limit.
func (b *Budget) Spend(units int) error {
	b.spent += min(units, Limit+1)
	if b.spent > Limit {
		return ErrLimit
	}
	return nil
}

// Spent returns the total so far.
func (b *Budget) Spent() int { return b.spent }
