package main

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"ichido/tests/harness"
)

// The session time-out here is longer than the test's patience, so no move may wait for it. No
// worker leaves, since Kafka forgets a departure if the coordinator moves just then.
func TestMovingCoordinatorCostsNoSession(t *testing.T) {
	const workers = 3
	name := uniqueName("moving")
	in, out := name+".in", name+".out"
	c := sharedCluster(t)
	must(t, c.client.CreateTopic(in, workers))
	must(t, c.client.CreateTopic(out, 1))
	host := startHost(t, name, "-X", "session.timeout.ms=600000", "-X", "max.poll.interval.ms=600000")
	deployIdentity(t, host, in, out)
	var want []string
	copyThroughEach := func() {
		for partition := range int32(workers) {
			want = append(want, fmt.Sprint(len(want)))
			must(t, c.client.Produce(&kgo.Record{Topic: in, Partition: partition, Value: []byte(want[len(want)-1])}))
			wantOutput(t, out, want...)
		}
	}
	copyThroughEach()
	now, err := host.API.Transform("t")
	must(t, err)

	for i, during := range [workers]kmsg.Key{kmsg.TxnOffsetCommit, kmsg.JoinGroup, kmsg.SyncGroup} {
		t.Log("the coordinator moves during", during.Name())
		var moved atomic.Bool
		depose := sync.OnceValue(func() error { defer moved.Store(true); return deposeCoordinator(t, c, now.Status.Group) })
		stop := c.proxy.Alter(func(request kmsg.Request) bool {
			if request.Key() == during.Int16() {
				_ = depose()
			}
			return false
		})
		defer stop()
		now.Spec.Workers = i + 1
		_, err := host.API.Put("t", now.Spec)
		must(t, err)
		until(t, "the coordinator to move", func() error { copyThroughEach(); return harness.Unless(moved.Load()) })
		must(t, depose())
		copyThroughEach()
	}
}
