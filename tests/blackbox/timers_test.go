package blackbox

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"ichido/tests/harness"
	"ichido/tests/proxy"
)

// recordAt makes a record with an event time in milliseconds.
func recordAt(at int64, value string) *kgo.Record {
	return &kgo.Record{Value: []byte(value), Timestamp: time.UnixMilli(at)}
}

// keepForEver keeps records from 1970 from being deleted as expired while a test runs.
func (w *world) keepForEver(spec harness.Spec) {
	w.t.Helper()
	for _, topic := range append(spec.Outputs[:1:1], spec.Inputs...) {
		noError(w.t, w.kafka.SetTopicConfig(topic, "retention.ms", "-1"))
	}
}

func TestEventTimeTimers(t *testing.T) {
	t.Parallel()
	eachPuppet(t, 1, func(t *testing.T, w *world, spec harness.Spec) {
		spec.State, spec.OnError, spec.Time = true, "skip", inOrder()
		w.keepForEver(spec)
		w.put(spec.Module, spec)
		// Time does not pass a record that has been fetched, so each that is behind comes in a later step.
		for _, step := range [][]*kgo.Record{{
			recordAt(1000, "!now event; timer event second 3000; timer event first 2000; timer event moved 2500; timer event cancelled 2600"),
			recordAt(1500, "!timer event moved 5000; cancel event cancelled"),
			recordAt(9000, "!fail a failed record moves no clock"),
		}, {
			recordAt(1200, "!now event"),
			recordAt(3000, "!emit value=reaches-3000"),
		}, {
			recordAt(2000, "!now event"),
			recordAt(5000, "!emit value=reaches-5000"),
		}} {
			w.produce(spec.Inputs[0], step...)
			w.drain(spec.Module)
		}
		outputs := w.waitRecords(spec.Outputs[0], 8)
		wantList(t, "the outputs", valuesOf(outputs), []string{
			"", "1500", "reaches-3000", "timer event 2000", "timer event 3000", "3000", "reaches-5000", "timer event 5000",
		})
		wantEqual(t, "a timer's key", string(outputs[3].Key), "first")
		wantEqual(t, "its output's timestamp", outputs[3].Timestamp.UnixMilli(), 2000)
	})
}

func TestEventTimeWaitsForTheSlowerInputUntilItIsSilent(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := w.pipe("t", "puppet", 1)
	spec.State, spec.Inputs, spec.Time = true, append(spec.Inputs, w.topic("slow", 1)), inOrder()
	w.keepForEver(spec)
	w.produce(spec.Inputs[0], recordAt(9000, "!timer event due 5000"))
	var backlog []*kgo.Record
	for range 3000 {
		backlog = append(backlog, recordAt(1000, "!drop"))
	}
	w.produce(spec.Inputs[1], append(backlog, recordAt(2000, "the slow input's last"))...)
	w.put("t", spec)
	wantList(t, "the outputs", valuesOf(w.waitRecords(spec.Outputs[0], 2)), []string{"the slow input's last", "timer event 5000"})
}

// The proxy has the broker refuse one input's fetches, so its record waits as behind a backlog.
func inputWithARecordWaitingIsNotSilent(t *testing.T, w *world, between *proxy.Proxy) {
	const silentAfter = 5 * time.Second
	spec := w.pipe("t", "puppet", 1)
	slow := w.topic("slow", 1)
	spec.State, spec.Inputs, spec.Time = true, append(spec.Inputs, slow), inOrder()
	w.keepForEver(spec)
	id := w.topicID(slow)
	var fetches atomic.Int32
	stop := between.Alter(func(request kmsg.Request) bool {
		fetch := fetchOf(request, id)
		// The first finds the end.
		if fetch == nil || fetches.Add(1) == 1 {
			return false
		}
		fetch.CurrentLeaderEpoch = 99
		return true
	})
	defer stop()
	w.deploy("t", spec)
	waitUntil(t, "a fetch to be refused", func() error { return harness.Unless(fetches.Load() > 1) })
	silentSince := time.Now()
	w.produce(slow, recordAt(2000, "waiting"))
	w.waitFor("t", "to lag, and hear nothing", func(t harness.Transform) bool {
		return t.Status.Lag != nil && *t.Status.Lag == 1 && time.Since(silentSince) > silentAfter+time.Second
	})
	w.produce(spec.Inputs[0], recordAt(9000, "!timer event due 5000; emit value=set"))
	w.waitFor("t", "to say that it waits for "+slow, func(t harness.Transform) bool { return strings.Contains(waitingFor(t), slow) })
	stop()
	wantList(t, "the outputs", valuesOf(w.waitRecords(spec.Outputs[0], 3)), []string{"waiting", "set", "timer event 5000"})
}

func TestTimersAreDurableAndFireOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	spec := w.pipe("t", "puppet", 1)
	in, out := spec.Inputs[0], spec.Outputs[0]
	spec.State, spec.Config, spec.Time = true, map[string]string{"ON_TIMER": "count fired"}, inOrder()
	w.keepForEver(spec)
	loseDisk := func() {
		t.Helper()
		w.stopHost(w.host)
		noError(t, w.host.Wipe())
		noError(t, w.host.Restart())
	}
	w.deploy("t", spec)
	w.produce(in, recordAt(1000, "!timer event on-event 2000; timer wall on-wall +2000"))
	w.drain("t")
	loseDisk()
	fired := w.waitRecords(out, 1)[0] // with no input to prompt it
	wantEqual(t, "the first to fire", string(fired.Key), "on-wall")

	w.produce(in, recordAt(500, "!now event"), recordAt(2000, "!drop"))
	w.waitRecords(out, 3)
	loseDisk()
	w.produce(in, recordAt(3000, "!timer wall last +1"))
	wantList(t, "the outputs", valuesOf(w.waitRecords(out, 4)), []string{"1", "1000", "2", "3"})
	wantEqual(t, "the last to fire", string(w.read(out)[3].Key), "last")
	w.wantState("t", "key=fired", "fired=3")
}

// The frozen host holds due timers when it wakes, and has no input to tell it that it lost them.
func TestZombieFiresNoTimerTwice(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	zombie := w.startHost()
	spec := w.pipe("t", "puppet", 2)
	in, out := spec.Inputs[0], spec.Outputs[0]
	spec.State, spec.Config = true, map[string]string{"ON_TIMER": "count fired"}
	spec.Partitioner = "input"
	w.put("t", spec)
	w.waitOwners("t", 2, 2)
	onBoth := func(script string) { w.produce(in, append(onPartition(0, script), onPartition(1, script)...)...) }
	onBoth("!timer wall k +4000")
	w.drain("t")

	noError(t, zombie.Freeze())
	w.waitOwners("t", 1, 1)
	w.waitRecords(out, 2)
	noError(t, zombie.Thaw())
	w.waitOwners("t", 2, 2)
	onBoth("!count fired")
	w.drain("t")
	w.wantValues(out, "1", "2", "1", "2")
}

func TestFailingTimerFollowsOnError(t *testing.T) {
	t.Parallel()
	const timer = "!put stray 1; pass; fail no luck"
	w := newWorld(t)
	start := func(w *world, name string, spec harness.Spec) {
		spec.State, spec.Time = true, inOrder()
		w.keepForEver(spec)
		w.produce(spec.Inputs[0], recordAt(1000, `!timer event "`+timer+`" 2000`), recordAt(2000, "before"), recordAt(3000, "after"))
		w.put(name, spec)
	}
	t.Run("halt", func(t *testing.T) {
		w := w.in(t)
		spec := w.pipe("halt", "puppet", 1)
		start(w, "halt", spec)
		wantContains(t, "the message", w.waitHalt("halt", "timer-failed").Halt.Message, "no luck")
		w.wantValues(spec.Outputs[0], "before")
		spec.State, spec.Config, spec.Time = true, map[string]string{"OBEY": "no"}, inOrder()
		w.deploy("halt", spec)
		w.drain("halt")
		w.wantValues(spec.Outputs[0], "before", "timer event 2000", "after")
		w.wantState("halt", "prefix=")
	})
	t.Run("dead-letter", func(t *testing.T) {
		w := w.in(t)
		spec := w.deadLettering(w.pipe("letter", "puppet", 1))
		start(w, "letter", spec)
		w.drain("letter")
		w.wantValues(spec.Outputs[0], "before", "after")
		w.wantState("letter", "prefix=")
		letters := w.read(spec.DeadLetterTopic)
		wantEqual(t, "dead letters", len(letters), 1)
		wantEqual(t, "its key and value", [][]byte{letters[0].Key, letters[0].Value}, [][]byte{[]byte(timer), nil})
		wantEqual(t, "its clock", headerOf(letters[0], "ichido.error.timer"), "event-time")
		wantEqual(t, "its message", headerOf(letters[0], "ichido.error.message"), "no luck")
	})
	t.Run("skip", func(t *testing.T) {
		w := w.in(t)
		spec := w.pipe("skip", "puppet", 1)
		spec.OnError = "skip"
		start(w, "skip", spec)
		wantEqual(t, "errors", w.drain("skip").Status.Errors, 1)
		w.wantValues(spec.Outputs[0], "before", "after")
		w.wantState("skip", "prefix=")
		w.waitLogged("skip", "no luck")
	})
}
