// Package release is a test of two promises: a program or a command that follows the
// last release's manual still works, and the files that any release wrote still open.
//
// testdata/manual has the last release's code, commands and variables. Each folder of
// testdata/releases is named for a released commit, and holds what that commit wrote.
// `scripts/fixtures/release.sh COMMIT` replaces the first and adds one of the second.
// The files of testdata/models never change, since a job's progress knows them by their bytes.
package release
