package proxy

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Every fault returns an error if it found nothing to act on, and so had no effect.

// Cut closes about this share of all connections, and returns how many.
func (p *Proxy) Cut(random *rand.Rand, share float64) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	cut := 0
	for l := range p.links {
		if l.orphan() == nil && random.Float64() < share {
			l.cut()
			cut++
		}
	}
	if cut == 0 {
		return 0, errors.New("no connection was cut")
	}
	return cut, nil
}

// Delay holds up each reply by a random time below limit until ctx ends, and returns how many.
func (p *Proxy) Delay(ctx context.Context, limit time.Duration) (int, error) {
	var delayed atomic.Int64
	defer p.install(&hook{onReply: func(*link, request) bool {
		delayed.Add(1)
		time.Sleep(rand.N(limit))
		return true
	}})()
	<-ctx.Done()
	if delayed.Load() == 0 {
		return 0, errors.New("no reply came by")
	}
	return int(delayed.Load()), nil
}

// Target selects transactional requests of one type, by a part of their transactional id.
type Target struct {
	Key    kmsg.Key
	IDPart string
}

func (t Target) matches(r request) bool {
	return r.key == t.Key && r.transactionalID != "" && strings.Contains(r.transactionalID, t.IDPart)
}

// DropReply lets a broker carry out the next such request, but the client hears only silence for
// that long, and then loses the connection. It returns the transactional id.
func (p *Proxy) DropReply(ctx context.Context, target Target, silence time.Duration) (string, error) {
	var taken atomic.Bool
	dropped := make(chan string, 1)
	defer p.install(&hook{onReply: func(l *link, r request) bool {
		if !target.matches(r) || taken.Swap(true) {
			return true
		}
		dropped <- r.transactionalID
		time.Sleep(silence)
		l.cut()
		return false
	}})()
	select {
	case id := <-dropped:
		return id, nil
	case <-ctx.Done():
		return "", fmt.Errorf("no reply to %s came by", target.Key.Name())
	}
}

// Ambush calls strike just before the next such request goes on to its broker.
func (p *Proxy) Ambush(ctx context.Context, target Target, strike func()) error {
	var taken atomic.Bool
	struck := make(chan struct{})
	defer p.install(&hook{onRequest: func(_ *link, r request) bool {
		if target.matches(r) && !taken.Swap(true) {
			strike()
			close(struck)
		}
		return true
	}})()
	select {
	case <-struck:
	case <-ctx.Done():
		if !taken.Swap(true) {
			return fmt.Errorf("no %s came by", target.Key.Name())
		}
		<-struck
	}
	return nil
}
