package proxy

import (
	"context"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Hold is tested against real brokers, by the controls of the chaos command.

// rig is a client, the proxy, and a server that answers each request with its correlation id.
type rig struct {
	*Proxy
	client net.Conn
	served atomic.Int32
}

func newRig(t *testing.T) *rig {
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	server, err := net.Listen("tcp", "127.0.0.1:0")
	must(err)
	r := &rig{Proxy: New()}
	t.Cleanup(func() { server.Close(); r.Close() })
	go func() {
		conn, err := server.Accept()
		for err == nil {
			var frame []byte
			if frame, err = readFrame(conn); err == nil {
				r.served.Add(1)
				_, err = conn.Write(append([]byte{0, 0, 0, 4}, frame[8:12]...))
			}
		}
	}()
	front, err := r.Forward(server.Addr().String())
	must(err)
	r.client, err = net.Dial("tcp", front)
	must(err)
	must(r.commit("anyone", 1))
	return r
}

func (r *rig) commit(id string, version int16) error {
	request := &kmsg.EndTxnRequest{Version: version, TransactionalID: id, Commit: true}
	if _, err := r.client.Write(kmsg.NewRequestFormatter().AppendRequest(nil, request, 7)); err != nil {
		return err
	}
	_, err := readFrame(r.client)
	return err
}

// during returns once the fault is in place, with the way to learn its result.
func (r *rig) during(fault func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- fault() }()
	for installed := 0; installed == 0; time.Sleep(time.Millisecond) {
		r.mu.Lock()
		installed = len(r.hooks)
		r.mu.Unlock()
	}
	return result
}

func TestDroppedReplyIsCarriedOutButNeverHeard(t *testing.T) {
	for _, version := range []int16{1, 3} { // before and since flexible headers
		r := newRig(t)
		result := r.during(func() error {
			_, err := r.DropReply(t.Context(), Target{kmsg.EndTxn, "victim"}, 0)
			return err
		})
		if err := r.commit("bystander", version); err != nil {
			t.Fatalf("another id's reply was lost: %v", err)
		}
		if r.commit("the.victim.0", version) == nil || <-result != nil || r.served.Load() != 3 {
			t.Errorf("version %d: want the request served and its reply lost; %d were served", version, r.served.Load())
		}
	}
}

func TestAmbushStrikesBeforeTheRequestArrives(t *testing.T) {
	r := newRig(t)
	var servedThen int32
	result := r.during(func() error {
		return r.Ambush(t.Context(), Target{kmsg.EndTxn, "victim"}, func() { servedThen = r.served.Load() })
	})
	if r.commit("victim", 1) != nil || <-result != nil || servedThen != 1 {
		t.Errorf("want a strike after one request, and the second answered; it came after %d", servedThen)
	}
}

func TestCutClosesConnections(t *testing.T) {
	r := newRig(t)
	if cut, err := r.Cut(rand.New(rand.NewPCG(1, 0)), 1); cut != 1 || err != nil || r.commit("anyone", 1) == nil {
		t.Errorf("want the one connection dead; cut %d, %v", cut, err)
	}
}

func TestFaultsWithNothingToActOnSaySo(t *testing.T) {
	p, target := New(), Target{kmsg.EndTxn, ""}
	over, cancel := context.WithCancel(t.Context())
	cancel()
	_, cut := p.Cut(rand.New(rand.NewPCG(1, 0)), 1)
	_, delay := p.Delay(over, time.Second)
	_, drop := p.DropReply(over, target, 0)
	_, hold := p.Hold(over, target)
	for i, err := range []error{cut, delay, drop, hold, p.Ambush(over, target, func() {})} {
		if err == nil {
			t.Errorf("fault %d claims an effect", i)
		}
	}
}
