package state

// Keys returns for how many keys the pool has blocks.
func (p *Pool) Keys() int { return len(p.roots) }
