package proxy

import (
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Stall lets brokers carry out the requests that match, but keeps back the replies, and all that
// follows them on their connections, until release is called. That may be called more than once.
func (p *Proxy) Stall(matches func(kmsg.Request) bool) (release func()) {
	type exchange struct {
		link        *link
		correlation int32
	}
	var chosen sync.Map
	released := make(chan struct{})
	remove := p.install(&hook{
		onRequest: func(l *link, r request) bool {
			if body, err := r.decode(); err == nil && matches(body) {
				chosen.Store(exchange{l, r.correlation}, true)
			}
			return true
		},
		onReply: func(l *link, r request) bool {
			if _, stalled := chosen.LoadAndDelete(exchange{l, r.correlation}); stalled {
				<-released
			}
			return true
		},
	})
	return sync.OnceFunc(func() {
		remove()
		close(released)
	})
}
