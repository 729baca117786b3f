package blackbox

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"ichido/tests/harness"
)

func TestEventTimeFollowsTheWriter(t *testing.T) {
	t.Parallel()
	sideBySide(t, map[string]func(*world, string){
		"silent-partition": silentPartitionFollowsTheWriter,
		"paused":           pausedWriterHoldsTime,
		"halted":           haltedWriterHoldsTime,
		"two-writers":      leastOfTwoWritersCounts,
		"never-emitted":    writerThatNeverEmittedPushesNoTime,
		"outsider":         outsiderMovesTimeOnlyWhileTheWriterIsSilent,
		"reset":            resetVoidsEarlierWatermarks,
		"deleted":          deletedWriterLeavesASource,
		"redriven":         redrivenRecordMovesNoClock,
	})
}

func silentPartitionFollowsTheWriter(w *world, name string) {
	r := w.newRelay(name, 3)
	w.produce(r.source, dated(0, 10, "!emit partition=0"), dated(1, 20, "!emit partition=0"))
	r.start()
	w.waitFor(r.reader, "to reach 20 s on every partition", func(t harness.Transform) bool {
		behind := func(p harness.Partition) bool { return p.EventTime == nil || *p.EventTime != ms(20) }
		return len(t.Status.Partitions) == 3 && !slices.ContainsFunc(t.Status.Partitions, behind)
	})
	r.wantNoneLate(2)
	carried := w.read(r.middle)
	wantEqual(w.t, "the records between the two", len(carried), 2)
	wantEqual(w.t, "their headers", len(carried[0].Headers)+len(carried[1].Headers), 0)
	waitUntil(w.t, "the metric of event time", func() error {
		seconds, err := w.host.API.Metric("ichido_event_time_seconds", fmt.Sprintf("transform=%q", r.reader))
		if err == nil && seconds != float64(ms(20)/1000) {
			err = fmt.Errorf("it is %f", seconds)
		}
		return err
	})
}

// withSource gives the reader a second input, which no transform writes.
func (r *relay) withSource(partitions int) string {
	direct := r.topic(r.reader+"-direct", partitions)
	r.readerSpec.Inputs = append(r.readerSpec.Inputs, direct)
	return direct
}

func pausedWriterHoldsTime(w *world, name string) {
	r := w.newRelay(name, 1)
	direct := r.withSource(1)
	w.produce(r.source, dated(0, 10, "first"))
	r.start()
	w.waitEventTime(r.reader, 10)
	w.pause(r.writer)
	w.produce(r.source, dated(0, 20, "behind the pause"))
	w.produce(direct, dated(0, 30, "ahead"))

	waiting := w.waitFor(r.reader, "to say what it waits for", func(t harness.Transform) bool {
		return t.Status.HeldBy != nil && t.Status.HeldBy.Writer == r.writer && waitingFor(t) != ""
	})
	wantEqual(w.t, "the topic that holds time", waiting.Status.HeldBy.Topic, r.middle)
	wantContains(w.t, "what it waits for", waitingFor(waiting), r.writer)
	w.wantTimeHeld(r.reader, 10)
	wantEqual(w.t, "the records taken meanwhile", len(w.read(r.out)), 1)
	wantContains(w.t, "the CLI's status", w.cli("status", r.reader), r.writer)
	held, err := w.host.API.Metric("ichido_event_time_held", fmt.Sprintf("transform=%q", r.reader), fmt.Sprintf("writer=%q", r.writer))
	noError(w.t, err)
	wantEqual(w.t, "the metric of what holds time", held, 1)

	w.resumeAndDrain(r.writer)
	r.wantNoneLate(3)
}

func haltedWriterHoldsTime(w *world, name string) {
	r := w.newRelay(name, 2)
	r.writerSpec = configured(r.writerSpec, "FAIL_ON=bad", "SCRIPT=emit partition=0")
	w.produce(r.source, dated(0, 10, "good"), dated(0, 20, "bad"), dated(1, 15, "good"), dated(1, 50, "good"))
	r.start()
	w.waitHalt(r.writer, "record-failed")
	w.waitHeldBy(r.reader, r.writer)
	w.wantTimeHeld(r.reader, 20)
	w.put(r.writer, configured(r.writerSpec, "FAIL_ON=nothing"))
	w.waitEventTime(r.reader, 50)
	r.wantNoneLate(4)
}

// otherWriter is a second puppet that writes to the middle, from a source of its own.
func (r *relay) otherWriter() (string, harness.Spec) {
	spec := r.writerSpec
	spec.Inputs = []string{r.topic(r.writer+"-other-source", 1)}
	return r.writer + "-other", spec
}

func leastOfTwoWritersCounts(w *world, name string) {
	r := w.newRelay(name, 1)
	other, spec := r.otherWriter()
	w.produce(spec.Inputs[0], dated(0, 10, "first"))
	w.put(other, spec)
	r.start()
	w.drain(other)
	w.pause(other)
	w.produce(spec.Inputs[0], dated(0, 20, "behind the pause"))
	w.produce(r.source, dated(0, 50, "ahead"))
	w.waitHeldBy(r.reader, other)
	w.wantTimeHeld(r.reader, 10)
	w.resumeAndDrain(other)
	w.produce(spec.Inputs[0], dated(0, 50, "level"))
	w.waitEventTime(r.reader, 50)
	r.wantNoneLate(4)
}

// Its first output may carry any timestamp, so its inputs' say nothing yet.
func writerThatNeverEmittedPushesNoTime(w *world, name string) {
	r := w.newRelay(name, 1)
	w.produce(r.source, dated(0, 100, "!drop"))
	r.start()
	w.drain(r.writer)
	w.waitState(r.reader, "running")
	w.wantTimeHeld(r.reader, 0)
	w.produce(r.source, dated(0, 101, fmt.Sprint("!emit timestamp=", ms(10))))
	w.waitEventTime(r.reader, 10)
	r.wantNoneLate(1)
}

func outsiderMovesTimeOnlyWhileTheWriterIsSilent(w *world, name string) {
	r := w.newRelay(name, 1)
	w.produce(r.source, dated(0, 10, "first"))
	r.start()
	w.waitEventTime(r.reader, 10)
	w.pause(r.writer)
	w.produce(r.source, dated(0, 20, "behind the pause"))
	w.produce(r.middle, dated(0, 30, "the outsider's"))
	w.drain(r.reader)
	w.wantTimeHeld(r.reader, 10)
	w.resumeAndDrain(r.writer)
	w.drain(r.reader)
	w.produce(r.middle, dated(0, 40, "the outsider's"))
	w.waitEventTime(r.reader, 40)
	r.wantNoneLate(4)
}

// A reader that comes afterwards meets both passes, and must not take the second for late.
func resetVoidsEarlierWatermarks(w *world, name string) {
	r := w.newRelay(name, 1)
	w.produce(r.source, dated(0, 10, "a"), dated(0, 20, "b"), dated(0, 30, "c"))
	r.start()
	w.waitEventTime(r.reader, 30)
	noError(w.t, w.host.API.Delete(r.reader))
	w.pauseAndReset(r.writer, harness.Reset{To: "earliest"})
	w.waitRecords(r.middle, 6)

	r.reader, r.out = name+"-later", w.topic(name+"-later-out", 1)
	r.readerSpec.Outputs = []string{r.out}
	w.put(r.reader, r.readerSpec)
	w.waitEventTime(r.reader, 30)
	r.wantNoneLate(6)
}

func deletedWriterLeavesASource(w *world, name string) {
	r := w.newRelay(name, 1)
	w.produce(r.source, dated(0, 10, "first"))
	r.start()
	w.waitEventTime(r.reader, 10)
	w.pause(r.reader)
	// A witness shows when the writer's watermark is out. Its records are out of order, as after a re-key.
	witness := r.readerSpec
	witness.Outputs = []string{w.topic(name+"-witness-out", 1)}
	w.put(name+"-witness", witness)
	r.writerSpec.Time.OutOfOrderSeconds = new(20)
	w.deploy(r.writer, r.writerSpec)
	w.produce(r.source, dated(0, 40, "b"), dated(0, 25, "a"), dated(0, 60, "c"))
	w.waitEventTime(name+"-witness", 40)
	noError(w.t, w.host.API.Delete(r.writer))

	w.resumeAndDrain(r.reader)
	w.produce(r.middle, dated(0, 70, "the outsider's"))
	w.waitEventTime(r.reader, 70)
	r.wantNoneLate(5)
}

// Once its writer is silent it would, as an outsider's record does.
func redrivenRecordMovesNoClock(w *world, name string) {
	r := w.newRelay(name, 1)
	r.writerSpec.Time.IdleSeconds = 600
	r.writerSpec = configured(w.deadLettering(r.writerSpec), "FAIL_ON=bad")
	w.produce(r.source, dated(0, 10, "bad and old"), dated(0, 20, "good"), dated(0, 900, "bad and far ahead"))
	r.start()
	w.drain(r.writer)
	w.waitEventTime(r.reader, 20)
	w.startStream(r.source, func(int) *kgo.Record { return dated(0, 20, "good") })
	w.deploy(r.writer, configured(r.writerSpec, "FAIL_ON=nothing"))
	noError(w.t, w.host.API.Redrive(r.writer))
	waitUntil(w.t, "the redrive", func() error { return harness.Unless(slices.Contains(valuesOf(w.read(r.middle)), "bad and far ahead")) })
	w.drain(r.reader)
	w.wantTimeHeld(r.reader, 20)
	wantEqual(w.t, "late records", w.transform(r.reader).Status.Late, 1)
}

// The takeover outlasts the time in which a source would go idle.
func TestWriterWithoutAnOwnerHoldsTime(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.upload("puppet")
	r := w.newRelay("t", 2)
	r.writerSpec = configured(r.writerSpec, "SCRIPT=emit partition=0")
	doomed := w.startHost()
	r.start()
	w.waitOwners(r.writer, 2, 2)
	w.waitOwners(r.reader, 2, 2)
	onBoth := func(first, second int) []*kgo.Record {
		return []*kgo.Record{dated(0, first, "a"), dated(1, second, "b")}
	}
	w.produce(r.source, onBoth(10, 10)...)
	w.waitEventTime(r.reader, 10)

	records := onBoth(20, 50)
	if w.transform(r.writer).Status.Partitions[0].Host != hostID(t, doomed) {
		records = onBoth(50, 20)
	}
	doomed.Kill()
	w.produce(r.source, records...)
	w.waitEventTime(r.reader, 50)
	r.wantNoneLate(4)
}
