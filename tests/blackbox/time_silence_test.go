package blackbox

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"ichido/tests/harness"
	"ichido/tests/proxy"
)

func TestSilenceIsNoPromise(t *testing.T) {
	t.Parallel()
	sideBySide(t, map[string]func(*world, string){
		"sparse":      sparseInputJoinsLive,
		"settlements": silentFeedKeepsItsDisorder,
		"wall-clock":  silentPartitionStaysBehindTheWallClock,
	})
}

func sparseInputJoinsLive(w *world, name string) {
	spec := w.leftJoinSpec(name, 1, 1)
	w.deploy(name, spec)
	w.keepBusy(spec.Inputs[0], func(i int) *kgo.Record { return keyed(fmt.Sprint("other", i), "0") })
	var want []string
	for id, delay := range []time.Duration{4 * time.Second, 12 * time.Second} {
		order, payment := keyed(orderKey(id), fmt.Sprint(id)), keyed(orderKey(id), fmt.Sprint(id))
		w.produce(spec.Inputs[0], order)
		payment.Timestamp = order.Timestamp
		time.Sleep(delay) // the payment's producer is this slow, and silent meanwhile
		w.produce(spec.Inputs[1], payment)
		want = append(want, fmt.Sprintf(`{"left":%d,"right":%[1]d}`, id))
	}
	w.wantOutputs(name, want...)
}

func silentFeedKeepsItsDisorder(w *world, name string) {
	const hour = 3600
	spec := w.leftJoinSpec(name, 1, 1)
	orders, settlements := spec.Inputs[0], spec.Inputs[1]
	spec.Time.Inputs = map[string]harness.Time{settlements: {OutOfOrderSeconds: new(24 * hour)}}
	w.produce(orders, keyedAt(0, "slow", "1"), keyedAt(3*hour, "prompt", "2"), keyedAt(4*hour, "open", "3"))
	w.produce(settlements, keyedAt(3*hour, "prompt", "2"))
	w.put(name, spec)

	// Only once it is silent does the feed count from the orders' greatest time.
	w.waitEventTime(name, 4*hour-24*hour)
	w.wantTimeHeld(name, 4*hour-24*hour)
	w.produce(settlements, keyedAt(10, "slow", "1"))
	w.wantOutputs(name, `{"left":1,"right":1}`, `{"left":2,"right":2}`)
}

func silentPartitionStaysBehindTheWallClock(w *world, name string) {
	const idleAndDisorder = 125 * time.Second
	spec := w.pipe(name, "puppet", 2)
	spec.State = true
	began := time.Now()
	w.produce(spec.Inputs[0], &kgo.Record{Timestamp: began}, &kgo.Record{Partition: 1, Timestamp: began.Add(-20 * time.Minute)})
	w.put(name, spec)
	now := w.waitFor(name, "to leave the silent partition behind", func(t harness.Transform) bool {
		return t.Status.EventTime != nil && *t.Status.EventTime >= began.Add(-idleAndDisorder).UnixMilli()
	})
	if behind := time.Since(time.UnixMilli(*now.Status.EventTime)); behind < idleAndDisorder {
		w.t.Fatalf("event time is only %s behind the wall clock", behind)
	}
}

// A producer that was cut off along with the host sends its record once the leader is back.
func leadersOutageIsNotSilence(t *testing.T, w *world, between *proxy.Proxy) {
	const idle, unknownEpoch = 10, 99
	spec := w.pipe("t", "puppet", 1)
	cutOff := w.topic("cut-off", 1)
	id := w.topicID(cutOff)
	spec.State, spec.Inputs, spec.Time = true, append(spec.Inputs, cutOff), inOrder()
	spec.Time.IdleSeconds = idle
	w.keepBusy(spec.Inputs[0], func(i int) *kgo.Record { return recordAt(ms(100)+int64(i), "!drop") })
	w.pause(w.put("t", spec).Name)
	w.produce(cutOff, dated(0, 10, "before"))
	w.cli("resume", "t")
	w.waitEventTime("t", 10)

	endOutage := between.Alter(func(request kmsg.Request) bool {
		if fetch := fetchOf(request, id); fetch != nil {
			fetch.CurrentLeaderEpoch = unknownEpoch
			return true
		}
		list, is := request.(*kmsg.ListOffsetsRequest)
		if !is {
			return false
		}
		at := slices.IndexFunc(list.Topics, func(topic kmsg.ListOffsetsRequestTopic) bool { return topic.Topic == cutOff })
		if at >= 0 {
			list.Topics[at].Partitions[0].CurrentLeaderEpoch = unknownEpoch
		}
		return at >= 0
	})
	defer endOutage()
	w.wantTimeHeldFor("t", 10, (idle+2)*time.Second)
	endOutage()
	w.wantTimeHeldFor("t", 10, 2*time.Second)
	w.produce(cutOff, dated(0, 20, "after"))
	w.wantOutputs("t", "before", "after")
	w.waitFor("t", "to go on once the input is silent", func(t harness.Transform) bool { return *t.Status.EventTime >= ms(100) })
}
