package gate

import "time"

// The order of admission is fair queuing by core time. Each source of calls has an account of what it
// has used, and the waiting source that has used least goes next. A source that begins to wait is raised
// to the level, which is what the others had used when they were last served, so rest earns no credit.

// coreTime is threads times microseconds. In nanoseconds, a large machine would overflow it in a year.
type coreTime int64

// horizon is the most that an estimate can put a call back in the order, so a wrong one does little
// harm. It is also the estimate for a source that has not yet ended a call.
const horizon coreTime = 10_000

// mostOwed is how long a seat may have all the cores, to make up for the time that it has waited.
const mostOwed coreTime = 500_000

// costOf is never zero, so no source can be served for ever without paying.
func costOf(threads int, held time.Duration) coreTime {
	return coreTime(threads) * coreTime(max(1, held.Microseconds()))
}

// account is all that the order knows of a source.
type account struct {
	used    coreTime // with an estimate for each call that is running
	typical coreTime // a moving average of its calls; 0 until one has ended
}

func (a account) estimate() coreTime {
	if a.typical == 0 {
		return horizon
	}
	return a.typical
}

// rank is lowest for the source that goes next. Of two that are about level, that is the cheaper.
func (a account) rank() coreTime { return a.used + min(a.estimate(), horizon) }

// joined returns the account of a source that had no call waiting, and now has one.
func (a account) joined(level coreTime) account {
	a.used = max(a.used, level)
	return a
}

// charged returns the account and the level once a call has started. The estimate is paid at once,
// or a source would take every core that came free before its first call ended.
func (a account) charged(level coreTime) (account, coreTime) {
	level = max(level, a.used)
	a.used += a.estimate()
	return a, level
}

// settled returns the account once a call's cost has replaced the estimate that it paid. A refund
// stops a horizon below the level, as far back as a waiting source can be. The estimate may itself
// have raised the level, and a full refund would then be credit against every newcomer.
func (a account) settled(level, paid, cost coreTime) account {
	a.used = max(a.used+cost-paid, min(a.used, level-horizon))
	if a.typical == 0 {
		a.typical = cost
	}
	a.typical += (cost - a.typical) / 4
	return a
}
