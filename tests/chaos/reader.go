package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/chaos/checker"
	"ichido/tests/harness"
)

// reader follows all of a workload's topics as a downstream application would, and feeds the checker.
type reader struct {
	admin    *harness.Client
	consumer *kgo.Client
	topics   [checker.Streams]string

	mu      sync.Mutex
	next    [checker.Streams][partitions]int64 // offsets
	pulses  [checker.Streams][partitions]pulse
	lastErr error
}

// pulse is the latest news of one partition of a transform's work.
type pulse struct {
	seq        uint32
	revision   int
	at         time.Time
	longestGap time.Duration
}

func startReader(client *harness.Client, streams map[string]checker.Stream, into *checker.Checker) (*reader, error) {
	// Markers are kept because a partition's last offset is usually one.
	consumer, err := client.New(kgo.ConsumeTopics(slices.Collect(maps.Keys(streams))...),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(),
		kgo.RetryBackoffFn(func(int) time.Duration { return 250 * time.Millisecond }))
	if err != nil {
		return nil, err
	}
	r := &reader{admin: client, consumer: consumer}
	for topic, stream := range streams {
		r.topics[stream] = topic
	}
	go func() {
		for {
			fetches := consumer.PollFetches(context.Background())
			if fetches.IsClientClosed() {
				return
			}
			r.mu.Lock()
			fetches.EachPartition(func(p kgo.FetchTopicPartition) {
				if p.Err != nil {
					r.lastErr = p.Err
				}
				r.take(streams[p.Topic], p.Records, into)
			})
			r.mu.Unlock()
		}
	}()
	return r, nil
}

func (r *reader) take(stream checker.Stream, records []*kgo.Record, into *checker.Checker) {
	now := time.Now()
	for _, record := range records {
		r.next[stream][record.Partition] = record.Offset + 1
		if record.Attrs.IsControl() {
			continue
		}
		p := &r.pulses[stream][record.Partition]
		if stream == checker.Counts {
			// Every task of count writes to every partition, so it is the key that tells which has worked.
			p = &r.pulses[stream][murmur2.Partition(record, partitions)]
		}
		if !p.at.IsZero() {
			p.longestGap = max(p.longestGap, now.Sub(p.at))
		}
		id, _ := checker.ParseID(record.Value)
		p.seq, p.revision, p.at = id.Seq, stampedRevision(record), now
		into.Observe(checker.Record{
			Stream: stream, Partition: record.Partition, Offset: record.Offset, Value: record.Value, Revision: p.revision,
		})
	}
}

var murmur2 = kgo.StickyKeyPartitioner(nil).ForTopic("")

const revisionHeader = "ichido.revision"

func stampedRevision(record *kgo.Record) int {
	for _, header := range slices.Backward(record.Headers) {
		if header.Key == revisionHeader {
			revision, _ := strconv.Atoi(string(header.Value)) // the checker objects to 0
			return revision
		}
	}
	return 0
}

func (r *reader) pulsesOf(stream checker.Stream) [partitions]pulse {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.pulses[stream]
}

func (r *reader) forgetGaps(stream checker.Stream) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for partition := range partitions {
		r.pulses[stream][partition].longestGap = 0
	}
}

// readToEnd waits until the reader has passed a stream's true end, and so any open transaction.
func (r *reader) readToEnd(stream checker.Stream) error {
	return harness.Wait(harness.Patience, "the end of "+r.topics[stream], func() error {
		ends, err := r.admin.EndOffsets(r.topics[stream])
		if err != nil {
			return err
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		for partition, next := range r.next[stream] {
			if end, listed := ends[int32(partition)]; !listed || next < end {
				return fmt.Errorf("partition %d is read to %d of %d (last fetch error: %v)", partition, next, end, r.lastErr)
			}
		}
		return nil
	})
}

func (r *reader) close() { r.consumer.Close() }
