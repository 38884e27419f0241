package hub

import "sync"

// progress sums the downloads that run at once.
type progress struct {
	report func(done, total int64)

	mu          sync.Mutex
	done, total int64
}

// add counts a file in, before any download starts. It returns the function
// that says how many of the file's bytes are there.
func (p *progress) add(size int64) func(reached int64) {
	size = max(size, 0)
	p.total += size
	var last int64
	return func(reached int64) {
		if p.report == nil {
			return
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		if reached > size { // The hub did not give the size.
			p.total += reached - size
			size = reached
		}
		p.done += reached - last
		last = reached
		p.report(p.done, p.total)
	}
}
