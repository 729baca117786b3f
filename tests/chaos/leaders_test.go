package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"ichido/tests/harness"
)

// One producer has aborted a record and then committed one. The reply that holds both is held up,
// while another leader serves the log as far as the abort marker. Then the first leads again, and its
// reply comes. A client that skipped the marker as seen would take the committed record for aborted.
func TestFetchAnsweredAfterLeadershipHasLeftAndReturned(t *testing.T) {
	const committedAt = 2
	name := uniqueName("late-fetch")
	in, out := name+".in", name+".out"
	c := sharedCluster(t)
	lead := func(partition int32, replicas ...int32) (now kadm.TopicDetail) {
		until(t, fmt.Sprint("broker ", replicas[0], " to lead"), func() error {
			_, electErr := c.elect(t.Context(), kadm.AlterPartitionAssignmentsReq{in: {partition: replicas}})
			topics, err := c.client.Admin.ListTopics(t.Context(), in)
			now = topics[in]
			return errors.Join(electErr, err, harness.Unless(now.Partitions[partition].Leader == replicas[0]))
		})
		return now
	}
	must(t, c.client.CreateTopic(in, 1))
	must(t, c.client.CreateTopic(out, 1))
	first := lead(0, 1, 2, 3)
	firstEpoch := first.Partitions[0].LeaderEpoch
	write := func(value string, end func(*harness.Transaction) error) {
		transaction, err := c.client.Begin(in, &kgo.Record{Topic: in, Value: []byte(value)})
		must(t, err)
		must(t, end(transaction))
	}
	host := startHost(t, name)
	deployIdentity(t, host, in, out)
	host.Kill()
	write("aborted", (*harness.Transaction).Abort)
	write("committed", (*harness.Transaction).Commit)
	until(t, "the commit's marker", func() error {
		ends, err := c.client.Admin.ListCommittedOffsets(t.Context(), in)
		return errors.Join(err, harness.Unless(ends[in][0].Offset == committedAt+2))
	})

	fetchOf := func(request kmsg.Request) *kmsg.FetchRequestTopicPartition {
		fetch, is := request.(*kmsg.FetchRequest)
		if is && len(fetch.Topics) == 1 && fetch.Topics[0].TopicID == first.ID {
			if at := &fetch.Topics[0].Partitions[0]; at.Partition == 0 {
				return at
			}
		}
		return nil
	}
	var heldUp, pastMarker atomic.Bool
	release := c.proxy.Stall(func(request kmsg.Request) bool { return fetchOf(request) != nil && !heldUp.Swap(true) })
	defer release()
	stopAltering := c.proxy.Alter(func(request kmsg.Request) bool {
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

	must(t, host.Restart())
	until(t, "the first fetch", func() error { return harness.Unless(heldUp.Load()) })
	lead(0, 2, 3, 1)
	until(t, "the host to read past the marker", func() error { return harness.Unless(pastMarker.Load()) })
	lead(0, 1, 2, 3)
	release()

	write("after", (*harness.Transaction).Commit)
	wantOutput(t, out, "committed", "after")
}

// The host cannot tell a new coordinator from a deposed one, whose offsets would be old.
func TestOffsetsCountOnlyFromTheCoordinatorThatAdmittedTheWorker(t *testing.T) {
	name := uniqueName("coordinator")
	in, out := name+".in", name+".out"
	c := sharedCluster(t)
	must(t, c.client.CreateTopic(in, 1))
	must(t, c.client.CreateTopic(out, 1))
	must(t, c.client.Produce(&kgo.Record{Topic: in, Value: []byte("once")}))
	host := startHost(t, name)
	deployIdentity(t, host, in, out)
	wantOutput(t, out, "once")

	host.Kill()
	must(t, c.awaitInSync())
	var group atomic.Pointer[string]
	depose := sync.OnceValue(func() error { return deposeCoordinator(t, c, *group.Load()) })
	defer c.proxy.Alter(func(request kmsg.Request) bool {
		switch request := request.(type) {
		case *kmsg.SyncGroupRequest:
			group.Store(&request.Group)
		case *kmsg.OffsetFetchRequest:
			// One that comes before the worker is admitted is only for the lag.
			if group.Load() != nil {
				_ = depose()
			}
		}
		return false
	})()
	must(t, host.Restart())
	must(t, c.client.Produce(&kgo.Record{Topic: in, Value: []byte("after")}))
	wantOutput(t, out, "once", "after")
	must(t, depose())
	if !strings.Contains(host.Log(), "coordinator changed before its offsets were read") {
		t.Errorf("the host took its offsets from another coordinator:\n%s", host.Log())
	}
}

// deposeCoordinator returns once the group's coordinator turns it away. That is later than the election.
func deposeCoordinator(t *testing.T, c *cluster, group string) error {
	old := c.client.Admin.FindGroupCoordinators(t.Context(), group)[group]
	if err := errors.Join(old.Err, c.moveCoordinators()); err != nil {
		return err
	}
	describe := kmsg.NewPtrDescribeGroupsRequest()
	describe.Groups = []string{group}
	return harness.Wait(harness.Patience, "the coordinator to resign", func() error {
		reply, err := describe.RequestWith(t.Context(), c.client.Raw.Broker(int(old.NodeID)))
		if err != nil {
			return err
		}
		return harness.Unless(reply.Groups[0].ErrorCode == kerr.NotCoordinator.Code)
	})
}

func until(t *testing.T, what string, check func() error) {
	t.Helper()
	must(t, harness.Wait(harness.Patience, what, check))
}

// startHost starts a cluster of one behind the proxy, with the identity guest uploaded.
func startHost(t *testing.T, name string, flags ...string) *harness.Host {
	wasm, err := harness.Guest("identity")
	must(t, err)
	host, err := harness.StartHost(harness.HostOptions{
		Dir: filepath.Join(shared.dir, name), Brokers: shared.proxied, Cluster: name, Flags: flags,
	})
	must(t, err)
	t.Cleanup(host.Kill)
	_, err = host.API.Upload("identity", wasm)
	must(t, err)
	return host
}

func deployIdentity(t *testing.T, host *harness.Host, in, out string) {
	_, err := host.API.Put("t", harness.Spec{Module: "identity", Inputs: []string{in}, Outputs: []string{out}})
	must(t, err)
}

// wantOutput waits for the last of the values, and then requires just these.
func wantOutput(t *testing.T, topic string, want ...string) {
	t.Helper()
	var got []string
	until(t, "the last record", func() error {
		got = nil
		err := shared.client.EachCommitted(topic, func(record *kgo.Record) { got = append(got, string(record.Value)) })
		return errors.Join(err, harness.Unless(slices.Contains(got, want[len(want)-1])))
	})
	if !slices.Equal(got, want) {
		t.Fatalf("the output is %q, not %q", got, want)
	}
}
