package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"ichido/tests/harness"
	"ichido/tests/proxy"
)

var transactionSteps = []kmsg.Key{kmsg.Produce, kmsg.TxnOffsetCommit, kmsg.EndTxn}

// claim locks a regular host for one fault.
func (p *pipeline) claim(dice *rand.Rand) *member {
	m := p.fleet.claim(dice.IntN(regulars))
	p.reviveIfFallen(m)
	return m
}

// signalMidTransaction signals a host at the moment when the proxy has a request of that kind from it.
func (p *pipeline) signalMidTransaction(m *member, at kmsg.Key, signal syscall.Signal, patience time.Duration) error {
	id, err := m.id()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var signalErr error
	err = p.cluster.proxy.Ambush(ctx, proxy.Target{Key: at, IDPart: id}, func() { signalErr = m.Signal(signal) })
	return errors.Join(err, signalErr)
}

// kill strikes in a transaction if the host soon begins one, and otherwise wherever it is.
func (p *pipeline) kill(m *member, dice *rand.Rand) (string, error) {
	at := transactionSteps[dice.IntN(len(transactionSteps))]
	detail := fmt.Sprintf("%s, as it sent %s", m.name, at.Name())
	if p.signalMidTransaction(m, at, syscall.SIGKILL, 2*second) != nil {
		if !m.Running() {
			p.reviveIfFallen(m)
			m.Kill()
			return "", os.ErrProcessDone
		}
		detail = m.name + ", outside a transaction"
	}
	m.Kill()
	return detail, nil
}

func killHost(p *pipeline, dice *rand.Rand) (string, error) {
	m := p.claim(dice)
	defer m.Unlock()
	detail, err := p.kill(m, dice)
	time.Sleep(between(dice, 0, second))
	return detail, errors.Join(err, m.start())
}

func killAndWipeHost(p *pipeline, dice *rand.Rand) (string, error) {
	m := p.claim(dice)
	defer m.Unlock()
	detail, err := p.kill(m, dice)
	return detail, errors.Join(err, m.Wipe(), m.start())
}

func stopAndStartHost(p *pipeline, dice *rand.Rand) (string, error) {
	m := p.claim(dice)
	defer m.Unlock()
	if err := m.WaitHealthy(); err != nil {
		return "", err
	}
	err := p.terminate(m)
	time.Sleep(between(dice, 0, 2*second))
	return m.name, errors.Join(err, m.start())
}

// crashAt restarts a host so that it aborts at a named point of one of its first transactions.
func crashAt(point string) fault {
	return fault{name: "crash-" + point, lasts: 4 * second, hasPrelude: true, inject: func(p *pipeline, dice *rand.Rand) (string, error) {
		m := p.claim(dice)
		defer m.Unlock()
		detail, err := p.kill(m, dice)
		p.journal.outcome(killFault.name, detail, err)

		nth, logged := 1+dice.IntN(6), len(m.Log())
		m.Env = []string{fmt.Sprintf("ICHIDO_CRASH_AT=%s:%d", point, nth)}
		if err = m.start(); err == nil {
			_, err = m.WaitExit(30 * second)
		}
		if err == nil && !strings.Contains(m.Log()[logged:], point) {
			p.journal.anomaly(hostDied, "%s, before it reached %s: %s", m.name, point, m.LogTail(3))
			err = errors.New("it died of something else")
		}
		m.Kill()
		m.Env = nil
		return fmt.Sprintf("%s, in transaction %d", m.name, nth), errors.Join(err, m.start())
	}}
}

// freezeHost stops a host in a transaction, for longer than its session (6 s) and that transaction (10 s) may last.
func freezeHost(p *pipeline, dice *rand.Rand) (string, error) {
	m := p.claim(dice)
	defer m.Unlock()
	at, frozen := transactionSteps[dice.IntN(len(transactionSteps))], between(dice, 11*second, 21*second)
	if err := p.signalMidTransaction(m, at, syscall.SIGSTOP, 15*second); err != nil {
		return "", err
	}
	time.Sleep(frozen)
	if err := m.Thaw(); err != nil {
		return "", err
	}
	// No other fault may kill the zombie before it has had its chance to do harm.
	time.Sleep(2 * second)
	return fmt.Sprintf("%s, for %s from its %s", m.name, frozen, at.Name()), nil
}

// visit adds a host to the cluster, and lets it work for a moment before it departs.
func visit(depart func(*pipeline, *member) error) func(*pipeline, *rand.Rand) (string, error) {
	return func(p *pipeline, dice *rand.Rand) (string, error) {
		m := p.fleet.visitor()
		m.Lock()
		defer m.Unlock()
		if err := m.start(); err != nil {
			return "", err
		}
		joinErr := harness.Wait(20*second, m.name+" to be given partitions", m.ownsPartitions)
		p.journal.outcome("join", m.name, joinErr)
		time.Sleep(between(dice, second/2, 2*second))
		p.reviveIfFallen(m)
		return m.name, errors.Join(joinErr, depart(p, m))
	}
}

func loseForGood(_ *pipeline, m *member) error {
	m.off = true
	m.Kill()
	return m.Wipe()
}

func (m *member) ownsPartitions() error {
	view, err := m.API.Cluster()
	if err != nil {
		return err
	}
	for _, host := range view.Hosts {
		if host.ID == view.Host && host.Partitions > 0 {
			return nil
		}
	}
	return errors.New("it has none")
}
