package hub

import (
	"context"
	"net/http"
	"regexp"
	"strconv"
	"time"

	"github.com/pkg/errors"
)

// transient marks a failure that may not happen again.
type transient struct {
	error
	wait time.Duration // what the server asked for
}

func (t transient) Unwrap() error { return t.error }

type retryPolicy struct {
	attempts  int
	firstWait time.Duration // doubled for each later one
	maxWait   time.Duration // A server that asks for more is not waited for.
}

// patient waits out the window of the hub's rate limits.
var patient = retryPolicy{attempts: 5, firstWait: 500 * time.Millisecond, maxWait: 5 * time.Minute}

// hurried returns the policy of a program that has its model, and should not wait for a hub that is failing.
func (p retryPolicy) hurried(attempts int) retryPolicy {
	return retryPolicy{attempts: attempts, firstWait: p.firstWait, maxWait: p.firstWait}
}

// do calls try until it succeeds, fails for good, or has failed too often in a
// row. A try that advanced starts the count again, so a long download outlasts a poor line.
func (p retryPolicy) do(ctx context.Context, try func() (advanced bool, err error)) error {
	for failures := 0; ; failures++ {
		advanced, err := try()
		if advanced {
			failures = 0
		}
		var failure transient
		if !errors.As(err, &failure) || failures+1 >= p.attempts || failure.wait > p.maxWait {
			return err
		}
		if err := sleep(ctx, max(failure.wait, p.firstWait<<failures)); err != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// spentLimit matches the hub's RateLimit header when no requests remain, as in `"api";r=0;t=55`.
var spentLimit = regexp.MustCompile(`\br\s*=\s*0\s*;\s*t\s*=\s*(\d+)`)

// askedWait returns how long a response asks us to stay away.
func askedWait(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	if match := spentLimit.FindStringSubmatch(header.Get("RateLimit")); match != nil && value == "" {
		value = match[1]
	}
	if at, err := http.ParseTime(value); err == nil {
		return time.Until(at)
	}
	seconds, _ := strconv.ParseUint(value, 10, 32)
	return time.Duration(seconds) * time.Second
}
