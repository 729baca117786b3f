package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"ichido/tests/harness"
)

// One producer has aborted a record and then committed one. The reply that holds both is held up,
// while another leader serves the log as far as the abort marker. Then the first leads again, and its
// reply comes. librdkafka skips the marker as seen, and so takes the committed record for aborted.
func TestFetchAnsweredAfterLeadershipHasLeftAndReturned(t *testing.T) {
	for attempt := range 3 {
		if answerFetchLate(t, fmt.Sprint("late-fetch-", attempt)) {
			return
		}
	}
	t.Fatal("each time, the host had given up on the fetch before its reply came")
}

// answerFetchLate returns whether the host was still waiting for the reply.
func answerFetchLate(t *testing.T, name string) bool {
	// librdkafka allows no longer a wait than a transaction may take.
	const committedAt, hostPatience = 2, 10 * time.Second
	in, out := name+".in", name+".out"
	c := sharedCluster(t)
	until := func(what string, check func() error) {
		t.Helper()
		must(t, harness.Wait(harness.Patience, what, check))
	}
	lead := func(partition int32, replicas ...int32) (now kadm.TopicDetail) {
		until(fmt.Sprint("broker ", replicas[0], " to lead"), func() error {
			_, electErr := c.elect(t.Context(), kadm.AlterPartitionAssignmentsReq{in: {partition: replicas}})
			topics, err := c.client.Admin.ListTopics(t.Context(), in)
			now = topics[in]
			return errors.Join(electErr, err, harness.Unless(now.Partitions[partition].Leader == replicas[0]))
		})
		return now
	}
	must(t, c.client.CreateTopic(in, 2))
	must(t, c.client.CreateTopic(out, 2))
	// The other partition keeps a connection open, on which the host can hear of new leaders.
	lead(1, 3, 1, 2)
	first := lead(0, 1, 2, 3)
	firstEpoch := first.Partitions[0].LeaderEpoch
	write := func(value string, end func(*harness.Transaction) error) {
		transaction, err := c.client.Begin(in, &kgo.Record{Topic: in, Value: []byte(value)})
		must(t, err)
		must(t, end(transaction))
	}
	write("aborted", (*harness.Transaction).Abort)
	write("committed", (*harness.Transaction).Commit)
	until("the commit's marker", func() error {
		ends, err := c.client.Admin.ListCommittedOffsets(t.Context(), in)
		return errors.Join(err, harness.Unless(ends[in][0].Offset == committedAt+2))
	})

	fetchOf := func(request kmsg.Request) *kmsg.FetchRequestTopicPartition {
		if fetch, is := request.(*kmsg.FetchRequest); is && len(fetch.Topics) == 1 && fetch.Topics[0].TopicID == first.ID {
			if at := &fetch.Topics[0].Partitions[0]; at.Partition == 0 {
				return at
			}
		}
		return nil
	}
	var heldUp, pastMarker, returned atomic.Bool
	release := c.proxy.Stall(func(request kmsg.Request) bool { return fetchOf(request) != nil && !heldUp.Swap(true) })
	defer release()
	stopAltering := c.proxy.Alter(func(request kmsg.Request) bool {
		if check, is := request.(*kmsg.OffsetForLeaderEpochRequest); is && check.Topics[0].Topic == in &&
			check.Topics[0].Partitions[0].CurrentLeaderEpoch == firstEpoch+2 {
			returned.Store(true)
		}
		at := fetchOf(request)
		if at == nil || at.CurrentLeaderEpoch != firstEpoch+1 {
			return false
		}
		at.PartitionMaxBytes = 1 // one batch at a time
		if at.FetchOffset == committedAt {
			at.CurrentLeaderEpoch = firstEpoch // which is refused
			pastMarker.Store(true)
		}
		return true
	})
	defer stopAltering()

	host, err := harness.StartHost(harness.HostOptions{
		Dir: filepath.Join(c.dir, name), Brokers: c.proxied, Cluster: name,
		Flags: []string{"-X", fmt.Sprint("socket.timeout.ms=", hostPatience.Milliseconds()), "-X", "topic.metadata.refresh.interval.ms=3000"},
	})
	must(t, err)
	defer host.Kill()
	wasm, err := harness.Guest("identity")
	must(t, err)
	_, err = host.API.Upload("identity", wasm)
	must(t, err)
	began := time.Now()
	_, err = host.API.Put("t", harness.Spec{Module: "identity", Inputs: []string{in}, Outputs: []string{out}})
	must(t, err)

	until("the first fetch", func() error { return harness.Unless(heldUp.Load()) })
	lead(0, 2, 3, 1)
	until("the host to read past the marker", func() error { return harness.Unless(pastMarker.Load()) })
	lead(0, 1, 2, 3)
	until("the host to return to the first leader", func() error { return harness.Unless(returned.Load()) })
	release()
	inTime := time.Since(began) < hostPatience

	write("after", (*harness.Transaction).Commit)
	var values []string
	until("the last record", func() error {
		values = nil
		err := c.client.EachCommitted(out, func(record *kgo.Record) { values = append(values, string(record.Value)) })
		return errors.Join(err, harness.Unless(slices.Contains(values, "after")))
	})
	if !slices.Equal(values, []string{"committed", "after"}) {
		t.Errorf("the output is %q", values)
	}
	return inTime
}
