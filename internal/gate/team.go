package gate

import "runtime"

// A team is a locked OS thread that runs calls of more than one token. Any thread
// that enters a parallel region keeps OpenMP workers for good, so only these do.
type team struct {
	jobs    chan Job
	done    chan struct{}
	threads int  // for the job in hand
	busy    bool // guarded by the gate's lock
}

// Job is one native call.
type Job interface {
	// RunOn makes the call with that many threads.
	RunOn(threads int)
}

// teamFor returns an idle team, or nil for one thread. It prefers the oldest, so a later team is only
// used, with fewer threads, while all before it are busy. There are at most Tokens/2.
func (g *Gate) teamFor(threads int) *team {
	if threads == 1 {
		return nil
	}
	for _, t := range g.teams {
		if !t.busy {
			t.busy = true
			return t
		}
	}
	t := &team{jobs: make(chan Job, 1), done: make(chan struct{}, 1), busy: true}
	g.teams = append(g.teams, t)
	go t.serve()
	return t
}

func (t *team) serve() {
	runtime.LockOSThread()
	for job := range t.jobs {
		job.RunOn(t.threads)
		t.done <- struct{}{}
	}
}

// Run runs a job with the grant's threads, and waits for it.
func (g Grant) Run(job Job) {
	if g.team == nil {
		job.RunOn(1)
		return
	}
	g.team.threads = g.Threads
	g.team.jobs <- job
	<-g.team.done
}
