package main

import "time"

// brokerShare makes at least a fifth of a seed's faults hit brokers: each of those earns the other
// lanes four turns, which they take in the order in which they asked. Nil puts no bound on them.
type brokerShare chan struct{}

const turnsPerBrokerFault = 4

func newBrokerShare() brokerShare { return make(brokerShare, 1<<16) }

// awaitTurn reports whether a fault of this lane may begin.
func (s brokerShare) awaitTurn(l lane, f fault, deadline time.Time) bool {
	if s == nil || l.name == brokerLane.name || l.name == operatorLane.name {
		return true
	}
	turns := 1
	if f.hasPrelude {
		turns = 2
	}
	for range turns {
		select {
		case <-s:
		case <-time.After(time.Until(deadline)):
			return false
		}
	}
	return true
}

// settle follows each fault. One that had no effect gives a turn back.
func (s brokerShare) settle(l lane, tookEffect bool) {
	switch {
	case s == nil || l.name == operatorLane.name:
	case l.name == brokerLane.name && tookEffect:
		for range turnsPerBrokerFault {
			s <- struct{}{}
		}
	case l.name != brokerLane.name && !tookEffect:
		s <- struct{}{}
	}
}
