// Package clients tests package serve with OpenAI's own clients, and with two frameworks. It is a module of its own, so
// that ndtorch does not depend on them. They are slow to compile, so the tests have the build tag "clients": run `make test-clients`.
package clients
