package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A fault says what it did, or returns an error if it had no effect. Its choices come from dice.
type fault struct {
	name   string
	inject func(p *pipeline, dice *rand.Rand) (detail string, err error)
	// lasts is its usual length. It is not begun if that would overrun the run.
	lasts time.Duration
	// hasPrelude says that it begins with a join or a kill, which counts as a fault of its own.
	hasPrelude bool
}

// A lane deals faults from its deck, reshuffled when it runs out, and injects them one at a time.
// Lanes run side by side, so faults overlap.
type lane struct {
	name           string
	minGap, maxGap time.Duration
	deck           []fault
}

const second = time.Second

var crashPoints = []string{"after-produce", "after-send-offsets", "during-commit", "after-commit"}

var (
	killFault = fault{name: "kill", inject: killHost}

	hostLane = lane{"hosts", second / 2, 2 * second, []fault{
		killFault, killFault,
		{name: "kill-and-wipe", inject: killAndWipeHost},
		{name: "stop-and-start", inject: stopAndStartHost},
		crashAt(crashPoints[0]), crashAt(crashPoints[1]), crashAt(crashPoints[2]), crashAt(crashPoints[3]),
	}}
	memberLane = lane{"members", second, 4 * second, []fault{
		{name: "zombie", inject: freezeHost, lasts: 12 * second},
		{name: "leave", inject: visit((*pipeline).terminate), lasts: 5 * second, hasPrelude: true},
		{name: "lost-for-good", inject: visit(loseForGood), lasts: 5 * second, hasPrelude: true},
	}}
	networkLane = lane{"network", second / 4, 3 * second / 2, []fault{
		{name: "cut-connections", inject: cutConnections},
		{name: "delay-replies", inject: delayReplies},
		{name: "drop-produce-reply", inject: dropReply(kmsg.Produce)},
		{name: "drop-offsets-reply", inject: dropReply(kmsg.TxnOffsetCommit)},
		{name: "drop-commit-reply", inject: dropReply(kmsg.EndTxn)},
		{name: "late-offsets", inject: deliverLate(kmsg.TxnOffsetCommit)},
		{name: "late-commit", inject: deliverLate(kmsg.EndTxn)},
	}}
	brokerLane = lane{"brokers", 10 * second, 30 * second, []fault{
		{name: "kill-broker", inject: killBroker(anyBroker), lasts: 12 * second},
		{name: "kill-group-coordinator", inject: killBroker(groupCoordinator), lasts: 12 * second},
		{name: "kill-transaction-coordinator", inject: killBroker(transactionCoordinator), lasts: 12 * second},
		{name: "kill-all-brokers", inject: killAllBrokers, lasts: 25 * second},
	}}
	leaderLane = lane{"leaders", 3 * second, 9 * second, []fault{
		{name: "move-leaders", inject: moveLeaders},
		{name: "refuse-writes", inject: refuseWrites},
	}}
	// What an operator does is counted apart from the faults.
	operatorLane = lane{"operator", 2 * second, 4 * second, []fault{
		{name: "swap", inject: swap},
		{name: "swap", inject: swap},
		{name: "rollback", inject: rollBack},
		{name: "redrive", inject: redriveLetters},
	}}

	lanes = []lane{hostLane, memberLane, networkLane, brokerLane, operatorLane, leaderLane}
)

type step struct {
	fault
	gap  time.Duration // before it
	dice *rand.Rand
}

// deal gives enough steps to fill the time. The same seed always gives the same steps.
func (l lane) deal(seed uint64, index int, length time.Duration) []step {
	dice := rand.New(rand.NewPCG(seed, uint64(index)))
	var steps []step
	for filled := time.Duration(0); ; {
		for _, card := range dice.Perm(len(l.deck)) {
			gap := between(dice, l.minGap, l.maxGap)
			if filled += gap; filled > length {
				return steps
			}
			steps = append(steps, step{l.deck[card], gap, rand.New(rand.NewPCG(dice.Uint64(), 0))})
		}
	}
}

func between(dice *rand.Rand, least, most time.Duration) time.Duration {
	return (least + time.Duration(dice.Int64N(int64(most-least)))).Truncate(100 * time.Millisecond)
}

func describe(steps []step) string {
	words := make([]string, len(steps))
	for i, s := range steps {
		words[i] = fmt.Sprintf("+%.1f %s", s.gap.Seconds(), s.name)
	}
	return strings.Join(words, ", ")
}
