package serve

import (
	"context"
	"net/http"
	"sync"

	"github.com/pkg/errors"
	"go.uber.org/atomic"

	"github.com/ndtorch/ndtorch/serve/internal/wire"
)

// Server is an [http.Handler] for OpenAI's routes. It is safe to share, and has nothing to close.
type Server struct {
	routes  *http.ServeMux
	metrics *metrics
	buffers buffers
	working atomic.Int64 // the requests that have a place

	mu       sync.RWMutex
	settings *settings
}

var errNoServer = errors.New("serve: nil or zero-value Server; get one from New")

// New returns a server of at least one model.
func New(options ...Option) (*Server, error) {
	settings, err := newSettings(options)
	if err != nil {
		return nil, err
	}
	s := &Server{routes: http.NewServeMux(), settings: settings}
	s.metrics = newMetrics(s)
	for _, r := range routes {
		s.routes.HandleFunc(r.pattern, func(w http.ResponseWriter, request *http.Request) { s.exchange(w, request, r) })
	}
	return s, nil
}

func (s *Server) valid() bool { return s != nil && s.routes != nil }

// ServeHTTP answers one request. To serve the routes under a prefix, use [http.StripPrefix].
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !s.valid() {
		http.Error(w, errNoServer.Error(), http.StatusInternalServerError)
		return
	}
	s.routes.ServeHTTP(w, r)
}

// Reload replaces all the options with these, and no request fails for it. It returns once the requests that
// use the old models have been computed, so that the caller may close those. After an error, nothing has changed.
func (s *Server) Reload(options ...Option) error {
	if !s.valid() {
		return errors.WithStack(errNoServer)
	}
	fresh, err := newSettings(options)
	if err != nil {
		return err
	}
	s.mu.Lock()
	old := s.settings
	s.settings = fresh
	s.mu.Unlock()
	old.working.Wait()
	return nil
}

func (s *Server) current() *settings {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.settings
}

// work calls do in one of the server's places, with models that stay open until it returns. It must not wait for its client.
func (s *Server) work(ctx context.Context, do func(context.Context, *settings) error) error {
	s.mu.RLock()
	now := s.settings
	now.working.Add(1)
	s.mu.RUnlock()
	defer now.working.Done()

	if !s.takePlace(now.limits.Requests) {
		return wire.Errorf(http.StatusTooManyRequests, "rate_limit_exceeded", "the server is at its limit of %d requests; try again shortly", now.limits.Requests)
	}
	defer s.working.Dec()
	timed, cancel := context.WithTimeout(ctx, now.limits.WorkTime)
	defer cancel()
	err := do(timed, now)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return wire.Errorf(http.StatusGatewayTimeout, "timeout", "the request took more than the server's limit of %v; ask for less at a time", now.limits.WorkTime)
	}
	return err
}

func (s *Server) takePlace(places int) bool {
	for {
		taken := s.working.Load()
		if taken >= int64(places) {
			return false
		} else if s.working.CompareAndSwap(taken, taken+1) {
			return true
		}
	}
}
