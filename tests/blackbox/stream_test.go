package blackbox

import (
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/harness"
)

// stream feeds a topic in the background, so that whatever a test does happens under load.
type stream struct {
	w    *world
	stop func()
	sent []*kgo.Record
	err  error
}

// startStream writes next(0), next(1) and so on, up to a thousand records a second.
func (w *world) startStream(topic string, next func(i int) *kgo.Record) *stream {
	return w.startStreamFrom(w.kafka, topic, next)
}

func (w *world) startStreamFrom(producer harness.Producer, topic string, next func(i int) *kgo.Record) *stream {
	const burst, most = 20, 200_000
	stopping, stopped := make(chan struct{}), make(chan struct{})
	s := &stream{w: w, stop: sync.OnceFunc(func() { close(stopping); <-stopped })}
	w.t.Cleanup(s.stop)
	go func() {
		defer close(stopped)
		for s.err == nil && len(s.sent) < most {
			for range burst {
				s.sent = append(s.sent, next(len(s.sent)))
			}
			s.err = producer.Produce(addressed(topic, s.sent[len(s.sent)-burst:])...)
			select {
			case <-stopping:
				return
			case <-time.After(20 * time.Millisecond):
			}
		}
	}()
	return s
}

// finish stops the stream, and returns all that it wrote.
func (s *stream) finish() []*kgo.Record {
	s.w.t.Helper()
	s.stop()
	noError(s.w.t, s.err)
	return s.sent
}

// roundRobin numbers records without keys, and deals them out over the partitions.
func roundRobin(partitions int) func(int) *kgo.Record {
	return func(i int) *kgo.Record {
		return &kgo.Record{Partition: int32(i % partitions), Value: fmt.Append(nil, i)}
	}
}

// wantCopy requires that out holds just what in does, partition by partition and in order.
func (w *world) wantCopy(in, out string) {
	w.t.Helper()
	placed := func(topic string) (lines []string) {
		for _, r := range w.read(topic) {
			lines = append(lines, fmt.Sprintf("partition %d: %s", r.Partition, r.Value))
		}
		return lines
	}
	want := placed(in)
	if len(want) == 0 {
		w.t.Fatalf("%s is empty, so there is nothing to compare", in)
	}
	wantList(w.t, out, placed(out), want)
}
