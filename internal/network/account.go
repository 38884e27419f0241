package network

import (
	"context"

	"go.uber.org/atomic"
)

// An Account goes with one call of a pipeline, for a server whose clients each have their own wishes and their own count of tokens.
type Account struct {
	// Truncate, unless nil, says whether a text past the limit is cut or refused, whatever the pipeline was loaded with.
	Truncate *bool
	// Tokens counts those that the call gave to the network.
	Tokens atomic.Int64
}

type accountKey struct{}

// In returns the context for the call.
func (a *Account) In(ctx context.Context) context.Context {
	return context.WithValue(ctx, accountKey{}, a)
}

// AccountOf returns a call's account, or one that nobody reads.
func AccountOf(ctx context.Context) *Account {
	if ctx != nil {
		if a, ok := ctx.Value(accountKey{}).(*Account); ok {
			return a
		}
	}
	return new(Account)
}

// BadInput is an error that is the fault of what a pipeline was given, and not of its model or the machine.
type BadInput struct{ Err error }

func (b BadInput) Error() string { return b.Err.Error() }
func (b BadInput) Unwrap() error { return b.Err }
