// Package release is a test of the promise made with each release: programs written
// against it still build and run, its commands, flags and variables still work, and
// the files that it wrote still open.
//
// Each folder of testdata/releases is named for a released commit, and holds what
// that commit did. `scripts/fixtures/release.sh COMMIT` adds one.
package release
