package proxy

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Late is what came of a request that was held back.
type Late struct {
	TransactionalID string
	// Refusal is the broker's answer. Nil means that it applied the request to the wrong transaction.
	Refusal error
}

// Hold reproduces KAFKA-17754. It keeps the next EndTxn or TxnOffsetCommit from the broker and cuts
// off the client, which has to retry. Once the same transactional id is in a later transaction, with
// records written, it stops that at the worst moment and delivers the old request:
//
//   - an EndTxn just before the new offsets, so that the records would commit without them;
//   - a TxnOffsetCommit just before the new EndTxn, so that old offsets would replace the new ones.
func (p *Proxy) Hold(ctx context.Context, target Target) (Late, error) {
	h := &hold{target: target, worstMoment: kmsg.EndTxn, reached: make(chan struct{}), done: make(chan struct{})}
	if target.Key == kmsg.EndTxn {
		h.worstMoment = kmsg.TxnOffsetCommit
	}
	defer h.finish()
	defer p.install(&hook{onRequest: h.onRequest})()

	select {
	case <-h.reached:
	case <-ctx.Done():
		h.mu.Lock()
		defer h.mu.Unlock()
		if h.phase == waiting {
			return Late{}, fmt.Errorf("no %s came by", target.Key.Name())
		}
		return Late{}, fmt.Errorf("%s began no further transaction", h.held.transactionalID)
	}
	writes := func(r request) bool { return r.key == kmsg.Produce && r.transactionalID == h.held.transactionalID }
	for p.unanswered(writes) && ctx.Err() == nil {
		time.Sleep(time.Millisecond)
	}
	return h.release()
}

type phase int

const (
	waiting  phase = iota // for a request to hold
	retrying              // the held request's transaction is not over
	between               // transactions
	writing               // a later transaction has sent records
	finished
)

type hold struct {
	target      Target
	worstMoment kmsg.Key
	reached     chan struct{} // closed at the worst moment
	done        chan struct{} // closed to let the client go on

	mu    sync.Mutex
	phase phase
	held  request
	link  *link
	reply <-chan []byte
}

func (h *hold) onRequest(l *link, r request) bool {
	h.mu.Lock()
	before := h.phase
	switch {
	case h.phase == waiting && h.target.matches(r):
		h.phase, h.held, h.link, h.reply = retrying, r, l, l.abandon(r)
	case h.phase == waiting, h.phase == finished, r.transactionalID != h.held.transactionalID:
	case h.phase == writing && r.key == h.worstMoment:
		h.phase = finished
	case r.key == kmsg.EndTxn, r.key == kmsg.InitProducerID:
		h.phase = between
	case h.phase == between && r.key == kmsg.Produce:
		h.phase = writing
	}
	after := h.phase
	h.mu.Unlock()

	if before == writing && after == finished {
		close(h.reached)
		<-h.done
	}
	return before != waiting || after == waiting
}

func (h *hold) release() (Late, error) {
	if _, err := h.link.broker.Write(h.held.frame); err != nil {
		return Late{}, fmt.Errorf("the held request's broker has gone: %w", err)
	}
	select {
	case frame, answered := <-h.reply:
		if !answered {
			return Late{}, errors.New("the held request's broker hung up")
		}
		code, err := h.held.errorCode(frame)
		return Late{h.held.transactionalID, kerr.ErrorForCode(code)}, err
	case <-time.After(10 * time.Second):
		return Late{}, errors.New("the held request got no answer")
	}
}

func (h *hold) finish() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.phase = finished
	if h.link != nil {
		h.link.cut()
	}
	close(h.done)
}
