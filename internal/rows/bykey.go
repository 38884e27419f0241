package rows

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// ByKey gives each run of items that share a key, such as the documents for one query, to one call.
// Many calls run at once, so that a [Packer] behind them can merge the short ones.
func ByKey[T, R any](ctx context.Context, keys []string, items []T, call func(context.Context, string, []T) ([]R, error)) ([]R, error) {
	const atOnce = 32
	results := make([]R, len(items))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for next := 0; next < len(items); {
		begin, end := next, next+1
		for end < len(items) && keys[end] == keys[begin] {
			end++
		}
		next = end
		group.Go(func() error {
			some, err := call(ctx, keys[begin], items[begin:end])
			copy(results[begin:end], some)
			return err
		})
	}
	return results, group.Wait()
}
