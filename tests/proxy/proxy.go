// Package proxy stands between Kafka clients and brokers on loopback, and mistreats chosen requests
// and replies. It rewrites no address: each broker must advertise its proxy address on the listener
// that the proxy forwards to.
package proxy

import (
	"bufio"
	"encoding/binary"
	"net"
	"slices"
	"sync"
)

// Proxy forwards faithfully, except while one of its fault methods runs.
type Proxy struct {
	mu        sync.Mutex
	listeners []net.Listener
	links     map[*link]bool
	hooks     []*hook
}

// A hook sees every request and reply while a fault runs, on its link's goroutines.
// It may block to delay the frame, and returns false to withhold it.
type hook struct {
	onRequest func(*link, request) bool
	onReply   func(*link, request) bool
}

// link is a client's connection and its twin to the broker.
type link struct {
	client, broker net.Conn

	mu      sync.Mutex
	pending map[int32]request
	// orphaned is set when the broker's side is to outlive the client's; it gets the replies.
	orphaned *orphan
}

type orphan struct {
	correlation int32
	reply       chan []byte // closed with the connection
}

func New() *Proxy { return &Proxy{links: map[*link]bool{}} }

// Forward listens on a free loopback port for one broker, and returns that address.
func (p *Proxy) Forward(broker string) (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	p.mu.Lock()
	p.listeners = append(p.listeners, listener)
	p.mu.Unlock()
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(client, broker)
		}
	}()
	return listener.Addr().String(), nil
}

func (p *Proxy) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, listener := range p.listeners {
		listener.Close()
	}
	for l := range p.links {
		l.cut()
	}
}

func (p *Proxy) serve(client net.Conn, address string) {
	defer client.Close()
	broker, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	l := &link{client: client, broker: broker, pending: map[int32]request{}}
	p.mu.Lock()
	p.links[l] = true
	p.mu.Unlock()

	go p.pumpRequests(l)
	p.pumpReplies(l)

	l.cut()
	if orphan := l.orphan(); orphan != nil {
		close(orphan.reply)
	}
	p.mu.Lock()
	delete(p.links, l)
	p.mu.Unlock()
}

func (p *Proxy) pumpRequests(l *link) {
	from := bufio.NewReader(l.client)
	for {
		frame, err := readFrame(from)
		if err != nil {
			break
		}
		r := parseRequest(frame)
		if !p.ask(func(h *hook) bool { return h.onRequest == nil || h.onRequest(l, r) }) {
			if l.orphan() != nil {
				return
			}
			continue
		}
		r.frame = nil
		l.mu.Lock()
		l.pending[r.correlation] = r
		l.mu.Unlock()
		if _, err := l.broker.Write(frame); err != nil {
			break
		}
	}
	l.cut()
}

func (p *Proxy) pumpReplies(l *link) {
	from := bufio.NewReader(l.broker)
	for {
		frame, err := readFrame(from)
		if err != nil {
			return
		}
		correlation := int32(binary.BigEndian.Uint32(frame[4:]))
		l.mu.Lock()
		r := l.pending[correlation]
		delete(l.pending, correlation)
		l.mu.Unlock()
		r.reply = frame
		if orphan := l.orphan(); orphan != nil {
			if correlation == orphan.correlation {
				orphan.reply <- frame
				return
			}
		} else if p.ask(func(h *hook) bool { return h.onReply == nil || h.onReply(l, r) }) {
			// A client that has gone is noticed by pumpRequests.
			_, _ = l.client.Write(frame)
		}
	}
}

// ask reports whether every hook lets a frame pass.
func (p *Proxy) ask(passes func(*hook) bool) bool {
	p.mu.Lock()
	hooks := p.hooks
	p.mu.Unlock()
	return !slices.ContainsFunc(hooks, func(h *hook) bool { return !passes(h) })
}

func (p *Proxy) install(h *hook) (remove func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hooks = append(slices.Clone(p.hooks), h)
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.hooks = slices.DeleteFunc(slices.Clone(p.hooks), func(other *hook) bool { return other == h })
	}
}

func (l *link) cut() {
	l.client.Close()
	l.broker.Close()
}

func (l *link) orphan() *orphan {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.orphaned
}

// abandon cuts off the client, but keeps the broker's side open for one last request.
func (l *link) abandon(last request) <-chan []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.orphaned = &orphan{last.correlation, make(chan []byte, 1)}
	l.client.Close()
	return l.orphaned.reply
}

// unanswered reports whether a broker has yet to answer a matching request.
func (p *Proxy) unanswered(matches func(request) bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		l.mu.Lock()
		found := false
		for _, r := range l.pending {
			found = found || matches(r)
		}
		l.mu.Unlock()
		if found {
			return true
		}
	}
	return false
}
