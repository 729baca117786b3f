package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"ichido/tests/proxy"
)

func anyTransform(dice *rand.Rand) transform { return transforms[dice.IntN(len(transforms))] }

// idPrefix starts the transform's group, and its transactional ids.
func (p *pipeline) idPrefix(t transform) string { return fmt.Sprintf("ichido.%s.%s.", p.name, t.name) }

func cutConnections(p *pipeline, dice *rand.Rand) (string, error) {
	cut, err := p.cluster.proxy.Cut(dice, []float64{0.1, 0.3, 1}[dice.IntN(3)])
	return fmt.Sprintf("%d of them", cut), err
}

func delayReplies(p *pipeline, dice *rand.Rand) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), between(dice, second/2, 2*second))
	defer cancel()
	limit := between(dice, second/5, 2*second)
	delayed, err := p.cluster.proxy.Delay(ctx, limit)
	return fmt.Sprintf("%d, by up to %s", delayed, limit), err
}

func dropReply(key kmsg.Key) func(*pipeline, *rand.Rand) (string, error) {
	return func(p *pipeline, dice *rand.Rand) (string, error) {
		ctx, cancel := context.WithTimeout(context.Background(), 15*second)
		defer cancel()
		// Now and then the silence outlasts the transaction's time-out.
		silence := []time.Duration{0, 0, second / 2, 2 * second, 2 * second, 12 * second}[dice.IntN(6)]
		id, err := p.cluster.proxy.DropReply(ctx, proxy.Target{Key: key, IDPart: p.idPrefix(anyTransform(dice))}, silence)
		return fmt.Sprintf("%s, cut after %s", id, silence), err
	}
}

func deliverLate(key kmsg.Key) func(*pipeline, *rand.Rand) (string, error) {
	return func(p *pipeline, dice *rand.Rand) (string, error) {
		ctx, cancel := context.WithTimeout(context.Background(), 15*second)
		defer cancel()
		late, err := p.cluster.proxy.Hold(ctx, proxy.Target{Key: key, IDPart: p.idPrefix(anyTransform(dice))})
		if err != nil {
			return "", err
		}
		if late.Refusal == nil {
			p.journal.anomaly(lateAccepted, "an old %s of %s was applied to a later transaction", key.Name(), late.TransactionalID)
			return late.TransactionalID + ", accepted", nil
		}
		code, _, _ := strings.Cut(late.Refusal.Error(), ":")
		return fmt.Sprintf("%s, refused with %s", late.TransactionalID, code), nil
	}
}

// A brokerPicker returns a node id.
type brokerPicker func(context.Context, *pipeline, *rand.Rand) (int32, error)

func anyBroker(_ context.Context, p *pipeline, dice *rand.Rand) (int32, error) {
	return int32(1 + dice.IntN(len(p.cluster.Brokers))), nil
}

func groupCoordinator(ctx context.Context, p *pipeline, dice *rand.Rand) (int32, error) {
	t, err := p.fleet.api(dice.IntN(regulars)).Transform(anyTransform(dice).name)
	if err != nil {
		return 0, err
	}
	found := p.cluster.client.Admin.FindGroupCoordinators(ctx, t.Status.Group)[t.Status.Group]
	return found.NodeID, found.Err
}

// transactionCoordinator picks one that has a host's transaction open.
func transactionCoordinator(ctx context.Context, p *pipeline, dice *rand.Rand) (int32, error) {
	prefix := p.idPrefix(anyTransform(dice))
	for ctx.Err() == nil {
		listed, _ := p.cluster.client.Admin.ListTransactions(ctx, nil, []string{"Ongoing"}) // a part of the list will do
		open := listed.Sorted()
		if at := slices.IndexFunc(open, func(t kadm.ListedTransaction) bool { return strings.HasPrefix(t.TxnID, prefix) }); at >= 0 {
			return open[at].Coordinator, nil
		}
		time.Sleep(30 * time.Millisecond)
	}
	return 0, errors.New("no transaction was open")
}

func killBroker(pick brokerPicker) func(*pipeline, *rand.Rand) (string, error) {
	return func(p *pipeline, dice *rand.Rand) (string, error) {
		ctx, cancel := context.WithTimeout(context.Background(), 15*second)
		defer cancel()
		id, err := pick(ctx, p, dice)
		if err != nil {
			return "", err
		}
		p.cluster.Brokers[id-1].Kill()
		p.journal.printf("  (broker %d is down)", id)
		time.Sleep(between(dice, 0, 5*second))
		// Back any sooner, it could commit a part of any client's transaction: see checkHastyRestart.
		err = p.cluster.awaitFenced(p.cluster.Brokers[id-1])
		return fmt.Sprintf("broker %d", id), errors.Join(err, p.cluster.revive())
	}
}

func killAllBrokers(p *pipeline, dice *rand.Rand) (string, error) {
	p.cluster.Kill()
	p.journal.printf("  (all brokers are down)")
	time.Sleep(between(dice, 0, 3*second))
	return "all three", p.cluster.revive()
}
