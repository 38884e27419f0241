// Package sweep is a test: it calls every ATen operator that NDManager.Call accepts
// with ordinary wrong arguments, in child processes, and reports each call that
// kills the process, hangs, exhausts memory or changes an argument.
//
// `go test` runs a quick form, and `make sweep` the whole.
package sweep
